/* SPDX-License-Identifier: GPL-2.0-only */
/* Finishes one file that perf has closed: makes it stand alone, repairs it, and keeps what names it. */
#pragma once

#include "profile/capture/watcher-handle.h"
#include "profile/pipeline/record-carry.h"
#include "profile/pipeline/record-options.h"
#include "profile/pipeline/record-retention.h"
#include "profile/pipeline/record-seam.h"

/* What the files of one run share. Once perf runs, it belongs to the thread that finishes them. */
struct record_session {
	const struct record_options *options;
	struct cache *cache; /* NULL if perf's settings turn it off */
	struct capture_run run;
	struct watcher_handle watcher;
	struct start start;
	struct stats modules; /* all that were loaded at the start */
	struct carry carry;
	struct seam seam;
	struct unpacker unpacker;
	struct retention retention;
	bool keeps_index; /* a later `fix --cache` has work to do */
};

/* One of perf's files. `recording` is open, and is closed afterwards. */
struct record_file {
	struct recording recording;
	const char *path;
	bool is_part;
	int next_fd;      /* of a part: perf's next file, or -1 */
	int64_t ended_ns; /* about when perf closed it, on the wall clock */

	/* If the file is our copy of a stream that has been sent on: that stream's stats, to update. */
	struct stats *streamed;
};

/* Returns 0, also for a part that perf has removed meanwhile, or an error that it has logged. */
int record_finish_file(struct record_session *session, struct record_file *file);
