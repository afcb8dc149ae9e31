/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/capture/look.h"

#include <fcntl.h>

#include "lib/clock.h"
#include "lib/fileid/filesystem.h"
#include "lib/fileid/rule.h"
#include "profile/cache/paths.h"

/* How soon after a mapping we must look, to take the file as it is then for what the process runs. */
#define PROMPT_NS (5 * NS_PER_SECOND)
/* Our time of the record may be too early by about this much. */
#define CLOCK_ERROR_NS (2 * NS_PER_MS)

enum look_match look_again(const struct look *earlier, const struct live_record *record)
{
	const struct stat *before = &earlier->status;
	bool provable = earlier->proven && earlier->steady;
	char root[PROC_PATH_SIZE], path[PATH_MAX];
	struct stat now;

	if (!earlier->settled || record->synthesized || record->mapped_ns < earlier->mapped_ns ||
	    (!provable && !earlier->elfid.within_reach))
		return LOOK_UNKNOWN;
	if (format_path(path, "%s%s", proc_path(record->pid, "root", root), record->path) < 0 ||
	    (stat(path, &now) < 0 && stat(record->path, &now) < 0))
		return LOOK_UNKNOWN;
	if (now.st_dev != before->st_dev || now.st_ino != before->st_ino || now.st_size != before->st_size ||
	    timespec_ns(&now.st_ctim) != timespec_ns(&before->st_ctim))
		return LOOK_UNKNOWN;
	return provable ? LOOK_PROVEN : LOOK_LIKELY;
}

/*
 * The rule refuses a file whose ctime is about that of the record, or later. That is each library that is
 * unpacked, loaded and unlinked at once. But a process that still maps the file runs what is in it now, and
 * since we come at once and nothing was written after the record, it has run nothing else.
 */
static bool is_just_written(const struct live_record *record, const struct file_state *state)
{
	return MIN(state->mtime_ns, state->ctime_ns) <= record->mapped_ns + CLOCK_ERROR_NS &&
	       now_ns(CLOCK_REALTIME) - record->mapped_ns < PROMPT_NS;
}

static enum reason open_proven(const struct live_record *record, struct open_file *file)
{
	_cleanup_(live_process_done) struct live_process process = {};
	enum reason reason = live_open(&process, record, file);

	if ((reason == REASON_CHANGED || reason == REASON_LINKED) && is_just_written(record, &file->state))
		return REASON_NONE;
	if (reason != REASON_FILE_GONE)
		return reason;
	open_file_close(file);
	return open_file_by_name(record->path, &record->file, record->mapped_ns - file_clock_lag(), file);
}

/* An unlink at this very moment moves the ctime. */
static int read_file(int fd, struct look *look)
{
	int r = file_read_id(fd, &look->state, &look->elfid);
	struct file_state now;

	if (r == -ESTALE && file_identify(fd, &now) >= 0 && now.links != look->state.links &&
	    now.size == look->state.size && now.mtime_ns == look->state.mtime_ns) {
		look->state = now;
		r = file_read_id(fd, &look->state, &look->elfid);
	}
	if (r >= 0 && fstat(fd, &look->status) < 0)
		return -errno;
	look->status.st_ctim = (struct timespec){.tv_sec = look->state.ctime_ns / NS_PER_SECOND,
	                                         .tv_nsec = look->state.ctime_ns % NS_PER_SECOND};
	return r;
}

/* What a container writes itself is younger than its root. */
static bool came_with_image(uint32_t pid, const struct file_state *state)
{
	const unsigned wanted = STATX_BTIME | STATX_MNT_ID;
	char path[PROC_PATH_SIZE];
	struct statx root;

	return state->filesystem_magic == OVERLAYFS_SUPER_MAGIC &&
	       statx(AT_FDCWD, proc_path(pid, "root", path), AT_STATX_DONT_SYNC, wanted, &root) == 0 &&
	       (root.stx_mask & wanted) == wanted && root.stx_mnt_id == state->mount_id &&
	       state->ctime_ns < statx_ns(root.stx_btime);
}

int open_mapped_or_named(uint32_t pid, uint64_t address, const char *path)
{
	int fd = open_as_mapped(pid, address, path);

	return fd >= 0 ? fd : file_open_regular(path);
}

int look_at_mapping(const struct live_record *record, struct look *ret)
{
	_cleanup_file_ struct open_file file = {.fd = -1};
	struct look look = {.found = true, .mapped_ns = record->mapped_ns};
	int64_t began_ns = now_ns(CLOCK_REALTIME);

	*ret = (struct look){};
	if (open_proven(record, &file) == REASON_NONE) {
		look.state = file.state;
		look.proven = read_file(file.fd, &look) >= 0;
	}
	/* The cache goes by ID, so a file that has one is worth a copy even without proof. */
	if (!look.proven) {
		open_file_close(&file);
		file.fd = open_mapped_or_named(record->pid, record->address, record->path);
		if (file.fd < 0 || file_identify(file.fd, &look.state) < 0 || read_file(file.fd, &look) < 0 ||
		    look.elfid.status != ELFID_FOUND)
			return -ENOENT;
	}

	look.settled = !ctime_is_unsettled(look.state.ctime_ns, file_clock_lag(), began_ns);
	look.steady = look.settled && look.state.has_generation && record->file.generation != 0 &&
	              filesystem_kind(look.state.filesystem_magic) != FILESYSTEM_SUBVOLUMES;
	look.in_image = came_with_image(record->pid, &look.state);
	*ret = look;
	return TAKE_FD(file.fd);
}
