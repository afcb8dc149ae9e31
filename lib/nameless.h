/* SPDX-License-Identifier: GPL-2.0-only */
/* Temporary files, and files that are known only by a descriptor. A root may have no /proc and no /tmp. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>

#include "lib/macro.h"

#define FD_PATH_SIZE 32

static inline const char *fd_path(int fd, char path[static FD_PATH_SIZE])
{
	snprintf(path, FD_PATH_SIZE, "/proc/self/fd/%d", fd);
	return path;
}

static inline bool proc_is_mounted(void)
{
	return access("/proc/self/fd", F_OK) == 0;
}

/* Returns a file that fd_link() can name later, -EOPNOTSUPP where there are none, or another negative errno.
 */
static inline int nameless_open(int directory)
{
	int fd = openat(directory, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	if (fd < 0)
		return errno == EISDIR ? -EOPNOTSUPP : -errno;
	if (proc_is_mounted())
		return fd;
	close(fd);
	return -EOPNOTSUPP;
}

/* Gives the open file a name, or another one. Returns 0 or a negative errno. */
static inline int fd_link(int fd, int directory, const char *name)
{
	char path[FD_PATH_SIZE];

	return linkat(AT_FDCWD, fd_path(fd, path), directory, name, AT_SYMLINK_FOLLOW) < 0 ? -errno : 0;
}

static inline const char *temporary_directory(void)
{
	const char *chosen = getenv("TMPDIR");

	if (chosen && chosen[0])
		return chosen;
	return access("/var/tmp", W_OK) == 0 ? "/var/tmp" : access("/tmp", W_OK) == 0 ? "/tmp" : ".";
}
