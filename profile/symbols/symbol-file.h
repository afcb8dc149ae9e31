/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes a small ELF file with an ID and a symbol table and no code, for perf to take names from. */
#pragma once

#include "lib/build-id.h"
#include "profile/symbols/elf-parts.h"
#include "profile/symbols/symbol-table.h"

/*
 * `table` is sealed, and `fd` is an empty file. Without a `layout`, each function's offset is its address.
 * Without an `id`, there is no note. Returns 0 or a negative errno.
 */
int symbol_file_write(const struct symbol_table *table, const struct elf_layout *layout,
                      const struct build_id *id, int fd);
