/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/symbols/demangle.h"

#include <setjmp.h>
#include <stdbool.h>

#include "lib/macro.h"

/* Or it declares a basename() of its own. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

struct demangled_text {
	jmp_buf too_long;
	size_t length;
	char bytes[DEMANGLE_MAX_NAME];
};

/*
 * A name can refer to its own parts, so that each few bytes double the result. libiberty limits only its
 * recursion, and a jump is the one way to stop it. These two demanglers keep their state on the stack.
 */
static void append(const char *piece, size_t length, void *userdata)
{
	struct demangled_text *text = userdata;

	if (length > sizeof(text->bytes) - text->length)
		longjmp(text->too_long, 1);
	memcpy(text->bytes + text->length, piece, length);
	text->length += length;
}

/* The parts of a C++ name, of which libiberty makes at most two for each byte. */
struct name_parts {
	const struct demangle_component *first, *end;
	size_t n_visits;
};

/* A kind of part that is newer than this code may hold something else than pointers to others. */
static void visit_parts(struct name_parts *parts, const struct demangle_component *part)
{
	if (part < parts->first || part >= parts->end || ++parts->n_visits > DEMANGLE_MAX_NAME)
		return;
	switch (part->type) {
	case DEMANGLE_COMPONENT_BUILTIN_TYPE:
	case DEMANGLE_COMPONENT_CHARACTER:
	case DEMANGLE_COMPONENT_CTOR:
	case DEMANGLE_COMPONENT_DTOR:
	case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
	case DEMANGLE_COMPONENT_FUNCTION_PARAM:
	case DEMANGLE_COMPONENT_NAME:
	case DEMANGLE_COMPONENT_NUMBER:
	case DEMANGLE_COMPONENT_OPERATOR:
	case DEMANGLE_COMPONENT_SUB_STD:
	case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
	case DEMANGLE_COMPONENT_UNNAMED_TYPE:
		break;
	case DEMANGLE_COMPONENT_DEFAULT_ARG:
	case DEMANGLE_COMPONENT_LAMBDA:
		visit_parts(parts, part->u.s_unary_num.sub);
		break;
	default:
		visit_parts(parts, part->u.s_binary.left);
		visit_parts(parts, part->u.s_binary.right);
	}
}

/* For a parameter pack, libiberty walks all doubled parts before it prints any. So we count them. */
static bool would_take_for_ever(const char *name)
{
	_cleanup_free_ void *memory = NULL;
	const struct demangle_component *top;
	struct name_parts parts = {};

	if (!strstr(name, "Dp") && !strstr(name, "sp") && !strstr(name, "sZ"))
		return false;
	top = cplus_demangle_v3_components(name, DMGL_NO_OPTS, &memory);
	if (!top)
		return true;
	parts.first = memory;
	parts.end = parts.first + 2 * strlen(name);
	visit_parts(&parts, top);
	return parts.n_visits > DEMANGLE_MAX_NAME;
}

char *symbol_demangle(const char *name)
{
	struct demangled_text text;

	if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R') ||
	    strnlen(name, DEMANGLE_MAX_NAME + 1) > DEMANGLE_MAX_NAME)
		return NULL;
	if (setjmp(text.too_long) != 0)
		return NULL;

	/* Rust's older names are also valid in C++, where they would keep their hash. */
	text.length = 0;
	if (rust_demangle_callback(name, DMGL_NO_OPTS, append, &text))
		return strndup(text.bytes, text.length);
	text.length = 0;
	if (!would_take_for_ever(name) && cplus_demangle_v3_callback(name, DMGL_NO_OPTS, append, &text))
		return strndup(text.bytes, text.length);
	return NULL;
}
