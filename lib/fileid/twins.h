/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Two files with one build ID are twins, that is one program, only if their loaded segments agree in bytes
 * and layout and their symbols do not contradict each other. The files are untrusted. Nothing here logs.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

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

/* Returns 0, -ENOEXEC for what is no ELF file, or another negative errno. */
int elf_outline_read(int fd, struct elf_outline *ret);

/* Whether `other` would name or place anything that `binary` does not. */
static inline bool elf_outline_adds_to(const struct elf_outline *other, const struct elf_outline *binary)
{
	return !other->symbol_file &&
	       (other->richness > binary->richness || (other->has_dwarf && !binary->has_dwarf));
}

/*
 * Returns 1 for twins, 0 for different programs, or a negative errno. Either may be a separate debug file,
 * and then the layout of the code stands in for its bytes.
 */
int twins_compare(int a, int b);
