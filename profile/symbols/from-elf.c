/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/symbols/from-elf.h"

#include "lib/array.h"
#include "profile/symbols/demangle.h"

/* Version 1, with 32-bit numbers that count from its start. No linker writes another form. */
#define EH_FRAME_HDR_START "\x01\x1b\x03\x3b"
#define EH_FRAME_HDR_ROWS 12
#define EH_FRAME_HDR_ROW_SIZE 8

struct elf_function {
	uint64_t start, size;
	uint64_t section_end;
	uint32_t name;
	uint32_t order;
	uint8_t binding;
	bool is_label;
	bool has_neighbours; /* its table lists the local functions too */
};

struct elf_functions {
	struct symbol_table *table;
	struct elf_function *all;
	size_t count, room;

	/* Where the functions with unwinding rules begin, sorted. */
	uint64_t *entries;
	size_t n_entries;
};

static bool is_code(const GElf_Shdr *section)
{
	return (section->sh_flags & SHF_ALLOC) && (section->sh_flags & SHF_EXECINSTR);
}

/* The kernel lays out a module's code in the order of its sections. Only the first has a known place. */
static size_t first_code_section(Elf *elf)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header, text;

	while ((section = elf_nextscn(elf, section)))
		if (gelf_getshdr(section, &header) && is_code(&header) && header.sh_size > 0)
			break;
	return section == elf_section_named(elf, ".text", &text) ? elf_ndxscn(section) : SHN_UNDEF;
}

/* Hidden labels are notes of the tools, and ARM's "$x" and "$d" tell code from data. */
static bool may_name_code(const GElf_Sym *symbol, const char *name)
{
	unsigned type = GELF_ST_TYPE(symbol->st_info), visibility = GELF_ST_VISIBILITY(symbol->st_other);

	if (name[0] == '\0' || symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE)
		return false;
	if (type == STT_NOTYPE)
		return name[0] != '$' && visibility != STV_HIDDEN && visibility != STV_INTERNAL;
	return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT;
}

static int gather(struct elf_functions *functions, Elf *elf, GElf_Word table_type)
{
	GElf_Shdr section;
	Elf_Data *symbols = elf_section_data(elf_section_of_type(elf, table_type, &section));
	Elf_Data *strings = symbols ? elf_section_data(elf_getscn(elf, section.sh_link)) : NULL;
	size_t module_text;
	GElf_Ehdr header;
	GElf_Sym symbol;
	int names;

	if (!strings || !gelf_getehdr(elf, &header))
		return 0;
	names = symbol_table_add_strings(functions->table, strings->d_buf, strings->d_size);
	if (names < 0)
		return names;
	module_text = first_code_section(elf);

	for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
		if (symbol.st_name >= strings->d_size ||
		    !may_name_code(&symbol, functions->table->strings + names + symbol.st_name) ||
		    !gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &section) || !is_code(&section) ||
		    (header.e_type == ET_REL && symbol.st_shndx != module_text))
			continue;
		/* The lowest bit marks Thumb code. */
		if (header.e_machine == EM_ARM)
			symbol.st_value &= ~UINT64_C(1);
		if (symbol.st_value - section.sh_addr >= section.sh_size)
			continue;
		if (functions->count == SYMBOL_TABLE_MAX_CLAIMS)
			return -EFBIG;
		if (!ARRAY_RESERVE(functions->all, functions->room, functions->count + 1))
			return -ENOMEM;
		functions->all[functions->count] = (struct elf_function){
			.start = symbol.st_value,
			.size = symbol.st_size,
			.section_end = section.sh_addr + section.sh_size,
			.name = (uint32_t)names + symbol.st_name,
			.order = (uint32_t)functions->count,
			.binding = GELF_ST_BIND(symbol.st_info),
			.is_label = GELF_ST_TYPE(symbol.st_info) == STT_NOTYPE,
			.has_neighbours = table_type == SHT_SYMTAB,
		};
		functions->count++;
	}
	return 0;
}

static int compare_functions(const void *left, const void *right)
{
	const struct elf_function *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(a->order, b->order);
}

/* Most aliases are one name in two tables, or the variants C1 and C2 of a constructor, or D1 and D2. */
static bool read_alike(const char *a, const char *b)
{
	size_t i = 0;

	while (i < DEMANGLE_MAX_NAME && a[i] != '\0' && a[i] == b[i])
		i++;
	if (a[i] == b[i] || i == DEMANGLE_MAX_NAME)
		return true;
	return i > 2 && a[1] == 'Z' && strchr("CD", a[i - 1]) && a[i] != '\0' && b[i] != '\0' &&
	       strncmp(a + i + 1, b + i + 1, DEMANGLE_MAX_NAME) == 0;
}

/* The fewer leading underscores and then the longer, as they are shown. */
static int compare_names(const char *a, const char *b)
{
	_cleanup_free_ char *shown_a = NULL, *shown_b = NULL;
	size_t i = 0;

	if (read_alike(a, b))
		return 0;
	shown_a = symbol_demangle(a);
	shown_b = symbol_demangle(b);
	a = shown_a ?: a;
	b = shown_b ?: b;
	while (i < DEMANGLE_MAX_NAME && a[i] == '_' && b[i] == '_')
		i++;
	return COMPARE(b[i] == '_', a[i] == '_')
	               ?: COMPARE(strnlen(a, DEMANGLE_MAX_NAME), strnlen(b, DEMANGLE_MAX_NAME));
}

/* perf's choice among aliases, so that its reports and ours agree. */
static bool is_better_alias(const char *strings, const struct elf_function *a, const struct elf_function *b)
{
	int order = COMPARE(a->size > 0, b->size > 0);

	order = order ?: COMPARE(!a->is_label, !b->is_label);
	order = order ?: COMPARE(a->binding != STB_WEAK, b->binding != STB_WEAK);
	order = order ?: COMPARE(a->binding == STB_GLOBAL, b->binding == STB_GLOBAL);
	return (order ?: compare_names(strings + a->name, strings + b->name)) > 0;
}

static void drop_aliases(struct elf_functions *functions)
{
	struct elf_function *all = functions->all;
	size_t last = 0;

	qsort(all, functions->count, sizeof(*all), compare_functions);
	for (size_t i = 1; i < functions->count; i++)
		if (all[i].start != all[last].start)
			all[++last] = all[i];
		else if (is_better_alias(functions->table->strings, &all[i], &all[last]))
			all[last] = all[i];
	functions->count = last + 1;
}

static int read_entries(struct elf_functions *functions, Elf *binary)
{
	GElf_Shdr section;
	Elf_Data *data = elf_section_data(elf_section_named(binary, ".eh_frame_hdr", &section));
	bool big_endian = elf_getident(binary, NULL)[EI_DATA] == ELFDATA2MSB;
	size_t n_rows = 0;

	if (data && data->d_size > EH_FRAME_HDR_ROWS &&
	    memcmp(data->d_buf, EH_FRAME_HDR_START, strlen(EH_FRAME_HDR_START)) == 0)
		n_rows = (data->d_size - EH_FRAME_HDR_ROWS) / EH_FRAME_HDR_ROW_SIZE;
	functions->entries = calloc(n_rows + 1, sizeof(*functions->entries));
	if (!functions->entries)
		return -ENOMEM;

	for (size_t i = 0; i < n_rows; i++) {
		const uint8_t *row =
			(const uint8_t *)data->d_buf + EH_FRAME_HDR_ROWS + i * EH_FRAME_HDR_ROW_SIZE;
		uint64_t entry = section.sh_addr + (uint64_t)(int32_t)elf_number(row, 4, big_endian);

		/* The section may have room for rows that were not needed. */
		if (i > 0 && entry < functions->entries[i - 1])
			break;
		functions->entries[functions->n_entries++] = entry;
	}
	return 0;
}

/*
 * Assembly code often has no size. It ends before the next symbol, and also before the next function with
 * unwinding rules, whose symbol may have been stripped. Among exported symbols alone nothing shows its end.
 * It may even be an empty function, and then has the address of the next one.
 */
static uint64_t infer_size(const struct elf_functions *functions, const struct elf_function *function)
{
	size_t next =
		ARRAY_COUNT_BELOW(functions->entries, functions->n_entries, &function->start, compare_u64);
	uint64_t end = function->section_end;

	if (!function->has_neighbours)
		return 0;
	if (next < functions->n_entries && functions->entries[next] == function->start)
		next++;
	if (next < functions->n_entries)
		end = MIN(end, functions->entries[next]);
	if (function + 1 < functions->all + functions->count)
		end = MIN(end, function[1].start);
	return end - function->start;
}

/* Whether a function with unwinding rules begins in this part of .text. Stubs have such rules too. */
static bool has_entry(const struct elf_functions *functions, const GElf_Shdr *text, uint64_t start,
                      uint64_t end)
{
	size_t next;

	start = MAX(start, text->sh_addr);
	end = MIN(end, text->sh_addr + text->sh_size);
	if (start >= end)
		return false;
	next = ARRAY_COUNT_BELOW(functions->entries, functions->n_entries, &start, compare_u64);
	return next < functions->n_entries && functions->entries[next] < end;
}

static int claim_all(struct elf_functions *functions, Elf *binary)
{
	enum elf_gaps gaps = ELF_GAPS_NONE, kind = ELF_GAPS_PLAIN;
	uint64_t covered = 0;
	GElf_Shdr text;

	if (!elf_section_named(binary, ".text", &text))
		text = (GElf_Shdr){};
	for (size_t i = 0;; i++) {
		const struct elf_function *function = i < functions->count ? &functions->all[i] : NULL;
		struct symbol_claim claim;
		int r;

		if (has_entry(functions, &text, covered, function ? function->start : UINT64_MAX))
			gaps = MAX(gaps, kind);
		if (!function)
			return (int)gaps;
		claim = (struct symbol_claim){
			.start = function->start,
			.size = MIN(function->size, function->section_end - function->start),
			.name = function->name,
		};
		kind = claim.size == 0 ? ELF_GAPS_MISLEADING : ELF_GAPS_PLAIN;
		/* Inside a function, a symbol with no size is only a label. */
		if (claim.size == 0 && claim.start >= covered)
			claim.size = infer_size(functions, function);
		covered = MAX(covered, claim.start + claim.size);
		r = symbol_table_claim(functions->table, claim);
		if (r < 0)
			return r;
	}
}

int symbols_from_elf(Elf *binary, Elf *full, struct symbol_table *table)
{
	struct elf_functions functions = {.table = table};
	int r = full ? gather(&functions, full, SHT_SYMTAB) : 0;

	r = r ?: gather(&functions, binary, SHT_DYNSYM);
	r = r ?: read_entries(&functions, binary);
	if (r == 0 && functions.count > 0)
		drop_aliases(&functions);
	r = r ?: claim_all(&functions, binary);
	free(functions.all);
	free(functions.entries);
	return r;
}

bool elf_dynsym_misleads_perf(Elf *binary)
{
	GElf_Shdr table = {}, text = {};
	Elf_Data *symbols = elf_section_data(elf_section_of_type(binary, SHT_DYNSYM, &table));
	GElf_Sym symbol;

	if (!symbols || !elf_section_named(binary, ".text", &text))
		return false;
	for (int i = 0; gelf_getsym(symbols, i, &symbol); i++)
		if (symbol.st_size == 0 && symbol.st_value < text.sh_addr + text.sh_size &&
		    may_name_code(&symbol, elf_strptr(binary, table.sh_link, symbol.st_name) ?: ""))
			return true;
	return false;
}
