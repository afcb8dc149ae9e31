/* SPDX-License-Identifier: GPL-2.0-only */
/* The stats that travel in a recording, as the last string of perf's command line. */
#pragma once

#include <stdbool.h>

#include "include/file-id.h"
#include "lib/boot.h"
#include "lib/build-id.h"

struct stats {
	bool has_faults, has_lost;
	uint64_t faults, lost, fixed;
	int64_t start_ns, end_ns; /* wall clock; 0 if not known */
	int64_t epoch_ns;         /* when the boot was, by the clock that gave those two; 0 if not known */
	int64_t clock_zero_ns;    /* when the clock of the records read 0, by the same; 0 if not known */
	struct id128 boot;        /* null if not known */
	struct build_id kernel;
	char *other; /* modules, content IDs and the keys of later releases, each with a space in front */
};

bool stats_recognize(const char *text);

/* Returns -EPROTONOSUPPORT for another version and -EINVAL for a malformed value. */
int stats_parse(const char *text, struct stats *ret);

/* Returns NULL when out of memory. */
char *stats_format(const struct stats *stats);

int stats_set_module(struct stats *stats, const char *name, const struct build_id *id);
bool stats_get_module(const struct stats *stats, const char *name, struct build_id *ret);

/* What the records had before they got a content ID: another ID, or else a file's identity. */
struct replaced {
	struct build_id id;
	struct file_id file;
};

/* Keeps the first for each ID. Returns 0, -ENOMEM, or -E2BIG once the stats are as long as a pipe allows. */
int stats_set_replaced(struct stats *stats, const struct build_id *content_id,
                       const struct replaced *replaced);
bool stats_get_replaced(const struct stats *stats, const struct build_id *content_id, struct replaced *ret);

/* Adds those of the next file of a series, as far as stats_parse() reads them back. Returns 0 or -ENOMEM. */
int stats_merge(struct stats *stats, const struct stats *later);

void stats_done(struct stats *stats);
