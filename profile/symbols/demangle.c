/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/symbols/demangle.h"

#include <setjmp.h>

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
	if (cplus_demangle_v3_callback(name, DMGL_NO_OPTS, append, &text))
		return strndup(text.bytes, text.length);
	return NULL;
}
