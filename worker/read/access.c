/* SPDX-License-Identifier: GPL-2.0-only */
#include "worker/read/access.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include "lib/fileid/proc.h"
#include "lib/macro.h"

#define ANYONE UINT32_MAX

struct would_be_reader {
	uint32_t uid;
	uint32_t pid; /* a process of that user's that shows the user's groups, or 0 */
};

bool process_belongs_to(uint32_t pid, uint32_t uid)
{
	struct stat status;
	char path[PROC_PATH_SIZE];

	/* This file is root's once a process has changed its user or run an unreadable program. */
	return pid != 0 && stat(proc_path(pid, "maps", path), &status) == 0 && status.st_uid == uid;
}

static bool process_is_in_group(uint32_t pid, gid_t group)
{
	static const char *const keys[] = {"Gid", "Groups"};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		_cleanup_free_ uint32_t *groups = NULL;

		for (int n = proc_read_numbers(pid, keys[i], &groups); n > 0; n--)
			if (groups[n - 1] == group)
				return true;
	}
	return false;
}

static bool may_have_acl(int fd)
{
	char link[32];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	return getxattr(link, "system.posix_acl_access", NULL, 0) >= 0 ||
	       (errno != ENODATA && errno != EOPNOTSUPP);
}

/* `right` is S_IROTH or S_IXOTH. */
static bool permits(int fd, const struct would_be_reader *reader, mode_t right)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return false;
	if (status.st_uid == reader->uid)
		return true;
	if (!(status.st_mode & right << 3) || may_have_acl(fd))
		return false;
	return (status.st_mode & right) ||
	       (reader->pid != 0 && process_is_in_group(reader->pid, status.st_gid));
}

static bool reaches_below(const char *root, const char *path, const struct stat *file,
                          const struct would_be_reader *reader)
{
	_cleanup_close_ int fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	char names[PATH_SIZE], *rest = NULL;
	struct stat status;

	snprintf(names, sizeof(names), "%s", path);
	for (const char *name = strtok_r(names, "/", &rest); name && fd >= 0;
	     name = strtok_r(NULL, "/", &rest)) {
		_cleanup_close_ int parent = TAKE_FD(fd);

		if (permits(parent, reader, S_IXOTH))
			fd = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	}
	return fd >= 0 && fstat(fd, &status) == 0 && status.st_dev == file->st_dev &&
	       status.st_ino == file->st_ino;
}

/* Could the reader open the file by its path on the host? In a container, "/" is not the host's. */
static bool reaches(const char *path, const struct stat *file, const struct would_be_reader *reader)
{
	return reaches_below(access("/proc/1/root", F_OK) == 0 ? "/proc/1/root" : "/", path, file, reader);
}

static bool maps_file(const struct sighting_note *note)
{
	struct proc_mapping mapping;

	return proc_find_address(note->pid, note->start, &mapping) >= 0 &&
	       (file_id_same_inode(&mapping.file, &note->key.version.id) ||
	        file_id_same_inode(&mapping.file, &note->key.version.backing));
}

static bool could_read(int fd, const struct stat *file, const char *path, const struct sighting_note *note,
                       enum file_tie tie)
{
	struct would_be_reader reader = {.uid = note->key.uid};
	char root[PROC_PATH_SIZE];

	if (process_belongs_to(note->pid, reader.uid))
		reader.pid = note->pid;
	if (!permits(fd, &reader, S_IROTH))
		return false;
	/* The user's own process needs no path on the host, so these cover deleted files and containers. */
	if (tie == TIE_WRITTEN && file->st_uid == reader.uid)
		return true;
	if (reader.pid != 0 &&
	    (tie == TIE_MAPPED ? maps_file(note)
	                       : reaches_below(proc_path(reader.pid, "root", root), path, file, &reader)))
		return true;
	return reaches(path, file, &reader);
}

struct file_access access_judge(int fd, const char *path, const struct sighting_note *note, enum file_tie tie)
{
	const struct would_be_reader anyone = {.uid = ANYONE};
	struct file_access access = {};
	struct statfs filesystem;
	struct stat file;

	if (fstat(fd, &file) < 0 || fstatfs(fd, &filesystem) < 0)
		return access;
	/* A FUSE server can claim any owner, and a file that others may write is not its owner's alone. */
	access.has_owner = filesystem.f_type != FUSE_SUPER_MAGIC && !(file.st_mode & S_IWOTH) &&
	                   !(file.st_mode & S_IWGRP && file.st_uid == 0 && file.st_gid != 0);
	access.owner = file.st_uid;
	access.public = tie != TIE_WRITTEN && access.has_owner && file.st_uid == 0 &&
	                permits(fd, &anyone, S_IROTH) && reaches(path, &file, &anyone);
	access.readable = note->key.uid == 0 || access.public || could_read(fd, &file, path, note, tie);
	return access;
}
