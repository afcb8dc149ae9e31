/* SPDX-License-Identifier: GPL-2.0-only */
/* A wall-clock time as a user writes it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

struct wall_time {
	bool is_set;
	bool has_date;
	bool has_zone; /* otherwise it is local time */
	struct tm fields;
	int64_t fraction_ns;
};

/*
 * Takes "[YYYY-MM-DD] [HH:MM[:SS[.FRACTION]]] [ZONE]", also with ISO 8601's "T", and "@SECONDS[.FRACTION]".
 */
bool wall_time_parse(const char *text, struct wall_time *ret);

/* In ns since the epoch. A time without a date is on the day that puts it nearest to `near_ns`. */
int64_t wall_time_resolve(const struct wall_time *time, int64_t near_ns);
