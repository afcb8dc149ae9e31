/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/cache/mend.h"

#include "profile/cache/elf-write.h"

#define MAX_TABLE_BYTES (1 << 30)
#define X86_STUB_SIZE 16

/* A section with entries of one size, which libelf has converted to our byte order. */
struct table {
	Elf_Scn *section;
	GElf_Shdr header;
	Elf_Data *data;
	size_t entry_size, count;
};

static bool table_open(const struct elf_file *file, const char *name, Elf_Type type, struct table *ret)
{
	ret->section = elf_section_named(file->elf, name, &ret->header);
	ret->data = ret->section && ret->header.sh_size <= MAX_TABLE_BYTES ? elf_getdata(ret->section, NULL)
	                                                                   : NULL;
	if (!ret->data || !ret->data->d_buf || ret->data->d_type != type)
		return false;
	ret->entry_size = gelf_fsize(file->elf, type, 1, EV_CURRENT);
	ret->count = ret->data->d_size / ret->entry_size;
	return true;
}

static bool table_open_for_stubs(const struct elf_file *file, struct table *ret)
{
	return table_open(file, ".rela.plt", ELF_T_RELA, ret) || table_open(file, ".rel.plt", ELF_T_REL, ret);
}

static void *table_entry(const struct table *table, size_t index)
{
	return (char *)table->data->d_buf + index * table->entry_size;
}

static int replace_section_header(const struct elf_file *file, Elf_Scn *section, GElf_Shdr header)
{
	uint64_t offset =
		file->header.e_shoff + gelf_fsize(file->elf, ELF_T_SHDR, elf_ndxscn(section), EV_CURRENT);

	return elf_write_section_header(file, header, &offset);
}

/* Each of the mends returns whether it is needed, or a negative errno. */
static int hide_symtab(const struct elf_file *file, bool apply)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_section_named(file->elf, ".symtab", &header);

	if (!section || !apply)
		return section != NULL;
	/* The name loses its dot. */
	header.sh_name++;
	return replace_section_header(file, section, header) ?: 1;
}

/* Returns the size of the section if the symbol is the function that fills it and has no size, or else 0. */
static uint64_t missing_size(const struct elf_file *file, const GElf_Sym *symbol)
{
	const char *name;
	GElf_Shdr section;

	if (symbol->st_size > 0 || GELF_ST_TYPE(symbol->st_info) != STT_FUNC ||
	    !gelf_getshdr(elf_getscn(file->elf, symbol->st_shndx), &section) ||
	    symbol->st_value != section.sh_addr)
		return 0;
	name = elf_file_section_name(file, &section);
	return streq(name, ".init") || streq(name, ".fini") ? section.sh_size : 0;
}

static int size_init(const struct elf_file *file, bool apply)
{
	struct table symbols;
	GElf_Sym symbol;
	int r = 0;

	if (!table_open(file, ".symtab", ELF_T_SYM, &symbols))
		return 0;
	for (int i = 0; r >= 0 && gelf_getsym(symbols.data, i, &symbol); i++) {
		uint64_t offset = symbols.header.sh_offset + i * symbols.entry_size;

		symbol.st_size = missing_size(file, &symbol);
		if (symbol.st_size == 0)
			continue;
		if (!apply)
			return 1;
		if (!gelf_update_sym(symbols.data, i, &symbol))
			return -ENOEXEC;
		r = elf_write_as(file, ELF_T_SYM, table_entry(&symbols, i), symbols.entry_size, &offset) ?: 1;
	}
	return r;
}

/* Every kind of relocation begins with the address of its slot. */
static int compare_narrow_slots(const void *left, const void *right)
{
	return COMPARE(((const Elf32_Rel *)left)->r_offset, ((const Elf32_Rel *)right)->r_offset);
}

static int compare_wide_slots(const void *left, const void *right)
{
	return COMPARE(((const Elf64_Rel *)left)->r_offset, ((const Elf64_Rel *)right)->r_offset);
}

/* The stubs are in the order of their slots. The loader's table stays, and the section gets a new one. */
static int sort_relocations(const struct elf_file *file, bool apply)
{
	int (*compare)(const void *, const void *) =
		gelf_getclass(file->elf) == ELFCLASS32 ? compare_narrow_slots : compare_wide_slots;
	uint64_t offset = roundup(file->size, 8);
	struct table table;
	size_t next = 1;

	if (!table_open_for_stubs(file, &table))
		return 0;
	while (next < table.count && compare(table_entry(&table, next - 1), table_entry(&table, next)) <= 0)
		next++;
	if (next >= table.count || !apply)
		return next < table.count;

	qsort(table.data->d_buf, table.count, table.entry_size, compare);
	table.header.sh_offset = offset;
	table.header.sh_size = table.count * table.entry_size;
	return elf_write_as(file, table.data->d_type, table.data->d_buf, table.header.sh_size, &offset)
	               ?: replace_section_header(file, table.section, table.header) ?: 1;
}

/* A PLT that is longer than one stub for its header and one for each relocation has another layout. */
static int size_stubs(const struct elf_file *file, bool apply)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_section_named(file->elf, ".plt", &header);
	struct table relocations;

	if ((file->header.e_machine != EM_X86_64 && file->header.e_machine != EM_386) || !section ||
	    header.sh_entsize == X86_STUB_SIZE || !table_open_for_stubs(file, &relocations) ||
	    header.sh_size > (relocations.count + 1) * X86_STUB_SIZE)
		return 0;
	header.sh_entsize = X86_STUB_SIZE;
	return apply ? replace_section_header(file, section, header) ?: 1 : 1;
}

/* Returns those that are needed, or a negative errno. */
static int run_mends(int fd, unsigned mends, bool apply)
{
	static const struct {
		unsigned flag;
		int (*run)(const struct elf_file *file, bool apply);
	} all[] = {
		{MEND_HIDE_SYMTAB, hide_symtab},
		{MEND_SIZE_INIT, size_init},
		{MEND_SIZE_STUBS, size_stubs},
		{MEND_SORT_RELOCATIONS, sort_relocations},
	};
	_cleanup_elf_file_ struct elf_file file = {};
	int r = elf_file_open(fd, &file);
	unsigned needed = 0;

	for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(all); i++) {
		r = mends & all[i].flag ? all[i].run(&file, apply) : 0;
		needed |= r > 0 ? all[i].flag : 0;
	}
	return r < 0 ? r : (int)needed;
}

unsigned mends_needed(int fd, unsigned mends)
{
	int needed = run_mends(fd, mends, false);

	return needed < 0 ? 0 : (unsigned)needed;
}

int mends_apply(int fd, unsigned mends)
{
	int r = run_mends(fd, mends, true);

	return r < 0 ? r : 0;
}
