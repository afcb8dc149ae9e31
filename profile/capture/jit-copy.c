/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/capture/jit-copy.h"

#include "lib/clock.h"
#include "profile/capture/look.h"

/* Our times on the wall clock may be too early, and a start in /proc is rounded. */
#define CLOCK_ERROR_NS (30 * NS_PER_MS)

struct jit_copy jit_copy_make(uint32_t pid, int64_t seen_ns)
{
	return (struct jit_copy){
		.pid = pid,
		.seen_ns = seen_ns,
		.process = {.inner_pid = pid, .uid = geteuid(), .start_ns = seen_ns},
		.tmp_fd = -1,
		.files = {[JIT_FORMAT_MAP].fd = -1, [JIT_FORMAT_DUMP].fd = -1},
	};
}

static void replace_descriptor(int *fd, int newer)
{
	if (newer < 0)
		return;
	closep(fd);
	*fd = newer;
}

/* The user and /tmp can change as a service starts. Returns whether the process still runs. */
static bool follow_process(struct jit_copy *copy)
{
	struct jit_process now;

	if (jit_process_read(copy->pid, &now) < 0 ||
	    (copy->found ? now.start_ticks != copy->process.start_ticks
	                 : now.start_ns > copy->seen_ns + CLOCK_ERROR_NS))
		return false;
	copy->process = now;
	copy->found = true;
	if (copy->ended_ns == 0 || copy->tmp_fd < 0)
		replace_descriptor(&copy->tmp_fd, jit_open_tmp(copy->pid));
	return true;
}

/* Like perf, it also takes a map that a tool has put into our /tmp under the pid that we see. */
static int open_map(const struct jit_copy *copy)
{
	int fd = copy->tmp_fd < 0 ? -ENOENT : jit_open_map(copy->tmp_fd, &copy->process);
	struct jit_process outside = copy->process;
	_cleanup_close_ int tmp_fd = fd < 0 ? jit_open_tmp(0) : -1;

	outside.inner_pid = copy->pid;
	return tmp_fd < 0 ? fd : jit_open_map(tmp_fd, &outside);
}

/* A child inherits the mapping of its parent's jitdump, which has the parent's pid in its name. */
static int open_dump(const struct jit_copy *copy, bool runs)
{
	_cleanup_close_ int fd = -1;
	struct stat status;

	if (copy->found && strtoul(strrchr(copy->dump_path, '-') + 1, NULL, 10) != copy->process.inner_pid)
		return -ENOENT;
	fd = runs ? open_mapped_or_named(copy->pid, copy->dump_address, copy->dump_path)
	          : file_open_regular(copy->dump_path);
	if (fd < 0 || fstat(fd, &status) < 0 ||
	    timespec_ns(&status.st_mtim) < copy->process.start_ns - file_clock_lag())
		return -ENOENT;
	return TAKE_FD(fd);
}

/* What was written after the end is from the next process with the pid. */
static bool read_own_status(const struct jit_copy *copy, int fd, struct stat *ret)
{
	return fd >= 0 && fstat(fd, ret) == 0 &&
	       (copy->ended_ns == 0 || timespec_ns(&ret->st_mtim) <= copy->ended_ns + CLOCK_ERROR_NS);
}

static bool has_changed(const struct jit_copy *copy, enum jit_format format, struct stat *ret)
{
	const struct jit_file *file = &copy->files[format];

	if (!read_own_status(copy, file->fd, ret) ||
	    (ret->st_ino == file->copied.st_ino && ret->st_size == file->copied.st_size &&
	     timespec_ns(&ret->st_mtim) == timespec_ns(&file->copied.st_mtim)))
		return false;
	return format == JIT_FORMAT_MAP ? jit_looks_like_map(file->fd) : jit_looks_like_dump(file->fd);
}

bool jit_copy_open(struct jit_copy *copy)
{
	bool runs = follow_process(copy), changed = false;
	_cleanup_close_ int map = -1;
	struct stat status;

	map = open_map(copy);
	if (read_own_status(copy, map, &status))
		replace_descriptor(&copy->files[JIT_FORMAT_MAP].fd, TAKE_FD(map));
	if (copy->dump_path && copy->files[JIT_FORMAT_DUMP].fd < 0)
		copy->files[JIT_FORMAT_DUMP].fd = open_dump(copy, runs);

	for (enum jit_format format = 0; format < JIT_FORMAT_COUNT; format++) {
		if (!has_changed(copy, format, &status))
			continue;
		copy->files[format].size = (uint64_t)status.st_size;
		changed = true;
	}
	return changed;
}

void jit_copy_store(struct jit_copy *copy, struct cache *cache, int directory, uint64_t serial,
                    struct file_copy_options options)
{
	for (enum jit_format format = 0; format < JIT_FORMAT_COUNT; format++) {
		struct jit_file *file = &copy->files[format];
		char name[JIT_NAME_SIZE];
		struct stat status;

		if (!has_changed(copy, format, &status))
			continue;
		file->error = directory < 0 ? -ENOSPC
		                            : jit_store_copy(cache, file->fd, format, options, directory,
		                                             jit_name_in_run(serial, format, name));
		if (file->error >= 0)
			file->copied = status;
	}
}

void jit_copy_close(struct jit_copy *copy)
{
	closep(&copy->tmp_fd);
	copy->tmp_fd = -1;
	for (enum jit_format format = 0; format < JIT_FORMAT_COUNT; format++) {
		closep(&copy->files[format].fd);
		copy->files[format].fd = -1;
	}
}
