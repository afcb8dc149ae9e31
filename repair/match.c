/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The excerpt has the sightings of every boot in which the recording's event IDs were used. The boot is
 * the one whose first records are in the recording. Then each identity is settled by count if the ledger
 * accounts for exactly its records, and else by time, which is less precise.
 */
#include "repair/match.h"

#include "lib/array.h"
#include "lib/clock.h"
#include "lib/log.h"

/* How far perf's clock may be from ours, once a record that both have timed has tied them together. */
#define SLACK_NS (250 * NS_PER_MS)
#define DRIFT_DIVISOR 100

/* A row, and the records of the recording that look like its first. */
struct candidate {
	struct ledger_row row;
	uint64_t matches;
	uint64_t recorded_time; /* of the earliest */
};

/* The mappings and the sightings that have one identity. */
struct group {
	struct file_id identity;
	struct mapping **mappings; /* one a path */
	size_t n_mappings;
	struct candidate *sightings;
	size_t n_sightings;
	uint64_t *times; /* of the records */
	size_t n_records, times_room;
};

struct matcher {
	struct id_query *query;
	struct excerpt *excerpt;
	const struct match_options *options;
	struct mapping **mappings;
	struct candidate *candidates;
	struct group *groups;
	size_t n_groups;
	sd_id128_t boot;
	const struct candidate *anchor;
};

/* The records from `time` up to the next piece's. */
struct piece {
	uint64_t time;
	const struct candidate *sighting; /* NULL leaves them open */
};

static void matcher_done(struct matcher *matcher)
{
	for (size_t i = 0; i < matcher->n_groups; i++)
		free(matcher->groups[i].times);
	free(matcher->groups);
	free(matcher->candidates);
	free(matcher->mappings);
}

/* Also for structs that begin with an identity. */
static int compare_identities(const void *left, const void *right)
{
	const struct file_id *a = left, *b = right;

	return memcmp(a, b, sizeof(*a));
}

static int compare_mappings(const void *left, const void *right)
{
	struct file_id a = (*(struct mapping *const *)left)->file;
	struct file_id b = (*(struct mapping *const *)right)->file;

	return compare_identities(&a, &b);
}

static int compare_first_records(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return compare_identities(a, b) ?: COMPARE(a->row.first_record.pid, b->row.first_record.pid) ?: COMPARE(a->row.first_record.start, b->row.first_record.start);
}

static int compare_beginnings(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return COMPARE(a->row.first_ns, b->row.first_ns);
}

static struct group *find_group(const struct matcher *matcher, const struct file_id *identity)
{
	return bsearch(identity, matcher->groups, matcher->n_groups, sizeof(struct group),
	               compare_identities);
}

/* Returns the number of sightings that concern an open mapping. */
static ssize_t make_groups(struct matcher *matcher)
{
	const struct id_query *query = matcher->query;
	struct excerpt *excerpt = matcher->excerpt;
	struct group *group = NULL;
	size_t n = query->n_mappings;
	ssize_t relevant = 0;

	matcher->mappings = calloc(query->n_mappings, sizeof(struct mapping *));
	matcher->groups = calloc(query->n_mappings, sizeof(struct group));
	matcher->candidates = calloc(excerpt->n_rows, sizeof(struct candidate));
	if (!matcher->mappings || !matcher->groups || !matcher->candidates)
		return log_oom();

	for (size_t i = 0; i < excerpt->n_rows; i++)
		matcher->candidates[i].row = excerpt->rows[i];
	memcpy(matcher->mappings, query->mappings, n * sizeof(struct mapping *));
	qsort(matcher->mappings, n, sizeof(struct mapping *), compare_mappings);
	for (size_t i = 0; i < n; i++) {
		struct file_id identity = matcher->mappings[i]->file;

		if (!group || compare_identities(group, &identity) != 0) {
			group = &matcher->groups[matcher->n_groups++];
			*group = (struct group){.identity = identity, .mappings = &matcher->mappings[i]};
		}
		group->n_mappings++;
	}

	qsort(matcher->candidates, excerpt->n_rows, sizeof(struct candidate), compare_first_records);
	for (size_t i = 0; i < excerpt->n_rows; i++) {
		group = find_group(matcher, &matcher->candidates[i].row.file);
		if (!group)
			continue;
		if (group->n_sightings++ == 0)
			group->sightings = &matcher->candidates[i];
		relevant++;
	}
	return relevant;
}

static void note_first_record(struct group *group, const struct mmap *record)
{
	struct candidate key = {.row.file = group->identity,
	                        .row.first_record = {.pid = record->pid, .start = record->start}};
	struct candidate *end = group->sightings + group->n_sightings;
	struct candidate *sighting =
		bsearch(&key, group->sightings, group->n_sightings, sizeof(key), compare_first_records);

	if (!sighting)
		return;
	while (sighting > group->sightings && compare_first_records(sighting - 1, &key) == 0)
		sighting--;
	for (; sighting < end && compare_first_records(sighting, &key) == 0; sighting++)
		if (sighting->row.first_record.time_ns != 0 &&
		    (sighting->matches++ == 0 || record->trailer.time < sighting->recorded_time))
			sighting->recorded_time = record->trailer.time;
}

static int note_record(struct mapping *mapping, const struct mmap *record, void *userdata)
{
	struct group *group = find_group(userdata, &mapping->file);

	if (!group || group->n_sightings == 0)
		return 0;
	if (!ARRAY_RESERVE(group->times, group->times_room, group->n_records + 1))
		return log_oom();
	group->times[group->n_records++] = record->trailer.time;
	note_first_record(group, record);
	return 0;
}

static bool find_boot(struct matcher *matcher)
{
	const struct excerpt *excerpt = matcher->excerpt;
	const sd_id128_t *boot = matcher->options->boot;

	for (size_t i = 0; !matcher->options->boot && i < excerpt->n_rows; i++) {
		const struct candidate *sighting = &matcher->candidates[i];

		if (sighting->matches == 0)
			continue;
		if (boot && !sd_id128_equal(*boot, sighting->row.boot))
			return false;
		boot = &sighting->row.boot;
	}
	if (boot)
		matcher->boot = *boot;
	return boot;
}

/* Leaves the sightings of one boot, and puts them and the records in order of time. */
static void narrow_to_boot(struct group *group, const sd_id128_t *boot)
{
	size_t kept = 0;

	for (size_t i = 0; group->n_records > 0 && i < group->n_sightings; i++)
		if (sd_id128_equal(group->sightings[i].row.boot, *boot))
			group->sightings[kept++] = group->sightings[i];
	group->n_sightings = kept;
	if (kept == 0)
		return;
	qsort(group->sightings, kept, sizeof(struct candidate), compare_beginnings);
	qsort(group->times, group->n_records, sizeof(uint64_t), compare_u64);
}

static bool agree(const struct candidate *a, const struct candidate *b)
{
	if (a->row.result.proven || b->row.result.proven)
		return a->row.result.proven == b->row.result.proven &&
		       build_id_compare(&a->row.result.id, &b->row.result.id) == 0;
	return a->row.ctime_ns == b->row.ctime_ns;
}

static bool is_unanimous(const struct group *group)
{
	for (size_t i = 1; i < group->n_sightings; i++)
		if (!agree(&group->sightings[0], &group->sightings[i]))
			return false;
	return true;
}

/* The ledger counted as many records as there are, and they are the same ones as far as we can tell. */
static bool is_accounted_for(const struct group *group)
{
	const struct candidate *earliest = &group->sightings[0];
	uint64_t counted = 0;

	for (size_t i = 0; i < group->n_sightings; i++) {
		const struct candidate *first = &group->sightings[i];

		if (first->row.first_record.time_ns != 0 && first->matches == 0)
			return false;
		counted += group->sightings[i].row.records;
		if (counted > group->n_records)
			return false;
	}
	return counted == group->n_records &&
	       (earliest->matches == 0 || earliest->recorded_time - group->times[0] <= SLACK_NS);
}

static bool is_complete(const struct matcher *matcher, int64_t from_ns, int64_t to_ns)
{
	const struct excerpt *excerpt = matcher->excerpt;
	bool complete = false;

	for (const struct ledger_span *span = excerpt->spans; span < excerpt->spans + excerpt->n_spans;
	     span++) {
		if (!sd_id128_equal(span->boot, matcher->boot))
			continue;
		if (span->complete)
			complete |= (int64_t)span->from_ns <= from_ns && to_ns <= (int64_t)span->to_ns;
		else if ((int64_t)span->from_ns <= to_ns && from_ns <= (int64_t)span->to_ns)
			return false;
	}
	return complete;
}

/* Does the version of `sighting` begin with record number `index`, after all others have ended? */
static bool begins_at(const struct group *group, const struct candidate *sighting, size_t index,
                      uint64_t others_until_ns)
{

	return sighting->row.first_ns > others_until_ns && group->times[index] > group->times[index - 1] &&
	       (sighting->matches != 1 || sighting->recorded_time == group->times[index]);
}

/* Versions that followed each other have their records in that order. Returns 0 if that is not so. */
static size_t cut_by_count(const struct matcher *matcher, const struct group *group, struct piece *pieces)
{
	uint64_t until_ns = 0;
	size_t n = 0, taken = 0;

	for (size_t i = 0; i < group->n_sightings; i++) {
		const struct candidate *sighting = &group->sightings[i];

		if (n == 0 || !agree(pieces[n - 1].sighting, sighting)) {
			if (n > 0 && !begins_at(group, sighting, taken, until_ns))
				return 0;
			pieces[n++] = (struct piece){group->times[taken], sighting};
		}
		until_ns = MAX(until_ns, sighting->row.last_ns);
		taken += sighting->row.records;
	}
	/* One record that went unseen would shift all that follow. */
	return n == 1 || is_complete(matcher, (int64_t)group->sightings[0].row.first_ns, (int64_t)until_ns)
	               ? n
	               : 0;
}

/* A record that both clocks have timed. */
static const struct candidate *find_anchor(const struct group *group)
{
	for (size_t i = 0; i < group->n_sightings; i++) {
		const struct candidate *first = &group->sightings[i];

		if (first->matches == 1 && first->recorded_time != 0)
			return is_unanimous(group) || is_accounted_for(group) ? first : NULL;
	}
	return NULL;
}

/* Gives the range of CLOCK_MONOTONIC in which a record of this time was written. */
static bool convert_time(const struct matcher *matcher, const struct candidate *anchor, uint64_t time,
                         int64_t *ret_from_ns, int64_t *ret_to_ns)
{
	int64_t distance, slack;

	if (time == 0 || time > INT64_MAX / 2)
		return false;
	if (matcher->options->monotonic) {
		*ret_from_ns = (int64_t)time - SLACK_NS;
		*ret_to_ns = (int64_t)time + SLACK_NS;
		return true;
	}
	if (!anchor || anchor->recorded_time > INT64_MAX / 2)
		return false;
	distance = (int64_t)time - (int64_t)anchor->recorded_time;
	if (llabs(distance) > INT64_MAX / 4)
		return false;
	slack = SLACK_NS + llabs(distance) / DRIFT_DIVISOR;
	*ret_from_ns = (int64_t)anchor->row.first_record.time_ns + distance - slack;
	*ret_to_ns = (int64_t)anchor->row.first_record.time_ns + distance + slack;
	return true;
}

/* For one version: it has the records of the time in which it was seen and no other could go unseen. */
static size_t cut_by_time(const struct matcher *matcher, const struct group *group, struct piece *pieces)
{
	const struct candidate *anchor = find_anchor(group) ?: matcher->anchor;
	const struct candidate *version = &group->sightings[0];
	uint64_t last_ns = 0;
	size_t n = 0;

	for (size_t i = 0; i < group->n_sightings; i++)
		last_ns = MAX(last_ns, group->sightings[i].row.last_ns);

	for (size_t i = 0; i < group->n_records; i++) {
		int64_t from_ns, to_ns;
		bool applies = convert_time(matcher, anchor, group->times[i], &from_ns, &to_ns) &&
		               to_ns >= (int64_t)version->row.first_ns && from_ns <= (int64_t)last_ns &&
		               is_complete(matcher, from_ns, to_ns);
		struct piece piece = {group->times[i], applies ? version : NULL};

		if (n == 0 || pieces[n - 1].sighting != piece.sighting)
			pieces[n++] = piece;
	}
	return n;
}

static void answer(const struct matcher *matcher, struct mapping *mapping, const struct candidate *sighting,
                   bool only_version)
{
	if (sighting->row.result.proven)
		mapping_set_id(mapping, matcher->options->origin, &sighting->row.result.id);
	else if (reason_is_lack_of_id(sighting->row.result.reason))
		mapping_block(mapping, sighting->row.result.reason);
	else if (!only_version || !matcher->options->is_still_there(mapping->path, sighting->row.ctime_ns))
		mapping_block(mapping, sighting->row.result.id.size > 0 ? REASON_VERSION_AMBIGUOUS
		                                                        : REASON_VERSION_NOT_READ);
}

static int answer_in_pieces(const struct matcher *matcher, struct mapping *mapping,
                            const struct piece *pieces, size_t n, bool only_version)
{
	uint64_t first_time = mapping->first_time, last_time = mapping->last_time;

	for (size_t i = 0; mapping && i < n; i++) {
		struct mapping *rest = NULL;

		if (i + 1 < n && pieces[i + 1].time <= first_time)
			continue;
		if (i + 1 < n && pieces[i + 1].time <= last_time) {
			rest = scan_split(matcher->query->scan, mapping, pieces[i + 1].time);
			if (!rest)
				return log_oom();
		}
		if (pieces[i].sighting)
			answer(matcher, mapping, pieces[i].sighting, only_version);
		mapping = rest;
	}
	return 0;
}

static int settle(const struct matcher *matcher, const struct group *group)
{
	_cleanup_free_ struct piece *pieces = calloc(group->n_records, sizeof(*pieces));
	bool unanimous = is_unanimous(group);
	size_t n = 0;
	int r = 0;

	if (!pieces)
		return log_oom();
	if (is_accounted_for(group))
		n = cut_by_count(matcher, group, pieces);
	else if (unanimous && group->sightings[0].row.result.proven)
		n = cut_by_time(matcher, group, pieces);
	else if (unanimous)
		pieces[n++].sighting = &group->sightings[0];

	for (size_t i = 0; r >= 0 && i < group->n_mappings; i++) {
		if (n == 0)
			mapping_block(group->mappings[i], REASON_VERSION_AMBIGUOUS);
		else
			r = answer_in_pieces(matcher, group->mappings[i], pieces, n, unanimous);
	}
	return r;
}

int match_ledger(struct id_query *query, struct excerpt *excerpt, const struct match_options *options)
{
	_cleanup_(matcher_done) struct matcher matcher = {
		.query = query, .excerpt = excerpt, .options = options};
	ssize_t relevant;
	int r;

	if (query->n_mappings == 0 || excerpt->n_rows == 0)
		return 0;
	relevant = make_groups(&matcher);
	if (relevant <= 0)
		return (int)relevant;
	r = id_query_walk(query, note_record, &matcher);
	if (r < 0 || !find_boot(&matcher))
		return r;

	for (size_t i = 0; i < matcher.n_groups; i++) {
		narrow_to_boot(&matcher.groups[i], &matcher.boot);
		matcher.anchor = matcher.anchor ?: find_anchor(&matcher.groups[i]);
	}
	for (size_t i = 0; r >= 0 && i < matcher.n_groups; i++)
		if (matcher.groups[i].n_sightings > 0)
			r = settle(&matcher, &matcher.groups[i]);
	return r;
}
