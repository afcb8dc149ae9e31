/* SPDX-License-Identifier: GPL-2.0-only */
/* The segments, sections and relocations of an untrusted ELF file. */
#pragma once

#include <gelf.h>
#include <stdbool.h>

#include "lib/fileid/elf-file.h"

#define ELF_MAX_LOADS 256
#define ELF_MAX_SECTION (1 << 30) /* bytes */

/* How a binary is loaded. It outlasts the file. */
struct elf_layout {
	GElf_Ehdr header;
	GElf_Phdr *loads;
	size_t n_loads;
};

/* Returns 0, -ENOEXEC, -EFBIG or -ENOMEM. The caller frees `loads` in any case. */
int elf_layout_read(Elf *elf, struct elf_layout *ret);

/* Turns an offset in the file into an address of its headers. Returns false if nothing loads it. */
bool elf_layout_address(const struct elf_layout *layout, uint64_t offset, uint64_t *ret);

/* Gives NULL if the section is NULL, empty, damaged or beyond the limit. */
Elf_Data *elf_section_data(Elf_Scn *section);

/* Calls `visit` for each relocation that the loader applies, until it fails. A REL's addend is 0. */
typedef int (*elf_relocation_visitor)(const GElf_Rela *relocation, void *userdata);
int elf_visit_relocations(Elf *elf, elf_relocation_visitor visit, void *userdata);

/* A number of 1 to 8 bytes. */
static inline uint64_t elf_number(const uint8_t *bytes, size_t size, bool big_endian)
{
	uint64_t number = 0;

	for (size_t i = 0; i < size; i++)
		number = number << 8 | bytes[big_endian ? i : size - 1 - i];
	return number;
}
