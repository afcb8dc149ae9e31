/* SPDX-License-Identifier: GPL-2.0-only */
/* An untrusted ELF file, opened with libelf. */
#pragma once

#include <gelf.h>
#include <sys/stat.h>

#include "lib/fileid/elfid.h"

struct elf_file {
	int fd; /* stays the caller's */
	Elf *elf;
	GElf_Ehdr header;
	uint64_t size;
	struct elfid id;
};

static inline void elf_file_close(struct elf_file *file)
{
	elf_end(file->elf);
}
#define _cleanup_elf_file_ _cleanup_(elf_file_close)

/* `ret` starts as zeros, and must be closed either way. Returns 0, -ENOEXEC or another negative errno. */
static inline int elf_file_open(int fd, struct elf_file *ret)
{
	struct stat status;
	int r;

	/* This refuses a file with so many headers that libelf would run out of memory. */
	r = elfid_read(fd, &ret->id);
	if (r < 0)
		return r;
	if (ret->id.status == ELFID_NOT_ELF || fstat(fd, &status) < 0)
		return -ENOEXEC;
	ret->fd = fd;
	ret->size = (uint64_t)status.st_size;
	ret->elf = elf_begin(fd, ELF_C_READ, NULL);
	return ret->elf && gelf_getehdr(ret->elf, &ret->header) ? 0 : -ENOEXEC;
}

/* Returns the section after `previous`, which is NULL at first, and NULL after the last. */
static inline Elf_Scn *elf_file_next_section(const struct elf_file *file, Elf_Scn *previous, GElf_Shdr *ret)
{
	Elf_Scn *section = elf_nextscn(file->elf, previous);

	return section && gelf_getshdr(section, ret) ? section : NULL;
}

static inline const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *section)
{
	return elf_strptr(file->elf, file->header.e_shstrndx, section->sh_name) ?: "";
}

/* These give the first such section, or NULL. */
static inline Elf_Scn *elf_section_named(Elf *elf, const char *name, GElf_Shdr *ret)
{
	Elf_Scn *section = NULL;
	size_t names;

	if (elf_getshdrstrndx(elf, &names) < 0)
		return NULL;
	while ((section = elf_nextscn(elf, section)))
		if (gelf_getshdr(section, ret) && streq(elf_strptr(elf, names, ret->sh_name) ?: "", name))
			break;
	return section;
}

static inline Elf_Scn *elf_section_of_type(Elf *elf, GElf_Word type, GElf_Shdr *ret)
{
	Elf_Scn *section = NULL;

	while ((section = elf_nextscn(elf, section)))
		if (gelf_getshdr(section, ret) && ret->sh_type == type)
			break;
	return section;
}

static inline bool elf_file_holds(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	return size == 0 || (offset <= file->size && size <= file->size - offset);
}
