/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/cache/id-note.h"

#include "lib/fileid/elf-notes.h"
#include "profile/cache/elf-write.h"

#define MAX_SECTION_BYTES (1 << 20)

struct build_id id_note_read(int fd)
{
	static const char *const names[] = {BUILD_ID_SECTION, ".notes", ".note"};
	_cleanup_elf_file_ struct elf_file file = {};
	Elf_Scn *section = NULL;
	size_t at = 0, size;
	GElf_Shdr header;
	const void *id;

	if (elf_file_open(fd, &file) < 0)
		return (struct build_id){};
	for (size_t i = 0; i < ARRAY_SIZE(names) && !section; i++)
		section = elf_section_named(file.elf, names[i], &header);
	if (!section || header.sh_size > MAX_SECTION_BYTES)
		return (struct build_id){};
	id = build_id_note_next(elf_getdata(section, NULL), &at, &size);
	return id ? build_id_make(id, size) : (struct build_id){};
}

bool id_note_matches(int fd, const struct build_id *id)
{
	struct build_id for_perf = id_note_read(fd);
	struct elfid found;

	return id->size > 0 && (build_id_compare(&for_perf, id) == 0 ||
	                        (elfid_read(fd, &found) >= 0 && build_id_compare(&found.id, id) == 0));
}

static int write_file_header(struct elf_file *file)
{
	size_t size = gelf_fsize(file->elf, ELF_T_EHDR, 1, EV_CURRENT);
	uint64_t offset = 0;
	GElf_Ehdr bytes;

	if (!gelf_update_ehdr(file->elf, &file->header))
		return -EFBIG;
	memcpy(&bytes, (void *)elf32_getehdr(file->elf) ?: (void *)elf64_getehdr(file->elf), size);
	return elf_write_as(file, ELF_T_EHDR, &bytes, size, &offset);
}

/*
 * The old sections keep their numbers, to which symbols refer. An old note of this name gives way to the new
 * one, and the table of section names is written anew, with the names that are added.
 */
static int write_section_table(struct elf_file *file, GElf_Shdr note, GElf_Shdr names, uint64_t offset)
{
	bool has_note = false, has_names = false;
	uint64_t start = offset;
	GElf_Shdr section;
	int r;

	r = elf_write_section_header(file, (GElf_Shdr){}, &offset);
	for (Elf_Scn *at = NULL; r >= 0 && (at = elf_file_next_section(file, at, &section));) {
		if (elf_ndxscn(at) == file->header.e_shstrndx) {
			has_names = true;
			section.sh_offset = names.sh_offset;
			section.sh_size = names.sh_size;
		} else if (streq(elf_file_section_name(file, &section), BUILD_ID_SECTION)) {
			has_note = true;
			section = note;
		}
		r = elf_write_section_header(file, section, &offset);
	}
	if (r >= 0 && !has_note)
		r = elf_write_section_header(file, note, &offset);
	if (r >= 0 && !has_names)
		r = elf_write_section_header(file, names, &offset);
	if (r < 0)
		return r;

	file->header.e_shoff = start;
	file->header.e_shentsize = (GElf_Half)gelf_fsize(file->elf, ELF_T_SHDR, 1, EV_CURRENT);
	file->header.e_shnum = (GElf_Half)((offset - start) / file->header.e_shentsize);
	if (!has_names)
		file->header.e_shstrndx = file->header.e_shnum - 1;
	return write_file_header(file);
}

int id_note_add(int fd, const struct build_id *id)
{
	char added_names[] = "\0" BUILD_ID_SECTION "\0.shstrtab";
	struct build_id_note content;
	GElf_Shdr note = {.sh_type = SHT_NOTE, .sh_addralign = 4}, names = {};
	_cleanup_elf_file_ struct elf_file file = {};
	const Elf_Data *old_names = NULL;
	Elf_Scn *names_section;
	uint64_t offset;
	int r;

	r = elf_file_open(fd, &file);
	if (r < 0)
		return r;
	names_section = file.header.e_shstrndx ? elf_getscn(file.elf, file.header.e_shstrndx) : NULL;
	if (names_section && gelf_getshdr(names_section, &names) && names.sh_size <= file.size)
		old_names = elf_rawdata(names_section, NULL);
	if (names_section && (!old_names || !old_names->d_buf))
		return -ENOEXEC;

	offset = note.sh_offset = roundup(file.size, 8);
	note.sh_size = build_id_note_make(id, &content);
	r = elf_write_as(&file, ELF_T_NHDR, &content, note.sh_size, &offset);

	names = (GElf_Shdr){.sh_type = SHT_STRTAB, .sh_offset = offset, .sh_addralign = 1};
	if (r >= 0 && old_names)
		r = elf_write_as(&file, ELF_T_BYTE, old_names->d_buf, old_names->d_size, &offset);
	note.sh_name = (GElf_Word)(offset - names.sh_offset + 1);
	names.sh_name = note.sh_name + sizeof(BUILD_ID_SECTION);
	if (r >= 0)
		r = elf_write_as(&file, ELF_T_BYTE, added_names, sizeof(added_names), &offset);
	names.sh_size = offset - names.sh_offset;
	return r < 0 ? r : write_section_table(&file, note, names, roundup(offset, 8));
}
