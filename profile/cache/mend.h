/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Changes to our copy of an ELF file that lead perf to the right names. None touches a byte that is loaded,
 * so the copy stays a twin of the original.
 */
#pragma once

enum {
	/* perf reads a symbol file only if the binary shows it no .symtab. Other tools go by the type. */
	MEND_HIDE_SYMTAB = 1 << 0,
	/* _init and _fini have no size, so perf 6.1 stretches them over a PLT that follows. */
	MEND_SIZE_INIT = 1 << 1,
	/* perf 6.1 gives the first stub the name of the first relocation, and so on. */
	MEND_SORT_RELOCATIONS = 1 << 2,
	/* It takes the size of a stub from the section's header, where some linkers put 4 or 0. */
	MEND_SIZE_STUBS = 1 << 3,

	MEND_STUBS = MEND_SIZE_INIT | MEND_SORT_RELOCATIONS | MEND_SIZE_STUBS,
};

/* Returns those of `mends` that would change the file. */
unsigned mends_needed(int fd, unsigned mends);

/* The file is open for reading and writing. Returns 0 or a negative errno. */
int mends_apply(int fd, unsigned mends);
