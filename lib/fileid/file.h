/* SPDX-License-Identifier: GPL-2.0-only */
/* Which file this is, in the terms of an MMAP2 record. Every function returns its error silently. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "include/file-state.h"
#include "lib/fileid/elfid.h"

/* Returns a descriptor for reading. Anything but a regular file gives -EBADFD and is never opened. */
int file_open_regular(const char *path);
int file_open_regular_at(int directory, const char *path, int flags);

/* The same for a descriptor that was opened with O_PATH. It needs /proc. */
int file_reopen_regular(int path_fd);

/* The other way: returns an O_PATH descriptor. */
int file_reopen_as_path(int fd);

int file_identify(int fd, struct file_state *ret);

/* elfid_read(), but -ESTALE if the file has changed since file_identify() gave `state`. */
int file_read_id(int fd, const struct file_state *state, struct elfid *ret);

/* Files get their times from a clock that lags: by whole ticks, and by the tick since it was last set. */
int64_t file_clock_lag(void);

/* The reason for a file or a process that could not be opened. */
enum reason reason_from_errno(int error);

/* An open file, and what it was like when it was opened. */
struct open_file {
	int fd;
	struct file_state state;
};

/* These return REASON_NONE, or why they failed. `file` must be closed either way. */
enum reason open_file_at(struct open_file *file, const char *path);
/* `path_fd` was opened with O_PATH and stays open, or is a negative errno. */
enum reason open_file_from(struct open_file *file, int path_fd);
/* With REASON_ID_TOO_LONG, `ret` has the start of the ID. perf's cache goes by that, but no record may. */
enum reason open_file_read_id(const struct open_file *file, struct build_id *ret);

static inline void open_file_close(struct open_file *file)
{
	closep(&file->fd);
	file->fd = -1;
}
#define _cleanup_file_ _cleanup_(open_file_close)
