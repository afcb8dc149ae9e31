/* SPDX-License-Identifier: GPL-2.0-only */
/* When and where a recording began. docs/internals/repair.md has the reasoning. */
#pragma once

#include "profile/recording/scan.h"

/* The kernel lets NTP speed up or slow down the wall clock by 1 in 2000. */
#define CLOCK_DRIFT_DIVISOR 2000

enum start_basis {
	START_UNKNOWN,
	START_STORED,
	START_CLOCK_DATA,
	START_FILE_TIMES,
	START_BOOT_CLOCK,
	START_MAPPED_FILE,
};

struct start {
	enum start_basis basis;
	int64_t ns;     /* a file whose ctime is earlier has not changed since the recording began */
	int64_t end_ns; /* about when it ended; 0 if not known */
	bool this_boot;
	bool other_host;

	int64_t epoch_ns;    /* when the boot was, by the clock that `ns` is on; 0 if not known */
	int64_t set_back_ns; /* how far the clock has been set back since; `ns` is earlier by that */
};

/* All on the wall clock, and 0 if not known. */
struct start_evidence {
	int64_t now, boot;
	int64_t first, last;       /* the first and the last record, supposing that they are from this boot */
	int64_t suspended;         /* how long this boot has slept, which may have made those two too late */
	int64_t lag;               /* of the clock that stamps files */
	int64_t created, modified; /* of the recording's file */

	bool process_lives; /* one that perf found running, by its pid and a random address */

	/* Of the mapped files that are still there with the recorded generation. */
	int64_t newest_birth;
	int64_t newest_birth_less_delay; /* less the time from the first record to that file's */
};

/* These two return a start whose `basis` is START_UNKNOWN if nothing bounds it. */
struct start start_from_evidence(const struct start_evidence *evidence);
struct start start_find(const struct scan *scan);

/* Moves the start back as far as the clock has been set back. `epoch_ns` is the boot by today's clock. */
void start_follow_clock(struct start *start, int64_t epoch_ns);

/* For a recording that is about to begin, and for each time that it or a part of it ends. */
struct start start_mark(void);
void start_mark_end(struct start *start);

/* The wall-clock time at which the records' clock read 0. Returns 0, or -ENODATA if nothing shows it. */
int start_clock_zero(const struct scan *scan, const struct start *start, int64_t *ret);

/* Keeps the start for later repairs, if it is of this boot. */
void start_store(const struct start *start, struct stats *stats);

/* NULL if unknown. */
const char *start_basis_name(enum start_basis basis);
