/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The rule asks whether a file is sure to be the one that was mapped. Here the doubt goes the other way: what
 * can be explained by a margin, or by a device that has another number since, shows nothing.
 */
#include "profile/repair/path-state.h"

#include "lib/fileid/file.h"

/* A wall-clock time by which the file had been mapped, or INT64_MAX. */
static int64_t mapped_by(const struct scan *scan, const struct start *start, const struct mapping *mapping)
{
	uint64_t time = MAX(mapping->first_time, scan->counts.first_time),
		 since = scan->counts.last_time - time;
	int64_t zero;

	/* With `perf record -k` the moment is known, but the end only roughly. */
	if (scan->recording->perfdata->clock_start_ns > 0 && time > 0 && time < INT64_MAX / 4 &&
	    start->ns > 0 && start_clock_zero(scan, start, &zero) >= 0)
		return zero + (int64_t)(time + (time - scan->counts.first_time) / CLOCK_DRIFT_DIVISOR) +
		       file_clock_lag();
	if (start->end_ns <= 0 || since > (uint64_t)start->end_ns)
		return INT64_MAX;
	return MIN(start->end_ns - (int64_t)since, INT64_MAX / 2) + file_clock_lag();
}

/* Under an overlay, a record may name the inode underneath. */
static bool is_other_inode(const struct file_state *file, const struct file_id *id)
{
	if (file->id.inode != id->inode)
		return (uint32_t)file->stat_inode != (uint32_t)id->inode;
	return file->has_generation && id->generation != 0 && file->id.generation != id->generation;
}

static enum path_state find_state(const struct mapping *mapping, int64_t mapped_by_ns)
{
	_cleanup_file_ struct open_file file = {.fd = -1};
	enum reason reason = open_file_at(&file, mapping->path);

	if (reason)
		return reason == REASON_FILE_GONE || reason == REASON_NOT_REGULAR ? PATH_EMPTY : PATH_MAY_FIT;
	if (is_other_inode(&file.state, &mapping->file) ||
	    MIN(file.state.mtime_ns, file.state.ctime_ns) > mapped_by_ns)
		return PATH_CHANGED;
	/* A new link moves the ctime too, and perf makes one for its cache. */
	return file.state.ctime_ns > mapped_by_ns && file.state.links == 1 ? PATH_TOUCHED : PATH_MAY_FIT;
}

void path_states_find(struct scan *scan, const struct start *start)
{
	for (size_t i = 0; i < scan->n_mappings && !start->other_host; i++) {
		struct mapping *mapping = scan->mappings[i];

		/* What could not be read in time may lie on a mount that hangs. */
		if (mapping_has_identity(mapping) && mapping->id.size == 0 && mapping->file.inode != 0 &&
		    mapping->reason != REASON_UNREADABLE)
			mapping->path_state = find_state(mapping, mapped_by(scan, start, mapping));
	}
}
