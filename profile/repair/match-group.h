/* SPDX-License-Identifier: GPL-2.0-only */
/* What the two ways of matching share. */
#pragma once

#include "lib/ledger/excerpt.h"
#include "profile/recording/mapping.h"

/* The mappings and the rows that have one identity. */
struct match_group {
	struct file_id file;
	struct mapping **mappings; /* one for each path */
	size_t n_mappings;
	struct ledger_row *rows;
	size_t n_rows;
	bool timed; /* the records and some of the rows have times */

	/* The records are read only where the mappings do not tell enough. They are sorted by time. */
	struct seen_record {
		uint64_t time;
		uint64_t start;
		uint64_t pid;
	} * records;
	size_t n_records, records_room;
};

/* What holds for the records from `time` up to the next piece's. */
struct piece {
	uint64_t time;
	const struct ledger_row *row; /* NULL if the ledger has no answer */
	bool ambiguous;
};

/* Gives 0 for rows that lead to the same answer: a proven ID, or one version that was not read. */
static inline int compare_answers(const struct ledger_row *a, const struct ledger_row *b)
{
	if (a->result.proven != b->result.proven)
		return COMPARE(a->result.proven, b->result.proven);
	return a->result.proven ? build_id_compare(&a->result.id, &b->result.id)
	                        : COMPARE(a->ctime_ns, b->ctime_ns);
}

/* These give pieces in order of time, which the caller frees. They return how many, or -ENOMEM. */

/* match-times.c: for rows and records that have times on the same clock. */
ssize_t match_by_times(const struct excerpt *excerpt, const struct match_group *group, const char *path,
                       struct piece **ret);

/* match-counts.c: for records without a time, and for the rows of schema 1. Reorders the group's rows. */
ssize_t match_by_counts(const struct excerpt *excerpt, struct match_group *group, bool unanimous,
                        struct piece **ret);

/* Returns a copy of the records by process, address and time, or NULL when out of memory. */
struct seen_record *sort_by_place(const struct match_group *group);
/* Returns the earliest record in `sorted` with the process and address of the row's first one, or NULL. */
const struct seen_record *find_first_record(const struct match_group *group, const struct seen_record *sorted,
                                            const struct ledger_row *row);
