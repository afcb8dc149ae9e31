/* SPDX-License-Identifier: GPL-2.0-only */
/* Groups mappings and rows by identity, finds the recording's boot, and gives each mapping its answers. */
#include "profile/repair/match.h"

#include "lib/array.h"
#include "lib/log.h"
#include "profile/repair/match-group.h"

struct matcher {
	struct id_query *query;
	struct excerpt *excerpt;
	const struct match_options *options;
	struct mapping **mappings;
	struct match_group *groups; /* only those that have rows */
	size_t n_groups;
	bool has_records;
};

static void matcher_done(struct matcher *matcher)
{
	for (size_t i = 0; i < matcher->n_groups; i++)
		free(matcher->groups[i].records);
	free(matcher->groups);
	free(matcher->mappings);
}

/* Also for the structs that begin with a file_id. */
static int compare_files(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct file_id));
}

static int compare_mappings(const void *a, const void *b)
{
	return compare_files(&(*(struct mapping *const *)a)->file, &(*(struct mapping *const *)b)->file);
}

static int make_groups(struct matcher *matcher)
{
	struct ledger_row *row = matcher->excerpt->rows, *end = row + matcher->excerpt->n_rows;
	size_t n = matcher->query->n_mappings;

	matcher->mappings = calloc(n, sizeof(struct mapping *));
	matcher->groups = calloc(n, sizeof(struct match_group));
	if (!matcher->mappings || !matcher->groups)
		return log_oom();
	memcpy(matcher->mappings, matcher->query->mappings, n * sizeof(struct mapping *));
	qsort(matcher->mappings, n, sizeof(struct mapping *), compare_mappings);
	qsort(row, matcher->excerpt->n_rows, sizeof(*row), compare_files);

	for (size_t i = 0; i < n;) {
		struct match_group group = {.file = matcher->mappings[i]->file,
		                            .mappings = &matcher->mappings[i]};

		for (; i < n && compare_files(&matcher->mappings[i]->file, &group.file) == 0; i++)
			group.n_mappings++;
		while (row < end && compare_files(row, &group.file) < 0)
			row++;
		for (group.rows = row; row < end && compare_files(row, &group.file) == 0; row++)
			group.n_rows++;
		if (group.n_rows > 0)
			matcher->groups[matcher->n_groups++] = group;
	}
	return 0;
}

static int note_record(struct mapping *mapping, const struct mmap *record, void *userdata)
{
	const struct matcher *matcher = userdata;
	struct match_group *group =
		bsearch(&mapping->file, matcher->groups, matcher->n_groups, sizeof(*group), compare_files);

	if (!group)
		return 0;
	if (!ARRAY_RESERVE(group->records, group->records_room, group->n_records + 1))
		return log_oom();
	group->records[group->n_records++] =
		(struct seen_record){record->trailer.time, record->start, record->pid};
	return 0;
}

/* This reads the recording once more, so it waits until somebody needs the records. */
static int need_records(struct matcher *matcher)
{
	int r;

	if (TAKE_VALUE(matcher->has_records, true))
		return 0;
	r = id_query_walk(matcher->query, note_record, matcher);
	for (struct match_group *group = matcher->groups; group < matcher->groups + matcher->n_groups;
	     group++)
		if (group->n_records > 0)
			qsort(group->records, group->n_records, sizeof(struct seen_record), compare_u64);
	return r;
}

static bool has_record_at(const struct match_group *group, uint64_t time)
{
	return bsearch(&time, group->records, group->n_records, sizeof(struct seen_record), compare_u64);
}

static bool has_times(const struct match_group *group, const struct ledger_row *row)
{
	return row->times.first != 0 && group->mappings[0]->first_time != 0;
}

/* Event IDs start afresh with each boot. Returns 1 if the rows of exactly one boot have records here. */
static int find_boot(struct matcher *matcher, struct id128 *ret)
{
	int r = need_records(matcher), found = 0;

	for (size_t i = 0; r >= 0 && i < matcher->n_groups; i++) {
		const struct match_group *group = &matcher->groups[i];
		_cleanup_free_ struct seen_record *sorted = sort_by_place(group);

		if (!sorted)
			return log_oom();
		for (size_t k = 0; group->n_records > 0 && k < group->n_rows; k++) {
			const struct ledger_row *row = &group->rows[k];

			if (has_times(group, row) ? !has_record_at(group, row->times.first) &&
			                                    !has_record_at(group, row->times.last)
			                          : !find_first_record(group, sorted, row))
				continue;
			if (found && !id128_equal(*ret, row->boot))
				return 0;
			*ret = row->boot;
			found = 1;
		}
	}
	return r < 0 ? r : found;
}

/* Leaves the rows that can be this recording's. Returns whether some of them can be matched by time. */
static bool narrow(const struct matcher *matcher, struct match_group *group, struct id128 boot)
{
	bool timed = false;
	size_t kept = 0;

	for (size_t i = 0; i < group->n_rows; i++) {
		const struct ledger_row *row = &group->rows[i];

		if (!id128_equal(row->boot, boot) ||
		    (row->times.first != 0 && row->times.clock != matcher->options->clock))
			continue;
		timed |= has_times(group, row);
		group->rows[kept++] = *row;
	}
	group->n_rows = kept;
	return timed;
}

static void answer(const struct matcher *matcher, struct mapping *mapping, const struct piece *piece,
                   bool only_version)
{
	const struct id_result *result = piece->row ? &piece->row->result : NULL;

	if (piece->ambiguous)
		mapping_block(mapping, REASON_VERSION_AMBIGUOUS);
	else if (!result)
		mapping->reason = REASON_NOT_RECORDED;
	else if (reason_is_lack_of_id(result->reason) || result->reason == REASON_ID_TOO_LONG)
		mapping_block(mapping, result->reason);
	else if (result->proven)
		mapping_set_id(mapping, matcher->options->origin, &result->id);
	else if (!only_version || !matcher->options->is_still_there(mapping->path, piece->row->ctime_ns))
		mapping_block(mapping,
		              result->id.size > 0 ? REASON_VERSION_AMBIGUOUS : REASON_VERSION_NOT_READ);
}

/* Splits the mapping wherever a new piece begins among its records. */
static int answer_in_pieces(const struct matcher *matcher, struct mapping *mapping,
                            const struct piece *pieces, size_t n, bool only_version)
{
	static const struct piece before_all = {};
	uint64_t first_time = mapping->first_time, last_time = mapping->last_time;
	const struct piece *piece = &before_all;

	for (size_t i = 0; i < n && pieces[i].time <= last_time; piece = &pieces[i++]) {
		struct mapping *rest;

		if (pieces[i].time <= first_time)
			continue;
		rest = scan_split(matcher->query->scan, mapping, pieces[i].time);
		if (!rest)
			return log_oom();
		answer(matcher, mapping, piece, only_version);
		mapping = rest;
	}
	answer(matcher, mapping, piece, only_version);
	return 0;
}

static bool is_unanimous(const struct match_group *group)
{
	for (size_t i = 1; i < group->n_rows; i++)
		if (compare_answers(&group->rows[0], &group->rows[i]) != 0)
			return false;
	return true;
}

static int settle(const struct matcher *matcher, struct match_group *group)
{
	bool timed = group->timed, unanimous = is_unanimous(group);
	_cleanup_free_ struct piece *pieces = NULL;
	ssize_t n = 0;
	int r = 0;

	if (group->n_rows == 0)
		return 0;
	if (!timed)
		n = match_by_counts(matcher->excerpt, group, unanimous, &pieces);
	for (size_t i = 0; r >= 0 && i < group->n_mappings; i++) {
		if (timed) {
			free(TAKE_PTR(pieces));
			n = match_by_times(matcher->excerpt, group, group->mappings[i]->path, &pieces);
		}
		r = n < 0 ? log_oom()
		          : answer_in_pieces(matcher, group->mappings[i], pieces, (size_t)n, unanimous);
	}
	return r;
}

int match_ledger(struct id_query *query, struct excerpt *excerpt, const struct match_options *options)
{
	_cleanup_(matcher_done) struct matcher matcher = {
		.query = query, .excerpt = excerpt, .options = options};
	struct id128 boot = options->boot ? *options->boot : ID128_NULL;
	int r;

	if (query->n_mappings == 0 || excerpt->n_rows == 0)
		return 0;
	r = make_groups(&matcher);
	if (r < 0 || matcher.n_groups == 0)
		return r;
	if (!options->boot) {
		r = find_boot(&matcher, &boot);
		if (r == 0)
			log_debug(
				"The ledger has rows for these event IDs, but nothing shows that they are of the recording's boot");
		if (r <= 0)
			return r;
	}

	/* All records are read before the first mapping is split. */
	for (size_t i = 0; r >= 0 && i < matcher.n_groups; i++) {
		struct match_group *group = &matcher.groups[i];

		group->timed = narrow(&matcher, group, boot);
		if (!group->timed && group->n_rows > 0)
			r = need_records(&matcher);
	}
	for (size_t i = 0; r >= 0 && i < matcher.n_groups; i++)
		r = settle(&matcher, &matcher.groups[i]);
	return r < 0 ? r : 0;
}
