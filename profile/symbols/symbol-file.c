/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/symbols/symbol-file.h"

#include <assert.h>

#include "lib/fileid/elf-notes.h"
#include "lib/fileid/twins.h"
#include "lib/log.h"

#define ALIGNMENT 8

/*
 * The order of the sections. For a symbol in a section with no bytes, perf looks at the binary's section of
 * the same number, so the code comes first: every binary has a section 1.
 */
enum {
	SECTION_TEXT = 1,
	SECTION_SYMBOLS,
	SECTION_STRINGS,
	SECTION_MARK,
	SECTION_NAMES,
	SECTION_NOTE
};

static const char *const section_names[] = {
	[SECTION_TEXT] = ".text",      [SECTION_SYMBOLS] = ".symtab",
	[SECTION_STRINGS] = ".strtab", [SECTION_MARK] = SYMBOL_FILE_SECTION,
	[SECTION_NAMES] = ".shstrtab", [SECTION_NOTE] = BUILD_ID_SECTION,
};

/* libelf keeps pointers to the contents until it has written them. */
struct symbol_file_writer {
	Elf *elf;
	uint64_t end;
	void *symbols;
	char *strings;
	size_t strings_size;
	struct build_id_note note;
	char names[128];
	GElf_Word name_offsets[ARRAY_SIZE(section_names)];
};

/* Adds the next section, at the end of the file unless it has no bytes. */
static Elf_Data *add_section(struct symbol_file_writer *writer, GElf_Shdr header, Elf_Type type, void *bytes)
{
	Elf_Scn *section = elf_newscn(writer->elf);
	Elf_Data *data = elf_newdata(section);

	if (!data)
		return NULL;
	header.sh_name = writer->name_offsets[elf_ndxscn(section)];
	header.sh_addralign = type == ELF_T_BYTE ? 1 : type == ELF_T_NHDR ? 4 : ALIGNMENT;
	if (header.sh_type != SHT_NOBITS) {
		header.sh_offset = writer->end;
		writer->end = roundup(writer->end + header.sh_size, ALIGNMENT);
	}
	data->d_type = type;
	data->d_buf = bytes;
	data->d_size = header.sh_size;
	return gelf_update_shdr(section, &header) ? data : NULL;
}

/* One section spans all code. perf learns from it how offsets and addresses differ. */
static bool add_text(struct symbol_file_writer *writer, const struct elf_layout *layout)
{
	GElf_Shdr header = {.sh_type = SHT_NOBITS, .sh_flags = SHF_ALLOC | SHF_EXECINSTR};

	for (size_t i = 0; i < layout->n_loads; i++) {
		const GElf_Phdr *load = &layout->loads[i];

		if (!(load->p_flags & PF_X))
			continue;
		if (header.sh_size == 0) {
			header.sh_addr = load->p_vaddr;
			header.sh_offset = load->p_offset;
		}
		header.sh_size = load->p_vaddr + load->p_memsz - header.sh_addr;
	}
	return add_section(writer, header, ELF_T_BYTE, NULL);
}

static int compare_name_places(const void *left, const void *right)
{
	const struct symbol *const *a = left, *const *b = right;

	return COMPARE((*a)->name, (*b)->name);
}

/*
 * Only the names in use are copied. The table may have been read from an earlier symbol file, which would
 * else grow with each recording. Names that share their bytes still do.
 */
static bool fill_symbols(struct symbol_file_writer *writer, const struct symbol_table *table, Elf_Data *data)
{
	_cleanup_free_ const struct symbol **by_name = calloc(table->n_symbols + 1, sizeof(void *));
	const char *copied_end = table->strings;

	writer->strings = calloc(table->strings_size + 1, 1);
	writer->strings_size = 1;
	if (!by_name || !writer->strings)
		return false;
	for (size_t i = 0; i < table->n_symbols; i++)
		by_name[i] = &table->symbols[i];
	qsort(by_name, table->n_symbols, sizeof(void *), compare_name_places);

	for (size_t i = 0; i < table->n_symbols; i++) {
		const struct symbol *symbol = by_name[i];
		GElf_Sym entry = {
			.st_info = GELF_ST_INFO(STB_GLOBAL, STT_FUNC),
			.st_shndx = SECTION_TEXT,
			.st_value = symbol->start,
			.st_size = symbol->size,
		};

		if (symbol->name >= copied_end) {
			size_t size = strlen(symbol->name) + 1;

			memcpy(writer->strings + writer->strings_size, symbol->name, size);
			writer->strings_size += size;
			copied_end = symbol->name + size;
		}
		entry.st_name = (GElf_Word)(writer->strings_size - (size_t)(copied_end - symbol->name));
		if (!gelf_update_sym(data, (int)(symbol - table->symbols) + 1, &entry))
			return false;
	}
	return true;
}

static bool add_symbols(struct symbol_file_writer *writer, const struct symbol_table *table)
{
	size_t entry_size = gelf_fsize(writer->elf, ELF_T_SYM, 1, EV_CURRENT);
	GElf_Shdr header = {
		.sh_type = SHT_SYMTAB,
		.sh_size = (table->n_symbols + 1) * entry_size,
		.sh_link = SECTION_STRINGS,
		.sh_info = 1, /* the first that is not local */
		.sh_entsize = entry_size,
	};
	Elf_Data *data;

	writer->symbols = calloc(table->n_symbols + 1, entry_size);
	data = writer->symbols ? add_section(writer, header, ELF_T_SYM, writer->symbols) : NULL;
	return data && fill_symbols(writer, table, data) &&
	       add_section(writer, (GElf_Shdr){.sh_type = SHT_STRTAB, .sh_size = writer->strings_size},
	                   ELF_T_BYTE, writer->strings);
}

static bool add_note(struct symbol_file_writer *writer, const struct build_id *id)
{
	GElf_Shdr header = {.sh_type = SHT_NOTE, .sh_size = build_id_note_make(id, &writer->note)};

	return add_section(writer, header, ELF_T_NHDR, &writer->note);
}

static bool write_elf(struct symbol_file_writer *writer, const struct symbol_table *table,
                      const struct elf_layout *layout, const struct build_id *id)
{
	GElf_Ehdr header = {
		.e_type = layout->header.e_type,
		.e_machine = layout->header.e_machine,
		.e_version = EV_CURRENT,
		.e_flags = layout->header.e_flags,
		.e_shstrndx = SECTION_NAMES,
	};
	Elf *elf = writer->elf;
	size_t names_size = 1;

	for (size_t i = SECTION_TEXT; i < ARRAY_SIZE(section_names); i++) {
		writer->name_offsets[i] = (GElf_Word)names_size;
		names_size += (size_t)sprintf(writer->names + names_size, "%s", section_names[i]) + 1;
	}
	if (!gelf_newehdr(elf, layout->header.e_ident[EI_CLASS]) || !gelf_newphdr(elf, layout->n_loads))
		return false;
	for (size_t i = 0; i < layout->n_loads; i++)
		if (!gelf_update_phdr(elf, (int)i, &layout->loads[i]))
			return false;
	memcpy(header.e_ident, layout->header.e_ident, EI_NIDENT);
	header.e_phoff = gelf_fsize(elf, ELF_T_EHDR, 1, EV_CURRENT);
	header.e_phentsize = (GElf_Half)gelf_fsize(elf, ELF_T_PHDR, 1, EV_CURRENT);
	header.e_phnum = (GElf_Half)layout->n_loads;
	writer->end = roundup(header.e_phoff + layout->n_loads * header.e_phentsize, ALIGNMENT);

	if (!add_text(writer, layout) || !add_symbols(writer, table) ||
	    !add_section(writer, (GElf_Shdr){.sh_type = SHT_PROGBITS}, ELF_T_BYTE, "") ||
	    !add_section(writer, (GElf_Shdr){.sh_type = SHT_STRTAB, .sh_size = names_size}, ELF_T_BYTE,
	                 writer->names) ||
	    (id && !add_note(writer, id)))
		return false;
	header.e_shoff = writer->end;
	return gelf_update_ehdr(elf, &header) && elf_flagelf(elf, ELF_C_SET, ELF_F_LAYOUT) &&
	       elf_update(elf, ELF_C_WRITE) >= 0;
}

int symbol_file_write(const struct symbol_table *table, const struct elf_layout *layout,
                      const struct build_id *id, int fd)
{
	const struct symbol *last = table->n_symbols > 0 ? &table->symbols[table->n_symbols - 1] : NULL;
	GElf_Phdr everything = {
		.p_type = PT_LOAD,
		.p_flags = PF_R | PF_X,
		.p_filesz = last ? last->start + last->size : 0,
		.p_memsz = last ? last->start + last->size : 0,
	};
	const struct elf_layout unmoved = {
		.header = {.e_ident = {[EI_CLASS] = ELFCLASS64, [EI_DATA] = ELFDATA2LSB}, .e_type = ET_DYN},
		.loads = &everything,
		.n_loads = 1,
	};
	struct symbol_file_writer writer = {};
	int r = 0;

	assert(!table->claims && fd >= 0);

	elf_version(EV_CURRENT);
	errno = 0;
	writer.elf = elf_begin(fd, ELF_C_WRITE, NULL);
	if (!writer.elf || !write_elf(&writer, table, layout ?: &unmoved, id))
		r = negative_errno(errno);
	elf_end(writer.elf);
	free(writer.symbols);
	free(writer.strings);
	return r;
}
