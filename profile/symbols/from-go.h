/* SPDX-License-Identifier: GPL-2.0-only */
/* The table by which Go's runtime names its own functions, from Go 1.2 on. Stripping leaves it in. */
#pragma once

#include "profile/symbols/elf-parts.h"
#include "profile/symbols/symbol-table.h"

/* A part of a program as the loader would leave it. */
struct go_segment {
	uint64_t address;
	uint8_t *bytes;
	size_t size;
	bool writable;
};

struct go_image {
	struct go_segment *segments;
	size_t n_segments;
	size_t word_size; /* 4 or 8 */
	bool big_endian;
	uint64_t table_section; /* the address of .gopclntab, or 0 */
};

bool elf_may_be_go(Elf *binary);

/* These return 1 if there is such a table, 0 if there is none or it is damaged, or a negative errno. */
int symbols_from_go(Elf *binary, const struct elf_layout *layout, struct symbol_table *table);
int symbols_from_go_image(const struct go_image *image, struct symbol_table *table);
