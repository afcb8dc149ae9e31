/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Two files with one build ID are twins, that is one program, only if their loaded segments agree in bytes
 * and layout and their symbols do not contradict each other. The files are untrusted. Nothing here logs.
 */
#pragma once

#include <stdbool.h>

#include "lib/content-hash.h"

/* A section by this name, of any type and size, marks a symbol file that we wrote. */
#define SYMBOL_FILE_SECTION ".buildidctl.symbols"

/* What the headers of an ELF file say. They are quick to read. */
struct elf_outline {
	bool whole;    /* nothing that they list lies beyond the end of the file */
	bool has_code; /* a separate debug file has none */
	bool has_symtab;
	bool has_dwarf;
	bool symbol_file;  /* one of ours */
	uint64_t richness; /* of two twins, the one with more names more. It is 0 for a stripped file. */
};

/* These return 0, -ENOEXEC for what is no ELF file, or another negative errno. */
int elf_outline_read(int fd, struct elf_outline *ret);

/* Lets twins be told without their files. Making one reads all loaded bytes. */
struct twin_digest {
	struct content_hash loaded;
	uint64_t symbols; /* of the functions in .symtab; 0 if there are none */
	uint64_t richness;
};

int twin_digest_read(int fd, struct twin_digest *ret);

/* Errs on the safe side: a file that has lost only some of its symbols is no twin by its digest. */
bool twin_digests_agree(const struct twin_digest *a, const struct twin_digest *b);

/*
 * Returns 1 for twins, 0 for different programs, or a negative errno. Either may be a separate debug file,
 * and then the layout of the code stands in for its bytes.
 */
int twins_compare(int a, int b);
