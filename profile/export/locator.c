/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/export/locator.h"

#include <inttypes.h>

#include "lib/content-id.h"
#include "profile/export/stems.h"
#include "profile/symbols/inlines.h"

#define RECENT_BITS 14

/* So that no store of profiles takes it for a linker's ID. */
#define CONTENT_ID_PREFIX "content-"

enum {
	ADDRESS_IS_RETURN = 1 << 0,
	ADDRESS_WITH_INLINED = 1 << 1,
};

struct recent_address {
	const struct mapping *mapping;
	uint64_t offset;
	unsigned flags;
	int location;
};

struct locator {
	struct stacks *stacks;
	struct symbols *symbols;
	struct inlines inlines;
	struct interned addresses; /* the value is a location */
	struct interned names;     /* a function for each name and source file, by their pointers */
	int unmapped;              /* the location of all that lies in no mapping */

	/* Most frames end here, at a fifth of the cost of `addresses`. A collision only costs that. */
	struct recent_address recent[1 << RECENT_BITS];
};

static const char *object_path(const struct mapping *mapping)
{
	return mapping->needed ? mapping->needed->path : mapping->path;
}

static const char *object_name(const struct mapping *mapping)
{
	const char *path = object_path(mapping), *name = basename(path);

	return mapping_is_of_jit(mapping) ? "[JIT]" : name[0] ? name : path;
}

static int add_function(struct stacks *stacks, const char *name, const char *symbol, const char *source,
                        const char *object, enum code_kind kind)
{
	const struct stack_function function = {
		.name = stacks_add_text(stacks, name),
		.symbol = stacks_add_text(stacks, symbol),
		.source = stacks_add_text(stacks, source),
		.object = stacks_add_text(stacks, object),
		.kind = kind,
	};

	if ((function.name | function.symbol | function.source | function.object) < 0)
		return -ENOMEM;
	return interned_add(&stacks->functions, &function, sizeof(function));
}

/* Offsets mean nothing in another build, so a comparison takes all unnamed code of a file together. */
static int add_unnamed(struct stacks *stacks, const struct frame *frame)
{
	uint64_t offset = frame->offset - (frame->mapping->kind == MMAP_KERNEL ? frame->mapping->start : 0);
	char object[NAME_MAX + 1], name[sizeof(object) + sizeof("+0x") + 16];

	snprintf(object, sizeof(object), "%s", object_name(frame->mapping));
	if (stacks->comparing) {
		stem_of_file_name(object);
		snprintf(name, sizeof(name), object[0] == '[' ? "%s" : "[%s]", object);
	} else {
		snprintf(name, sizeof(name), "%s+0x%" PRIx64, object, offset);
	}
	return add_function(stacks, name, NULL, NULL, object, CODE_UNNAMED);
}

static void cut_to_stem(struct locator *locator, const struct mapping *mapping, char *symbol)
{
	const struct dwarf_file *file;

	if (mapping_is_of_jit(mapping)) {
		stem_of_jit_name(symbol);
		return;
	}
	/* In Go, main.cold is a function of its own. */
	file = strchr(symbol, '.') ? dwarf_files_get(locator->inlines.files, mapping) : NULL;
	if (!file || !file->is_go)
		stem_of_symbol(symbol);
}

static int add_named(struct locator *locator, const struct frame *frame, const char *name, const char *source)
{
	const uintptr_t key[] = {(uintptr_t)name, (uintptr_t)source, (uintptr_t)frame->mapping->needed};
	_cleanup_free_ char *symbol = NULL, *demangled = NULL;
	size_t n_known = locator->names.count;
	int number = interned_add(&locator->names, key, sizeof(key)), *function;
	enum code_kind kind = frame->in_kernel ? CODE_KERNEL : CODE_USER;

	if (number < 0)
		return number;
	function = interned_value(&locator->names, number);
	if ((size_t)number < n_known)
		return *function;

	symbol = strdup(name);
	if (!symbol)
		return -ENOMEM;
	if (locator->stacks->comparing)
		cut_to_stem(locator, frame->mapping, symbol);
	demangled = symbol_demangle(symbol);
	*function = add_function(locator->stacks, demangled ?: symbol, symbol, source,
	                         object_name(frame->mapping),
	                         mapping_is_of_jit(frame->mapping) ? CODE_JIT : kind);
	return *function;
}

static int add_object(struct stacks *stacks, const struct frame *frame, uint64_t offset, bool has_lines)
{
	const struct needed_file *file = frame->mapping->needed;
	char hex[BUILD_ID_HEX_SIZE], id[sizeof(CONTENT_ID_PREFIX) + sizeof(hex)] = "";
	struct stack_object object;
	struct stack_extent *extent;
	int number;

	if (file && build_id_format(&file->id, hex))
		snprintf(id, sizeof(id), "%s%s", build_id_is_content_id(&file->id) ? CONTENT_ID_PREFIX : "",
		         hex);
	object = (struct stack_object){
		.path = stacks_add_text(stacks, object_path(frame->mapping)),
		.build_id = stacks_add_text(stacks, id),
	};
	number = (object.path | object.build_id) < 0
	                 ? -ENOMEM
	                 : interned_add(&stacks->objects, &object, sizeof(object));
	if (number < 0)
		return number;

	extent = interned_value(&stacks->objects, number);
	if (!extent->is_set)
		*extent = (struct stack_extent){
			.bias = frame->address - frame->offset,
			.lowest = offset,
			.is_set = true,
			.is_program = frame->mapping->kind == MMAP_FILE && !frame->mapping->over_jit &&
		                      !strstr(object_name(frame->mapping), ".so"),
		};
	extent->lowest = MIN(extent->lowest, offset);
	extent->highest = MAX(extent->highest, offset);
	extent->has_lines |= has_lines;
	return number;
}

/* Returns the number of lines, or -ENOMEM. */
static int describe_named(struct locator *locator, const struct frame *frame, const struct symbol *symbol,
                          bool with_inlined, struct stack_line ret[static INLINES_MAX_DEPTH])
{
	bool detailed = locator->stacks->detailed;
	struct source_frame found[INLINES_MAX_DEPTH];
	int n_found = with_inlined || detailed ? inlines_find(&locator->inlines, frame, detailed, found) : 0,
	    n = 0;

	if (n_found < 0)
		return n_found;
	if (n_found == 0)
		found[n_found++] = (struct source_frame){};
	found[0].name = symbol->name;

	for (int i = 0; i < (with_inlined ? n_found : 1); i++) {
		int function;

		if (!found[i].name)
			continue;
		function = add_named(locator, frame, found[i].name, found[i].file);
		if (function < 0)
			return function;
		ret[n++] = (struct stack_line){.function = function, .line = found[i].line};
	}
	return n;
}

union location_room {
	struct stack_location location;
	char bytes[sizeof(struct stack_location) + INLINES_MAX_DEPTH * sizeof(struct stack_line)];
};

static int add_location(struct stacks *stacks, const struct stack_location *location)
{
	if (location->n_lines < 0 || location->lines[0].function < 0 || location->object < NO_OBJECT)
		return -ENOMEM;
	return interned_add(&stacks->locations, location,
	                    sizeof(*location) + (size_t)location->n_lines * sizeof(*location->lines));
}

static int describe(struct locator *locator, const struct frame *frame, const struct symbol *symbol,
                    bool with_inlined)
{
	struct stacks *stacks = locator->stacks;
	union location_room room;
	struct stack_location *location = &room.location;

	/* pprof wants a caller's address to lie inside the call. */
	location->offset = stacks->detailed ? frame->offset - (frame->is_return && frame->offset > 0) : 0;
	if (symbol) {
		location->n_lines = describe_named(locator, frame, symbol, with_inlined, location->lines);
		if (location->n_lines <= 0)
			return -ENOMEM;
	} else {
		location->n_lines = 1;
		location->lines[0] = (struct stack_line){.function = add_unnamed(stacks, frame)};
	}
	location->object = add_object(stacks, frame, location->offset, location->lines[0].line > 0);
	return add_location(stacks, location);
}

static int add_unmapped(struct stacks *stacks)
{
	union location_room room = {.location = {.object = NO_OBJECT, .n_lines = 1}};

	room.location.lines[0] = (struct stack_line){
		.function = add_function(stacks, "[unknown]", NULL, NULL, NULL, CODE_UNNAMED)};
	return add_location(stacks, &room.location);
}

struct locator *locator_new(struct stacks *stacks, struct symbols *symbols, struct dwarf_files *files)
{
	int unmapped = add_unmapped(stacks);
	struct locator *locator = unmapped >= 0 ? calloc(1, sizeof(*locator)) : NULL;

	if (!locator)
		return NULL;
	locator->stacks = stacks;
	locator->symbols = symbols;
	locator->inlines = inlines_make(files);
	locator->addresses.value_size = locator->names.value_size = sizeof(int);
	locator->unmapped = unmapped;
	return locator;
}

void locator_free(struct locator *locator)
{
	inlines_done(&locator->inlines);
	interned_done(&locator->addresses);
	interned_done(&locator->names);
	free(locator);
}

/* A JIT uses an address again for other code. */
static bool changes_with_time(const struct mapping *mapping)
{
	return mapping->kind == MMAP_ANONYMOUS;
}

static const struct symbol *find_symbol(struct locator *locator, const struct frame *frame, uint64_t time)
{
	struct frame exact = *frame;
	const struct symbol *symbol;

	if (symbols_lookup(locator->symbols, frame, time, &symbol) == NAMING_NAMED)
		return symbol;
	/* A signal handler returns to the first byte of a trampoline, which no call comes before. */
	exact.is_return = false;
	if (frame->is_return && symbols_lookup(locator->symbols, &exact, time, &symbol) == NAMING_NAMED &&
	    (streq(symbol->name, "__restore_rt") || streq(symbol->name, "__restore") ||
	     strstr(symbol->name, "_sigreturn")))
		return symbol;
	return NULL;
}

static int find_location(struct locator *locator, const struct frame *frame, uint64_t time, unsigned flags)
{
	const struct mapping *mapping = frame->mapping;
	const struct symbol *symbol = changes_with_time(mapping) ? find_symbol(locator, frame, time) : NULL;
	const uint64_t key[] = {(uintptr_t)mapping, frame->offset, flags, (uintptr_t)symbol};
	size_t n_known = locator->addresses.count;
	int number = interned_add(&locator->addresses, key, sizeof(key)), *location;

	if (number < 0)
		return number;
	location = interned_value(&locator->addresses, number);
	if ((size_t)number == n_known)
		*location = describe(locator, frame, symbol ?: find_symbol(locator, frame, time),
		                     flags & ADDRESS_WITH_INLINED);
	return *location;
}

int locator_find(struct locator *locator, const struct frame *frames, size_t n_frames, uint64_t time,
                 bool with_inlined, int *ret)
{
	for (size_t i = 0; i < n_frames; i++) {
		const struct frame *frame = &frames[i];
		unsigned flags = (frame->is_return ? ADDRESS_IS_RETURN : 0) |
		                 (with_inlined ? ADDRESS_WITH_INLINED : 0);
		uint64_t mixed =
			(frame->offset + ((uintptr_t)frame->mapping << 16)) * UINT64_C(0x9e3779b97f4a7c15);
		struct recent_address *recent = &locator->recent[mixed >> (64 - RECENT_BITS)];

		if (!frame->mapping) {
			ret[i] = locator->unmapped;
		} else if (recent->mapping == frame->mapping && recent->offset == frame->offset &&
		           recent->flags == flags) {
			ret[i] = recent->location;
		} else {
			ret[i] = find_location(locator, frame, time, flags);
			if (ret[i] < 0)
				return ret[i];
			if (!changes_with_time(frame->mapping))
				*recent = (struct recent_address){
					.mapping = frame->mapping,
					.offset = frame->offset,
					.flags = flags,
					.location = ret[i],
				};
		}
	}
	return 0;
}
