/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The path is walked one name at a time, and each link is read through the descriptor whose owner was
 * checked. The kernel's fs.protected_symlinks would guard only sticky directories.
 */
#include "lib/location.h"

#include <assert.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#define MAX_LINKS 40

bool status_is_of(const struct stat *status, int fd)
{
	struct stat other;

	return fstat(fd, &other) == 0 && other.st_dev == status->st_dev && other.st_ino == status->st_ino;
}

static int enter(struct location *location, int directory)
{
	if (directory < 0)
		return -errno;
	closep(&location->directory);
	location->directory = directory;
	return 0;
}

/* Moves the first name of `path` to the location. Returns what is left, or NULL if the name is too long. */
static const char *take_name(struct location *location, const char *path)
{
	size_t length;

	path += strspn(path, "/");
	length = strcspn(path, "/");
	if (length > NAME_MAX)
		return NULL;
	snprintf(location->name, sizeof(location->name), "%.*s", (int)MAX(length, 1), length ? path : ".");
	return path + length + strspn(path + length, "/");
}

static bool is_in_proc(int fd)
{
	struct statfs filesystem;

	return fstatfs(fd, &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC;
}

/* The text of a link in /proc may name another file than the link leads to, as in another mount namespace. */
static bool names_regular_file(const char *text, const struct stat *target)
{
	struct stat named;

	return S_ISREG(target->st_mode) && stat(text, &named) == 0 && named.st_dev == target->st_dev &&
	       named.st_ino == target->st_ino;
}

static int walk(struct location *location, const char *path, bool follow_last, int links_left);

static int follow_link(struct location *location, int link, const char *rest, bool follow_last,
                       int links_left)
{
	_cleanup_free_ char *text = calloc(PATH_MAX + 1 + strlen(rest) + 1, 1);
	ssize_t length;

	if (!text)
		return -ENOMEM;
	length = readlinkat(link, "", text, PATH_MAX);
	if (length < 0)
		return -errno;
	if (links_left == 0)
		return -ELOOP;

	if (!is_in_proc(link)) {
		if (geteuid() == 0 && location->status.st_uid != 0)
			return -ENOLINK;
	} else if (rest[0]) {
		int r = enter(location, openat(location->directory, location->name, O_PATH | O_CLOEXEC));

		return r < 0 ? r : walk(location, rest, follow_last, links_left - 1);
	} else {
		if (fstatat(location->directory, location->name, &location->status, 0) < 0)
			return -errno;
		location->proc_link = !names_regular_file(text, &location->status);
		if (location->proc_link)
			return 0;
	}
	if (rest[0])
		sprintf(text + length, "/%s", rest);
	return walk(location, text, follow_last, links_left - 1);
}

static int walk(struct location *location, const char *path, bool follow_last, int links_left)
{
	int r = 0;

	if (path[0] == '/' || location->directory < 0)
		r = enter(location, open(path[0] == '/' ? "/" : ".", O_PATH | O_CLOEXEC));
	while (r >= 0) {
		_cleanup_close_ int fd = -1;

		path = take_name(location, path);
		if (!path)
			return -ENAMETOOLONG;
		location->status = (struct stat){};
		/* Only with O_DIRECTORY does O_PATH set off an automount. */
		fd = openat(location->directory, location->name,
		            O_PATH | O_NOFOLLOW | O_CLOEXEC | O_DIRECTORY);
		if (fd < 0 && errno == ENOTDIR)
			fd = openat(location->directory, location->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		if (fd < 0 || fstat(fd, &location->status) < 0)
			return errno == ENOENT && !path[0] ? 0 : -errno;
		if (S_ISLNK(location->status.st_mode) && (path[0] || follow_last))
			return follow_link(location, fd, path, follow_last, links_left);
		if (!path[0])
			break;
		r = enter(location, TAKE_FD(fd));
	}
	return r;
}

int location_find(struct location *location, const char *path, bool follow_last)
{
	assert(location->directory < 0);
	return path[0] ? walk(location, path, follow_last, MAX_LINKS) : -ENOENT;
}
