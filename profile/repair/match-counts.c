/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Without times in common, only counting is left. If the ledger missed nothing and has counted exactly the
 * records that the recording holds, versions that followed each other have their records in that order.
 */
#include "profile/repair/match-group.h"

#include "lib/array.h"

static int compare_places(const void *left, const void *right)
{
	const struct seen_record *a = left, *b = right;

	return COMPARE(a->pid, b->pid) ?: COMPARE(a->start, b->start);
}

static int compare_places_and_times(const void *left, const void *right)
{
	const struct seen_record *a = left, *b = right;

	return compare_places(a, b) ?: COMPARE(a->time, b->time);
}

static int compare_beginnings(const void *a, const void *b)
{
	return COMPARE(((const struct ledger_row *)a)->first_ns, ((const struct ledger_row *)b)->first_ns);
}

struct seen_record *sort_by_place(const struct match_group *group)
{
	struct seen_record *sorted = calloc(group->n_records + 1, sizeof(*sorted));

	if (sorted && group->n_records > 0) {
		memcpy(sorted, group->records, group->n_records * sizeof(*sorted));
		qsort(sorted, group->n_records, sizeof(*sorted), compare_places_and_times);
	}
	return sorted;
}

const struct seen_record *find_first_record(const struct match_group *group, const struct seen_record *sorted,
                                            const struct ledger_row *row)
{
	const struct seen_record key = {.pid = row->first_record.pid, .start = row->first_record.start};
	size_t low = ARRAY_COUNT_BELOW(sorted, group->n_records, &key, compare_places);

	if (row->first_record.time_ns == 0 || low == group->n_records ||
	    compare_places(&sorted[low], &key) != 0)
		return NULL;
	return &sorted[low];
}

/* The ledger counted as many records as there are, and they are the same ones as far as we can tell. */
static bool is_accounted_for(const struct excerpt *excerpt, const struct match_group *group,
                             const struct seen_record *sorted)
{
	const struct seen_record *earliest = find_first_record(group, sorted, &group->rows[0]);
	uint64_t counted = 0, last_ns = 0;

	for (size_t i = 0; i < group->n_rows; i++) {
		const struct ledger_row *row = &group->rows[i];

		if (row->first_record.time_ns != 0 && !find_first_record(group, sorted, row))
			return false;
		counted += row->records;
		if (counted > group->n_records)
			return false;
		last_ns = MAX(last_ns, row->last_ns);
	}
	/* One record that went unseen would stand in for one that this recording lacks. */
	return counted == group->n_records && (!earliest || earliest->time == group->records[0].time) &&
	       excerpt_is_complete(excerpt, group->rows[0].boot, group->rows[0].first_ns, last_ns);
}

/* Does the row begin with record number `index`, after all other versions have ended? */
static bool begins_at(const struct match_group *group, const struct ledger_row *row, size_t index,
                      uint64_t others_until_ns)
{
	const struct seen_record *record = &group->records[index];

	return row->first_ns > others_until_ns && record->time > record[-1].time &&
	       (row->first_record.time_ns == 0 ||
	        (row->first_record.pid == record->pid && row->first_record.start == record->start));
}

/* Returns 0 if the versions did not follow each other. */
static size_t cut_by_count(const struct match_group *group, struct piece *pieces)
{
	uint64_t until_ns = 0;
	size_t n = 0, taken = 0;

	for (size_t i = 0; i < group->n_rows; i++) {
		const struct ledger_row *row = &group->rows[i];

		if (n == 0 || compare_answers(pieces[n - 1].row, row) != 0) {
			if (n > 0 && !begins_at(group, row, taken, until_ns))
				return 0;
			pieces[n++] = (struct piece){.time = group->records[taken].time, .row = row};
		}
		until_ns = MAX(until_ns, row->last_ns);
		taken += row->records;
	}
	return n;
}

ssize_t match_by_counts(const struct excerpt *excerpt, struct match_group *group, bool unanimous,
                        struct piece **ret)
{
	_cleanup_free_ struct seen_record *sorted = sort_by_place(group);
	struct piece *pieces = *ret = calloc(group->n_rows, sizeof(**ret));

	size_t n = 0;

	if (!sorted || !pieces)
		return -ENOMEM;
	qsort(group->rows, group->n_rows, sizeof(struct ledger_row), compare_beginnings);
	if (is_accounted_for(excerpt, group, sorted))
		n = cut_by_count(group, pieces);
	if (n > 0)
		return (ssize_t)n;

	/* One version with an ID says nothing against what a later origin may show. */

	pieces[0] = (struct piece){.row = unanimous && !group->rows[0].result.proven ? group->rows : NULL,
	                           .ambiguous = !unanimous};
	return 1;
}
