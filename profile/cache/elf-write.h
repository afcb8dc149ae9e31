/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes into a copy of an ELF file, in its byte order. */
#pragma once

#include "lib/fileid/elf-file.h"

/* These move `offset` on, and return 0 or a negative errno. `bytes` is converted in place. */
int elf_write_as(const struct elf_file *file, Elf_Type type, void *bytes, size_t size, uint64_t *offset);
int elf_write_section_header(const struct elf_file *file, GElf_Shdr wide, uint64_t *offset);
