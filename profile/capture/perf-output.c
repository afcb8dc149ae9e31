/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/capture/perf-output.h"

#include <fcntl.h>
#include <sys/sysmacros.h>

#include "lib/clock.h"
#include "lib/fileid/proc.h"
#include "profile/cache/paths.h"
#include "profile/cache/walk.h"

static bool status_of_head(const char *path, struct stat *ret)
{
	char head[PATH_MAX];

	return (format_path(head, "%s/data", path) == 0 && stat(head, ret) == 0) || stat(path, ret) == 0;
}

struct perf_output perf_output_make(const char *path)
{
	struct perf_output output = {.path = path};

	(void)status_of_head(path, &output.before);
	return output;
}

bool perf_output_is_new(const struct perf_output *output)
{
	struct stat status;

	return status_of_head(output->path, &status) && status.st_size > 0 &&
	       (status.st_ino != output->before.st_ino ||
	        timespec_ns(&status.st_ctim) != timespec_ns(&output->before.st_ctim));
}

uint64_t perfdata_any_event(const struct perfdata *perfdata)
{
	return perfdata->events.n_ids > 0 ? perfdata->events.ids[0].id : 0;
}

static bool open_quietly(const char *path, struct recording *recording)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	recording->quiet = true;
	return fd >= 0 && recording_adopt(recording, fd, path) >= 0;
}

bool file_has_event(const char *path, uint64_t event)
{
	_cleanup_(recording_close) struct recording recording = RECORDING_INIT;

	return open_quietly(path, &recording) && events_have_id(&recording.perfdata->events, event);
}

static bool has_open(pid_t pid, int fd)
{
	char path[PROC_PATH_SIZE];
	_cleanup_(closedirp) DIR *list = list_directory(AT_FDCWD, proc_path((uint32_t)pid, "fd", path));
	struct stat file;
	struct statx other;

	if (fstat(fd, &file) < 0)
		return false;
	for (const char *name; (name = next_in_directory(list));)
		if (statx(dirfd(list), name, AT_STATX_DONT_SYNC, STATX_INO, &other) == 0 &&
		    other.stx_ino == file.st_ino &&
		    makedev(other.stx_dev_major, other.stx_dev_minor) == file.st_dev)
			return true;
	return false;
}

static uint64_t read_event(const char *path, pid_t writer)
{
	_cleanup_(recording_close) struct recording recording = RECORDING_INIT;

	if (!open_quietly(path, &recording) ||
	    (writer != 0 && !has_open(writer, recording.perfdata->parts->fd)))
		return 0;
	return perfdata_any_event(recording.perfdata);
}

uint64_t perf_output_find_event(const struct perf_output *output, pid_t perf)
{
	char moved[PATH_MAX];

	if (!perf_output_is_new(output))
		return 0;
	if (perf == 0 || format_path(moved, "%s" MOVED_OUTPUT_SUFFIX, output->path) < 0)
		return read_event(output->path, perf);
	return read_event(output->path, perf) ?: read_event(moved, perf);
}
