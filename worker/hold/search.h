/* SPDX-License-Identifier: GPL-2.0-only */
/* Looks through all processes for new witnesses of the orphans, the lowest pid first. */
#pragma once

#include <dirent.h>

#include "worker/hold/files.h"

struct hold_search {
	struct hold_files *files;
	DIR *processes; /* NULL between two passes */
	int64_t began_ns;
	uint64_t *inodes;
	size_t inode_count;
	/* The process that is being read. One that takes too long is not waited for. */
	const void *job;
	int64_t job_began_ns;
};

/* Begins a pass or goes on with it, if there are orphans. Is called in every turn of the loop. */
void search_advance(struct hold_search *search);
