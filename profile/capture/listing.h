/* SPDX-License-Identifier: GPL-2.0-only */
/* The code that a running process has mapped, as /proc shows it. */
#pragma once

#include "profile/recording/perfdata/mmap.h"

struct listed_code {
	struct mmap mmap; /* its addresses, offset, file, path and `shared` */
	/* Where the file is mapped. That is elsewhere if the code was moved to anonymous memory. */
	uint64_t file_address;
};

/* Zero it to begin. */
struct code_listing {
	struct listed_code *items;
	size_t count, room;
	bool has_moved_text;
};

/* A process that is gone has no code. Returns 0 or -ENOMEM. */
int code_listing_read(struct code_listing *listing, uint32_t pid);
void code_listing_done(struct code_listing *listing);
