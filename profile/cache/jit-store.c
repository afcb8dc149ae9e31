/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/cache/jit-store.h"

#include <fcntl.h>
#include <inttypes.h>

#include "lib/clock.h"
#include "lib/nameless.h"
#include "lib/staging.h"
#include "profile/cache/walk.h"

/* Beside a copy lies the link whose other names are in the recordings that need the copy, and count them. */
#define USERS_SUFFIX ".users"

static const struct {
	const char *suffix;
	uint64_t max_size;
} formats[JIT_FORMAT_COUNT] = {
	[JIT_FORMAT_MAP] = {.suffix = "map", .max_size = JIT_MAP_MAX_SIZE},
	[JIT_FORMAT_DUMP] = {.suffix = "dump", .max_size = JITDUMP_MAX_SIZE},
};

const char *jit_name_in_run(uint64_t serial, enum jit_format format, char name[static JIT_NAME_SIZE])
{
	snprintf(name, JIT_NAME_SIZE, "%" PRIu64 ".%s", serial, formats[format].suffix);
	return name;
}

static const char *name_by_owner(const struct jit_owner *owner, enum jit_format format,
                                 char name[static JIT_NAME_SIZE])
{
	snprintf(name, JIT_NAME_SIZE, "%s-%" PRIu32 "-%" PRIu64 ".%s", ID128_TO_HEX(owner->boot), owner->pid,
	         owner->start_ticks, formats[format].suffix);
	return name;
}

static bool parse_owner(const char *name, struct jit_owner *ret)
{
	char boot[ID128_HEX_SIZE];

	return sscanf(name, "%32[0-9a-f]-%" SCNu32 "-%" SCNu64, boot, &ret->pid, &ret->start_ticks) == 3 &&
	       id128_parse(boot, &ret->boot) >= 0;
}

/* The times of a recording's first and last record tell it from all others, and no repair changes them. */
struct recorded_jit {
	uint64_t first_time, last_time;
	uint32_t pid;
	uint64_t began; /* 0 if that was before the recording */
};

static struct recorded_jit recorded_jit_of(const struct scan *scan, const struct mapping *mapping)
{
	return (struct recorded_jit){.first_time = scan->counts.first_time,
	                             .last_time = scan->counts.last_time,
	                             .pid = mapping->pid,
	                             .began = mapping->jit ? mapping->jit->began : 0};
}

static const char *name_in_recording(const struct recorded_jit *jit, enum jit_format format,
                                     char name[static JIT_NAME_SIZE])
{
	snprintf(name, JIT_NAME_SIZE, "%" PRIu32 "-%" PRIu64 ".%s", jit->pid, jit->began,
	         formats[format].suffix);
	return name;
}

static const char *name_by_times(uint64_t first, uint64_t last, char name[static JIT_NAME_SIZE])
{
	snprintf(name, JIT_NAME_SIZE, "%" PRIu64 "-%" PRIu64, first, last);
	return name;
}

const char *jit_store_name_recording(const struct scan *scan, char name[static JIT_NAME_SIZE])
{
	return name_by_times(scan->counts.first_time, scan->counts.last_time, name);
}

static int open_recording_directory(struct cache *cache, const struct recorded_jit *jit, bool create)
{
	char name[JIT_NAME_SIZE], path[sizeof(CACHE_RECORDINGS "/") + JIT_NAME_SIZE];

	if (jit->first_time == 0)
		return -ENOENT;
	snprintf(path, sizeof(path), CACHE_RECORDINGS "/%s",
	         name_by_times(jit->first_time, jit->last_time, name));
	return cache_open_directory(cache, path, create);
}

int jit_store_copy(struct cache *cache, int fd, enum jit_format format, struct file_copy_options options,
                   int directory, const char *name)
{
	_cleanup_staging_ struct staging staging = STAGING_INIT;
	struct stat status;
	int r;

	options.may_grow = true;
	options.max_size = formats[format].max_size;
	if (fstat(fd, &status) < 0)
		return -errno;
	if ((uint64_t)status.st_size > options.max_size)
		return -EFBIG;
	if (!cache_has_room(cache, directory, (uint64_t)MIN(status.st_size, status.st_blocks * 512)))
		return -ENOSPC;

	r = staging_open_at(&staging, directory, name, false);
	if (r >= 0)
		r = file_copy(fd, staging.fd, &options, NULL);
	if (r >= 0 && futimens(staging.fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, status.st_mtim}) < 0)
		r = -errno;
	return r < 0 ? r : staging_commit(&staging, false);
}

/* File times move in steps, and within one step a JIT can only have added lines. */
static bool is_newer(int fd, int other)
{
	struct stat a, b;

	if (fstat(fd, &a) < 0 || fstat(other, &b) < 0)
		return other < 0;
	return (COMPARE(timespec_ns(&a.st_mtim), timespec_ns(&b.st_mtim)) ?: COMPARE(a.st_size, b.st_size)) >
	       0;
}

int jit_choose_newer(int a, int b)
{
	_cleanup_close_ int first = a, second = b;

	if (a < 0 && b < 0)
		return a == -ENOENT ? b : a;
	return b >= 0 && is_newer(b, a) ? TAKE_FD(second) : TAKE_FD(first);
}

static bool is_known(const struct jit_owner *owner)
{
	return owner && owner->start_ticks != 0 && !id128_is_null(owner->boot);
}

int jit_store_open(struct cache *cache, const struct jit_owner *owner, enum jit_format format)
{
	_cleanup_close_ int jits = is_known(owner) ? cache_open_directory(cache, CACHE_JITS, false) : -ENOENT;
	char name[JIT_NAME_SIZE];

	return jits < 0 ? jits : cache_open_file(jits, name_by_owner(owner, format, name));
}

static int open_kept(struct cache *cache, const struct recorded_jit *jit, enum jit_format format,
                     struct jit_owner *ret_owner)
{
	_cleanup_close_ int directory = open_recording_directory(cache, jit, false);
	char name[JIT_NAME_SIZE], target[JIT_NAME_SIZE] = {};

	if (directory < 0)
		return directory;
	name_in_recording(jit, format, name);
	if (readlinkat(directory, name, target, sizeof(target) - 1) < 0)
		return cache_open_file(directory, name);
	return parse_owner(target, ret_owner) ? jit_store_open(cache, ret_owner, format) : -ENOENT;
}

/* Each file of a series was kept by itself, and knows a process that began in an earlier one by its pid
 * alone. */
int jit_store_open_kept(struct cache *cache, const struct scan *scan, const struct mapping *mapping,
                        enum jit_format format, struct jit_owner *ret_owner)
{
	const struct perfdata *perfdata = scan->recording->perfdata;
	struct recorded_jit jit = recorded_jit_of(scan, mapping);
	uint64_t listed = 0;
	int fd = -ENOENT;

	if (!perfdata->is_series || !mapping->jit)
		return open_kept(cache, &jit, format, ret_owner);
	for (const struct part *file = perfdata->parts; file < perfdata->parts + perfdata->n_parts; file++) {
		if (jit.began <= listed)
			jit.began = 0;
		if (jit.began == 0 && ((mapping->jit->ended && mapping->jit->ended < file->first_time) ||
		                       scan_find_jit(scan, jit.pid, listed) != mapping))
			break;
		jit.first_time = file->first_time;
		jit.last_time = file->last_time;
		if (jit.began <= file->last_time)
			fd = jit_choose_newer(fd, open_kept(cache, &jit, format, ret_owner));
		listed = MAX(listed, file->last_time);
	}
	return fd;
}

static int keep_as(struct cache *cache, int fd, bool is_copy, enum jit_format format, int directory,
                   const char *name)
{
	_cleanup_close_ int kept = cache_open_file(directory, name);
	char temporary[TEMPORARY_NAME_SIZE];

	if (!is_newer(fd, kept))
		return 0;
	if (is_copy && fd_link(fd, directory, temporary_name(temporary)) == 0)
		return rename_temporary(directory, temporary, name);
	return jit_store_copy(cache, fd, format, (struct file_copy_options){}, directory, name);
}

static const char *name_of_users(const char *copy, char name[static JIT_NAME_SIZE + sizeof(USERS_SUFFIX)])
{
	snprintf(name, JIT_NAME_SIZE + sizeof(USERS_SUFFIX), "%s" USERS_SUFFIX, copy);
	return name;
}

static int link_to_copy(int jits, const char *copy, int directory, const char *name)
{
	char users[JIT_NAME_SIZE + sizeof(USERS_SUFFIX)], temporary[TEMPORARY_NAME_SIZE];
	int r = 0;

	if (faccessat(jits, name_of_users(copy, users), F_OK, AT_SYMLINK_NOFOLLOW) < 0)
		r = walk_set_link(jits, users, copy);
	if (r < 0)
		return r;
	if (linkat(jits, users, directory, temporary_name(temporary), 0) == 0)
		return rename_temporary(directory, temporary, name);
	/* A file can have only so many names. */
	return walk_set_link(directory, name, copy);
}

int jit_store_keep(struct cache *cache, const struct scan *scan, const struct mapping *mapping,
                   enum jit_format format, const struct jit_owner *owner, int fd, bool is_copy)
{
	const struct recorded_jit jit = recorded_jit_of(scan, mapping);
	_cleanup_close_ int directory = open_recording_directory(cache, &jit, true), jits = -1;
	char name[JIT_NAME_SIZE], target[JIT_NAME_SIZE] = {};
	struct jit_owner earlier;
	int r;

	if (directory < 0)
		return directory;
	name_in_recording(&jit, format, name);
	if (!is_known(owner) && readlinkat(directory, name, target, sizeof(target) - 1) > 0 &&
	    parse_owner(target, &earlier))
		owner = &earlier;
	if (!is_known(owner))
		return keep_as(cache, fd, is_copy, format, directory, name);

	jits = cache_open_directory(cache, CACHE_JITS, true);
	r = jits < 0 ? jits : keep_as(cache, fd, is_copy, format, jits, name_by_owner(owner, format, target));
	return r < 0 ? r : link_to_copy(jits, target, directory, name);
}

static uint64_t remove_file(int directory, const char *name)
{
	struct stat status;

	if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || unlinkat(directory, name, 0) < 0)
		return 0;
	return status.st_nlink == 1 ? (uint64_t)status.st_blocks * 512 : 0;
}

uint64_t jit_store_forget(struct cache *cache, const char *recording)
{
	_cleanup_close_ int recordings = cache_open_directory(cache, CACHE_RECORDINGS, false);
	_cleanup_close_ int jits = cache_open_directory(cache, CACHE_JITS, false);
	_cleanup_(closedirp) DIR *list = list_directory(recordings, recording);
	uint64_t bytes = 0;

	for (const char *member; (member = next_in_directory(list));) {
		char copy[JIT_NAME_SIZE] = {}, users[JIT_NAME_SIZE + sizeof(USERS_SUFFIX)];
		bool is_link = readlinkat(dirfd(list), member, copy, sizeof(copy) - 1) > 0;
		struct stat status;

		bytes += remove_file(dirfd(list), member);
		if (is_link && !strchr(copy, '/') &&
		    fstatat(jits, name_of_users(copy, users), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		    status.st_nlink == 1)
			bytes += remove_file(jits, users) + remove_file(jits, copy);
	}
	(void)unlinkat(recordings, recording, AT_REMOVEDIR);
	return bytes;
}
