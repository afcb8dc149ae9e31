/* SPDX-License-Identifier: GPL-2.0-only */
/* Carries what has been decided for the scan's mappings over to their records. */
#pragma once

#include "profile/recording/perfdata/writer.h"
#include "profile/recording/scan.h"
#include "profile/repair/covers.h"

struct edits {
	struct scan *scan;
	/* NULL for a plain repair, which only adds IDs. Otherwise moved text gets its file back too. */
	const struct covers *covers;
	size_t n_covers_written;
};

/* The editor for `edits`, which must outlive it. Its `edit` is NULL if no record would change. */
struct record_editor edits_make_editor(struct edits *edits);
