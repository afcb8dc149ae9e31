/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/cache/stash.h"

#include <inttypes.h>

int stash_open(struct cache *cache, const struct scan *scan, const struct mapping *mapping)
{
	const struct file_id *file = &mapping->file;
	_cleanup_close_ int directory = -1;
	char name[128];

	/* The times of a recording's first and last record tell it from all others. */
	snprintf(name, sizeof(name), "[no-id]/%" PRIu64 "-%" PRIu64, scan->counts.first_time,
	         scan->counts.last_time);
	directory = cache_open_directory(cache, name, false);
	if (directory < 0)
		return directory;

	if (mapping->kind == MMAP_ANONYMOUS)
		snprintf(name, sizeof(name), "perf-%" PRIu32 ".map", mapping->pid);
	else
		snprintf(name, sizeof(name), "%" PRIx32 "-%" PRIu64 "-%" PRIx32 "-%" PRIu64, file->device,
		         (uint64_t)file->inode, file->generation, mapping->first_time);
	return cache_open_file(directory, name);
}
