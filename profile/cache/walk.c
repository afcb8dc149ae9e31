/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/cache/walk.h"

#include <fcntl.h>
#include <limits.h>
#include <sodium.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

#define MAX_LINKS 16

/*
 * Root creates as the owner of the directory, who can then go on using it. Unlike a chown() afterwards, that
 * cannot be turned on another file. The IDs for file access belong to the thread.
 */
static bool become_owner(int directory)
{
	struct stat status;

	if (geteuid() != 0 || fstat(directory, &status) < 0 || status.st_uid == 0)
		return false;
	setfsgid(status.st_gid);
	setfsuid(status.st_uid);
	return true;
}

/* Makes a symbolic link, or without a `target` a directory. */
static int create_as_owner(int directory, const char *name, const char *target)
{
	bool changed = become_owner(directory);
	int r = (target ? symlinkat(target, directory, name) : mkdirat(directory, name, 0755)) < 0 ? -errno
	                                                                                           : 0;

	if (changed) {
		setfsuid(geteuid());
		setfsgid(getegid());
	}
	return r;
}

static int walk(int from, const char *path, bool create, unsigned *links);

/* NOLINTNEXTLINE(misc-no-recursion): MAX_LINKS bounds it */
static int follow(int directory, int link, uid_t owner, unsigned *links)
{
	_cleanup_close_ int fd = -1;
	char target[PATH_MAX] = {};
	struct stat status;

	if (++*links > MAX_LINKS)
		return -ELOOP;
	if (readlinkat(link, "", target, sizeof(target) - 1) < 0)
		return -errno;
	fd = walk(directory, target, false, links);
	if (fd < 0 || owner == 0 || owner == geteuid())
		return TAKE_FD(fd);
	return fstat(fd, &status) == 0 && status.st_uid == owner ? TAKE_FD(fd) : -EPERM;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int step(int directory, const char *name, bool create, unsigned *links)
{
	_cleanup_close_ int fd = openat(directory, name, O_PATH | O_NOFOLLOW | O_DIRECTORY | O_CLOEXEC);
	struct stat status;

	if (fd >= 0)
		return TAKE_FD(fd);
	if (errno == ENOENT && create) {
		int r = create_as_owner(directory, name, NULL);

		if (r < 0 && r != -EEXIST)
			return r;
	}
	fd = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &status) < 0)
		return -errno;
	if (S_ISLNK(status.st_mode))
		return follow(directory, fd, status.st_uid, links);
	return S_ISDIR(status.st_mode) ? TAKE_FD(fd) : -ENOTDIR;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int walk(int from, const char *path, bool create, unsigned *links)
{
	_cleanup_close_ int fd = openat(from, path[0] == '/' ? "/" : ".", O_PATH | O_CLOEXEC);

	if (fd < 0)
		return -errno;
	while (fd >= 0 && *(path += strspn(path, "/"))) {
		_cleanup_close_ int parent = TAKE_FD(fd);
		size_t length = strcspn(path, "/");
		char name[NAME_MAX + 1] = {};

		if (length > NAME_MAX)
			return -ENAMETOOLONG;
		memcpy(name, path, length);
		path += length;
		fd = step(parent, name, create, links);
	}
	return TAKE_FD(fd);
}

int walk_to_directory(int from, const char *path, bool create)
{
	unsigned links = 0;

	return walk(from, path, create, &links);
}

const char *temporary_name(char name[static TEMPORARY_NAME_SIZE])
{
	snprintf(name, TEMPORARY_NAME_SIZE, ".new-%08x%08x", randombytes_random(), randombytes_random());
	return name;
}

int rename_temporary(int directory, const char *temporary, const char *name)
{
	int r = renameat(directory, temporary, directory, name) < 0 ? -errno : 0;

	/* If both are links to one file, the rename succeeds and does nothing. */
	(void)unlinkat(directory, temporary, 0);
	return r;
}

int walk_set_link(int directory, const char *name, const char *target)
{
	char temporary[TEMPORARY_NAME_SIZE];
	int r = create_as_owner(directory, temporary_name(temporary), target);

	return r < 0 ? r : rename_temporary(directory, temporary, name);
}

DIR *list_directory(int parent, const char *name)
{
	_cleanup_close_ int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	DIR *list = fd < 0 ? NULL : fdopendir(fd);

	if (list)
		TAKE_FD(fd);
	return list;
}

const char *next_in_directory(DIR *list)
{
	const struct dirent *entry;

	while ((entry = list ? readdir(list) : NULL) &&
	       (streq(entry->d_name, ".") || streq(entry->d_name, "..")))
		;
	return entry ? entry->d_name : NULL;
}

void walk_remove_directory(int parent, const char *name)
{
	_cleanup_(closedirp) DIR *list = list_directory(parent, name);

	for (const char *member; (member = next_in_directory(list));)
		(void)unlinkat(dirfd(list), member, 0);
	(void)unlinkat(parent, name, AT_REMOVEDIR);
}
