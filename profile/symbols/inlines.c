/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A file holds units, a unit functions, and a function those inlined into it. Each of these scopes gets a
 * sorted list of its children's addresses when a sample first falls into it. dwarf_getscopes() would walk the
 * whole unit for every address, and dwarf_addrdie() needs .debug_aranges, which clang and Go leave out.
 */
#include "profile/symbols/inlines.h"

#include <dwarf.h>

#include "lib/array.h"

#define MAX_NESTING 128
#define MAX_RANGES (1 << 22) /* in one scope. Any number of its children could share one long list. */

struct scope_range {
	uint64_t low, high;
	Dwarf_Die die;
};

struct scope {
	struct scope_range *ranges;
	size_t n_ranges, room;
	bool listed;
};

enum scope_search {
	SEARCH_UNITS,
	SEARCH_FUNCTIONS,
	SEARCH_NESTED_FUNCTIONS, /* gcc puts a lambda inside the function that defines it */
	SEARCH_INLINED,
};

struct inlines inlines_make(struct dwarf_files *files)
{
	return (struct inlines){.files = files, .scopes.value_size = sizeof(struct scope)};
}

void inlines_done(struct inlines *inlines)
{
	for (size_t i = 0; i < inlines->scopes.count; i++)
		free(((struct scope *)interned_value(&inlines->scopes, i))->ranges);
	interned_done(&inlines->scopes);
}

static int add_ranges(struct scope *scope, Dwarf_Die *die)
{
	Dwarf_Addr base, low, high;

	for (ptrdiff_t at = 0;
	     scope->n_ranges < MAX_RANGES && (at = dwarf_ranges(die, at, &base, &low, &high)) > 0;) {
		/* Linkers put the code that they have dropped at 0 or 1. */
		if (low <= 1 || low >= high)
			continue;
		if (!ARRAY_RESERVE(scope->ranges, scope->room, scope->n_ranges + 1))
			return -ENOMEM;
		scope->ranges[scope->n_ranges++] =
			(struct scope_range){.low = low, .high = high, .die = *die};
	}
	return 0;
}

static int list_units(struct scope *scope, Dwarf *debug)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;
	uint8_t type;
	int r = 0;

	/* For a split unit libdw would open the .dwo file that it names. */
	while (r >= 0 && dwarf_get_units(debug, unit, &unit, NULL, &type, &die, NULL) == 0)
		if (type == DW_UT_compile)
			r = add_ranges(scope, &die);
	return r;
}

static bool looks_inside(enum scope_search search, int tag)
{
	if (search == SEARCH_INLINED)
		return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
	return search == SEARCH_NESTED_FUNCTIONS || tag == DW_TAG_namespace || tag == DW_TAG_module;
}

static int list_children(struct scope *scope, Dwarf_Die *parent, enum scope_search search, unsigned nesting)
{
	int wanted = search == SEARCH_INLINED ? DW_TAG_inlined_subroutine : DW_TAG_subprogram, r = 0;
	Dwarf_Die die;

	if (nesting == MAX_NESTING || dwarf_child(parent, &die) != 0)
		return 0;
	do {
		int tag = dwarf_tag(&die);

		if (tag == wanted)
			r = add_ranges(scope, &die);
		if (r >= 0 && looks_inside(search, tag))
			r = list_children(scope, &die, search, nesting + 1);
	} while (r >= 0 && dwarf_siblingof(&die, &die) == 0);
	return r;
}

static int compare_ranges(const void *a, const void *b)
{
	return COMPARE(((const struct scope_range *)a)->low, ((const struct scope_range *)b)->low);
}

/* `parent` is NULL for the units of `debug`. Returns 1 if a child holds the address, 0, or -ENOMEM. */
static int find_child(struct inlines *inlines, Dwarf *debug, Dwarf_Die *parent, enum scope_search search,
                      uint64_t address, Dwarf_Die *ret)
{
	uintptr_t key[] = {parent ? (uintptr_t)parent->addr : (uintptr_t)debug, search};
	int r = interned_add(&inlines->scopes, key, sizeof(key));
	struct scope *scope;
	size_t n_before;

	if (r < 0)
		return r;
	scope = interned_value(&inlines->scopes, r);
	if (!scope->listed) {
		scope->listed = true;
		r = parent ? list_children(scope, parent, search, 0) : list_units(scope, debug);
		if (r < 0)
			return r;
		if (scope->n_ranges > 1)
			qsort(scope->ranges, scope->n_ranges, sizeof(*scope->ranges), compare_ranges);
	}
	n_before = ARRAY_COUNT_BELOW(scope->ranges, scope->n_ranges,
	                             &(struct scope_range){.low = address + 1}, compare_ranges);
	if (n_before == 0 || address >= scope->ranges[n_before - 1].high)
		return 0;
	*ret = scope->ranges[n_before - 1].die;
	return 1;
}

static const char *function_name(Dwarf_Die *die)
{
	Dwarf_Attribute name;

	return dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &name)
	                                ?: dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &name)
	                                           ?: dwarf_attr_integrate(die, DW_AT_name, &name));
}

static void set_call_site(struct source_frame *caller, Dwarf_Die *unit, Dwarf_Die *inlined)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word number;

	if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &number) == 0)
		caller->line = (unsigned)number;
	if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &number) == 0 &&
	    dwarf_getsrcfiles(unit, &files, NULL) == 0)
		caller->file = dwarf_filesrc(files, number, NULL, NULL);
}

static void set_own_line(struct source_frame *innermost, Dwarf_Die *unit, uint64_t address)
{
	Dwarf_Line *line = dwarf_getsrc_die(unit, address);
	int number;

	if (line && dwarf_lineno(line, &number) == 0) {
		innermost->line = (unsigned)number;
		innermost->file = dwarf_linesrc(line, NULL, NULL);
	}
}

int inlines_find(struct inlines *inlines, const struct frame *frame, bool with_lines,
                 struct source_frame ret[static INLINES_MAX_DEPTH])
{
	struct dwarf_file *file = dwarf_files_get(inlines->files, frame->mapping);
	Dwarf *debug = file ? dwarf_file_debug(inlines->files, file) : NULL;
	Dwarf_Die unit, die;
	uint64_t address;
	int n = 1, r;

	if (!debug || !elf_layout_address(&file->layout, frame->offset - frame->is_return, &address))
		return 0;
	r = find_child(inlines, debug, NULL, SEARCH_UNITS, address, &unit);
	if (r <= 0)
		return r;
	r = find_child(inlines, debug, &unit, SEARCH_FUNCTIONS, address, &die);
	if (r == 0)
		r = find_child(inlines, debug, &unit, SEARCH_NESTED_FUNCTIONS, address, &die);

	ret[0] = (struct source_frame){.name = r > 0 ? function_name(&die) : NULL};
	while (r > 0 && n < INLINES_MAX_DEPTH &&
	       (r = find_child(inlines, debug, &die, SEARCH_INLINED, address, &die)) > 0) {
		if (with_lines)
			set_call_site(&ret[n - 1], &unit, &die);
		ret[n++] = (struct source_frame){.name = function_name(&die)};
	}
	if (with_lines && n < INLINES_MAX_DEPTH)
		set_own_line(&ret[n - 1], &unit, address);
	return r < 0 ? r : n;
}
