/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes a recording out again, with build IDs and stats. Its records must have been read once before. */
#pragma once

#include "profile/recording/perfdata/mmap.h"

struct rewrite {
	/* Returns the ID for a record that lacks one, or NULL. If it is NULL itself, no record changes. */
	const struct build_id *(*choose)(const struct mmap *mmap, void *userdata);
	/* May be NULL. Gets the bytes of input that have been dealt with since the last call. */
	void (*advance)(uint64_t bytes, void *userdata);
	void *userdata;
	const char *stats; /* replaces the stored stats, unless NULL */
	bool table;        /* replaces the build ID table by `perfdata->table` as it is now */
};

static inline bool rewrite_changes_anything(const struct rewrite *rewrite)
{
	return rewrite->choose || rewrite->stats || rewrite->table;
}

/* Whether the format has a place for `stats`. */
bool perfdata_can_store(const struct perfdata *perfdata, const char *stats);

/* Writes one part in the format it has. The first part of the file format needs an `fd` that can seek. */
int perfdata_write_part(struct perfdata *perfdata, struct part *part, const struct rewrite *rewrite, int fd);

/* Writes the whole recording in the pipe format. Warns if something has no place there. */
int perfdata_write_pipe(struct perfdata *perfdata, const struct rewrite *rewrite, int fd);
