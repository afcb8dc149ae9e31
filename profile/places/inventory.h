/* SPDX-License-Identifier: GPL-2.0-only */
/* The files that are needed to name a recording's samples, and what has become of each. */
#pragma once

#include "profile/repair/start.h"

struct needed_file {
	enum mmap_kind kind;
	const char *path;
	struct build_id id; /* what perf will look for; without one, perf goes by the path */
	bool guessed;       /* only perf's table has the ID, and the path may have had another version */
	bool low_vdso;      /* that of a 32-bit program */
	const struct mapping *const *mappings;
	size_t n_mappings;
	uint64_t samples;

	enum reason reason; /* why it has no ID or no copy, if the repair or the vault has said so */
	bool only_in_vault;
	bool gave_names; /* coverage_measure() has named a frame from what is held of it */
	bool kept;       /* this run has put what names it into the cache or the bundle */
};

struct inventory {
	const struct scan *scan;
	struct needed_file *files; /* those with the most samples first */
	size_t n_files;
	const struct mapping **mappings;
	struct build_id vdso; /* of size 0 if not known */
};

/* The scan must outlive it. Unless its samples were counted, all files are needed. Logs its error. */
int inventory_make(struct inventory *inventory, struct scan *scan, const struct start *start);
void inventory_done(struct inventory *inventory);
