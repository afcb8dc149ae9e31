/* SPDX-License-Identifier: GPL-2.0-only */
/* Puts the repaired recording where it belongs. */
#pragma once

#include "lib/output.h"
#include "profile/recording/perfdata/writer.h"
#include "profile/recording/scan.h"
#include "profile/repair/covers.h"

struct write_options {
	const char *input;
	const char *output;                  /* a path, "-", or NULL to replace `input` */
	const struct stats *stats;           /* NULL keeps those that are stored */
	bool id_table;                       /* write the build ID table even if nothing else changes */
	const struct covers *covers;         /* see struct edits */
	const struct record_editor *editors; /* may be NULL; they get the records as repaired */
	/* Of `record`'s rotation. If perf has removed it meanwhile, that gives -ENOENT, silently. */
	bool is_part;
	bool for_older_perf; /* see struct rewrite */
};

/* Whether any record or the ID table would change. Returns 1, 0 or -ENOMEM. */
int write_would_change(struct scan *scan, const struct write_options *options);

/* Writes the recording with the IDs of the scan's mappings. Returns 0, or an error that it has logged. */
int write_recording(struct scan *scan, const struct write_options *options);
