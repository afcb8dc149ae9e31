/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The sources of names in ELF files. Each adds claims to a table, and returns a negative errno only if memory
 * or a limit ends. What is damaged gives no names.
 */
#pragma once

#include "profile/symbols/elf-parts.h"
#include "profile/symbols/symbol-table.h"

#define PLT_STUB_SUFFIX "@plt"
#define MINIDEBUGINFO_MAX_SIZE (256 << 20) /* bytes, unpacked */

/* Whether functions have lost their symbols, as far as the unwinding rules show. */
enum elf_gaps {
	ELF_GAPS_NONE,
	ELF_GAPS_PLAIN,
	ELF_GAPS_MISLEADING, /* one follows a symbol with no size, whose name perf would give it */
};

/*
 * The .dynsym of `binary`, and the .symtab of `full`, which may be the same file or NULL. The claims are in
 * the order of their addresses. Those of a kernel module count from the start of its code. Returns the gaps.
 */
int symbols_from_elf(Elf *binary, Elf *full, struct symbol_table *table);

/* Whether perf, with only the .dynsym, would stretch a symbol of size 0 over code that is not its own. */
bool elf_dynsym_misleads_perf(Elf *binary);

/* The stubs for calls into other files, as NAME@plt. It comes right after symbols_from_elf(). */
int symbols_from_plt(Elf *binary, struct symbol_table *table);

/*
 * Unpacks the file with a .symtab that distributions such as Fedora put into a stripped binary. Returns its
 * descriptor, -ENOENT if there is none, or another negative errno.
 */
int minidebuginfo_open(Elf *binary);
