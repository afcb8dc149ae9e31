/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/series.h"

#include <glob.h>

#include "lib/array.h"
#include "lib/log.h"

/* perf adds a dot and the time, down to hundredths of a second. */
#define STAMP_DIGITS 16

/* All that lie beside the file and differ from it only in the stamp, in the order of their stamps. */
static bool find_siblings(const char *path, glob_t *ret)
{
	const char *dot = strrchr(path, '.');
	_cleanup_free_ char *pattern = malloc(2 * strlen(path) + STAMP_DIGITS * strlen("[0-9]") + 1);
	char *end = pattern;

	if (!pattern || !dot || strlen(dot + 1) != STAMP_DIGITS ||
	    strspn(dot + 1, "0123456789") != STAMP_DIGITS)
		return false;
	for (; path <= dot; path++) {
		if (strchr("\\*?[", *path))
			*end++ = '\\';
		*end++ = *path;
	}
	for (int i = 0; i < STAMP_DIGITS; i++)
		end = stpcpy(end, "[0-9]");
	return glob(pattern, 0, NULL, ret) == 0;
}

/* Returns how many there are if `path` is not among them. */
static size_t place_among(const glob_t *siblings, const char *path)
{
	size_t place = 0;

	while (place < siblings->gl_pathc && !streq(siblings->gl_pathv[place], path))
		place++;
	return place;
}

struct first_time {
	struct perfdata *perfdata;
	uint64_t time;
};

static int take_time(const struct part *part, const struct record *record, void *userdata)
{
	struct first_time *first = userdata;
	struct perfdata *perfdata = first->perfdata;

	if (record->type != PERF_RECORD_SAMPLE)
		return false;
	first->time = events_read_time(&perfdata->events, perfdata->order, record);
	return true;
}

/* 0 if it has no sample, or cannot be read by itself. */
static uint64_t first_sample_time(struct recording *recording)
{
	struct first_time first = {.perfdata = recording->perfdata};
	bool quiet = TAKE_VALUE(recording->quiet, true);

	(void)recording_walk_with(recording, &(struct record_walk){.handler = take_time, .userdata = &first});
	recording->quiet = quiet;
	recording->perfdata->error[0] = '\0';
	return first.time;
}

/* The kernel numbers its events from the boot on, so their IDs tell two runs of perf apart within one. */
static bool same_run(struct perfdata *first, struct perfdata *next)
{
	struct events *a = &first->events, *b = &next->events;

	if (first->is_pipe || first->is_directory || next->is_pipe || next->is_directory ||
	    first->order != next->order || a->n_events != b->n_events || a->n_ids != b->n_ids ||
	    a->n_ids == 0)
		return false;
	if (!id128_is_null(first->stats.boot) && !id128_is_null(next->stats.boot) &&
	    !id128_equal(first->stats.boot, next->stats.boot))
		return false;
	events_sort(a);
	events_sort(b);
	return memcmp(a->ids, b->ids, a->n_ids * sizeof(*a->ids)) == 0;
}

/* Takes what it needs out of `next`. */
static int append(struct perfdata *series, struct perfdata *next, const char *path)
{
	struct part *part;

	if (!ARRAY_RESERVE(series->parts, series->parts_room, series->n_parts + 1) ||
	    !ARRAY_RESERVE(series->table, series->table_room, series->n_table + next->n_table))
		return -ENOMEM;
	while (next->n_table > 0)
		series->table[series->n_table++] = next->table[--next->n_table];
	series->unfinished |= next->unfinished;
	series->is_series = true;

	/* A week has more files than a process may have open. */
	part = &series->parts[series->n_parts];
	if (series->n_parts > 1)
		close(TAKE_FD(part[-1].fd));
	*part = *next->parts;
	next->n_parts = 0;
	series->n_parts++;
	part->name = strdup(path);
	return part->name ? stats_merge(&series->stats, &next->stats) : -ENOMEM;
}

/* Returns 1 if the file belongs to the series. `time` is that of the series' newest file. */
static int try_append(struct recording *recording, const char *path, uint64_t *time)
{
	_cleanup_(recording_close) struct recording next = RECORDING_INIT;
	uint64_t next_time;
	int r;

	r = recording_open(&next, path);
	if (r < 0 || !same_run(recording->perfdata, next.perfdata))
		return r;
	next_time = first_sample_time(&next);
	if (next_time != 0 && next_time < *time)
		return 0;
	*time = MAX(*time, next_time);
	recording_log_warning(&next);
	return append(recording->perfdata, next.perfdata, path) < 0 ? log_oom() : 1;
}

ssize_t series_extend(struct recording *recording, char *const *paths, size_t n_paths)
{
	_cleanup_(globfree) glob_t siblings = {};
	size_t first, n = 1;
	uint64_t time;

	if (n_paths < 2 || !find_siblings(paths[0], &siblings))
		return 1;
	first = place_among(&siblings, paths[0]);

	/* Across a gap, a process may have come to run another program at the same addresses. */
	recording_log_warning(recording);
	time = first_sample_time(recording);
	for (; n < n_paths && first + n < siblings.gl_pathc && streq(siblings.gl_pathv[first + n], paths[n]);
	     n++) {
		int r = try_append(recording, paths[n], &time);

		if (r <= 0)
			return r < 0 ? r : (ssize_t)n;
	}
	return (ssize_t)n;
}

bool series_goes_on_with_stream(struct recording *recording)
{
	_cleanup_(recording_close) struct recording next = RECORDING_INIT;
	_cleanup_(globfree) glob_t siblings = {};
	const char *path = recording->name;
	char unfinished[PATH_MAX];
	size_t place;

	/* `record` gives each file a stream of its own, and stats. */
	if (recording->perfdata->chunk_limit == 0 || recording->perfdata->has_stats ||
	    !find_siblings(path, &siblings))
		return false;
	place = place_among(&siblings, path) + 1;
	next.quiet = true;
	if (place < siblings.gl_pathc)
		return recording_open(&next, siblings.gl_pathv[place]) < 0 ||
		       same_run(recording->perfdata, next.perfdata);

	/* The file that perf is writing has no stamp yet. */
	snprintf(unfinished, sizeof(unfinished), "%.*s", (int)(strrchr(path, '.') - path), path);
	return access(unfinished, F_OK) == 0;
}
