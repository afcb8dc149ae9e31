/* SPDX-License-Identifier: GPL-2.0-only */
/* Prepares a file's debug sections for libdw. */
#pragma once

#include "lib/fileid/elf-file.h"

/* The sections of one file may unpack to this many times the file's size. Real ones stay below ten. */
#define DEBUG_SECTIONS_MAX_EXPANSION 100
#define DEBUG_SECTIONS_USED 11

struct debug_sections {
	void *unpacked[DEBUG_SECTIONS_USED];
};

/*
 * Unpacks those that we use and hides the others. `ret` starts as zeros, and must outlast the file's Elf
 * either way. Returns 0, -EFBIG beyond the limit, -EBADMSG or another negative errno.
 */
int debug_sections_prepare(const struct elf_file *file, struct debug_sections *ret);
void debug_sections_done(struct debug_sections *sections);
