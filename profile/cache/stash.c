/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/cache/stash.h"

#include <inttypes.h>

#include "lib/fileid/file.h"
#include "lib/log.h"
#include "lib/staging.h"
#include "profile/cache/binary.h"
#include "profile/cache/paths.h"

#define STASH "[no-id]"

/* The times of a recording's first and last record tell it from all others, and no repair changes them. */
static int name_entry(const char *cache, const struct scan *scan, const struct mapping *mapping,
                      char (*ret)[PATH_MAX])
{
	const struct file_id *file = &mapping->file;
	char name[128];

	if (!cache || scan->counts.first_time == 0)
		return -ENOENT;
	if (mapping->kind == MMAP_ANONYMOUS)
		snprintf(name, sizeof(name), "perf-%" PRIu32 ".map", mapping->pid);
	else
		snprintf(name, sizeof(name), "%" PRIx32 "-%" PRIu64 "-%" PRIx32 "-%" PRIu64, file->device,
		         (uint64_t)file->inode, file->generation, mapping->first_time);
	return format_path(*ret, "%s/" STASH "/%" PRIu64 "-%" PRIu64 "/%s", cache, scan->counts.first_time,
	                   scan->counts.last_time, name);
}

int stash_open(const char *cache, const struct scan *scan, const struct mapping *mapping)
{
	char path[PATH_MAX];
	int r = name_entry(cache, scan, mapping, &path);

	return r < 0 ? r : file_open_regular(path);
}

static int copy_to(int fd, const char *path)
{
	_cleanup_staging_ struct staging staging = STAGING_INIT;
	int r;

	r = staging_open(&staging, path, false);
	if (r < 0)
		return r;
	r = copy_content(fd, staging.fd);
	return r < 0 ? r : staging_commit(&staging, false);
}

/* Many recordings of one program share one copy, which is found by its size. */
int stash_add(const char *cache, const struct scan *scan, const struct mapping *mapping, int fd)
{
	char path[PATH_MAX], shared[PATH_MAX];
	_cleanup_close_ int earlier = -1;
	struct stat status;
	int r;

	r = name_entry(cache, scan, mapping, &path);
	if (r < 0)
		return r;
	r = make_parents(path, 0755);
	if (r < 0)
		return r;
	if (mapping->kind == MMAP_ANONYMOUS)
		return copy_to(fd, path);

	if (fstat(fd, &status) < 0)
		return -errno;
	r = format_path(shared, "%s/" STASH "/size-%jd", cache, (intmax_t)status.st_size);
	if (r < 0)
		return r;
	earlier = file_open_regular(shared);
	if (earlier >= 0 && file_contents_equal(earlier, fd) && link(shared, path) == 0)
		return 0;
	r = copy_to(fd, path);
	if (r < 0)
		return r;
	if (earlier < 0 && link(path, shared) < 0)
		log_debug_errno(errno, "Cannot share %s with later recordings: %m", path);
	return 0;
}
