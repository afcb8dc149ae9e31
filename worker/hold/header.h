/* SPDX-License-Identifier: GPL-2.0-only */
/* The pages of a file that the kernel's parser reads. These calls may block for ever, so they run in jobs. */
#pragma once

#include "include/stack-hold.h"

/* The ELF header, the program headers and the notes. Nearly always the first page holds all three. */
#define HEADER_PARTS 3

/* Locked mappings, which need no descriptor. */
struct header {
	size_t count;
	struct {
		void *address;
		size_t size;
	} parts[HEADER_PARTS];
};

struct examination {
	bool parser_reads_any_page;
	bool may_lock;
	bool lock_if_cached; /* the file has failed before */
};

/*
 * Fills in the cause, the reason and the ID of `finding`. `ret` gets the locked pages, or none.
 * Returns 0, or a negative errno if they should have been locked and could not be.
 */
int header_examine(int fd, const struct examination *how, struct hold_finding *finding, struct header *ret);

void header_release(struct header *header);
