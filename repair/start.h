/* SPDX-License-Identifier: GPL-2.0-only */
/* When and where a recording began. docs/repair.md has the reasoning. */
#pragma once

#include "repair/scan.h"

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
};

/* All on the wall clock, and 0 if not known. */
struct start_evidence {
	int64_t now, boot;
	int64_t first, last;       /* the first and the last record, supposing that they are from this boot */
	int64_t suspended;         /* how long this boot has slept, which may have made those two too late */
	int64_t lag;               /* of the clock that stamps files */
	int64_t created, modified; /* of the recording's file */

	/* Of the mapped files that are still there with the recorded generation. */
	int64_t newest_birth;
	int64_t newest_birth_less_delay; /* less the time from the first record to that file's */
};

struct start start_from_evidence(const struct start_evidence *evidence);
struct start start_find(const struct scan *scan);

/* NULL if unknown. */
const char *start_basis_name(enum start_basis basis);
