/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/fileid/in-root.h"

#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "lib/macro.h"

#define MAX_LINKS 40

struct path_walk {
	int root_fd;
	int fd;             /* where it has got to, or -1 for the root */
	unsigned int depth; /* below the root */
	unsigned int links_left;
};

static void move_to(struct path_walk *walk, int fd, unsigned int depth)
{
	closep(&walk->fd);
	walk->fd = fd;
	walk->depth = depth;
}

static int walk_path(struct path_walk *walk, const char *path);

/* NOLINTNEXTLINE(misc-no-recursion): MAX_LINKS bounds it */
static int follow_link(struct path_walk *walk, int link_fd)
{
	_cleanup_free_ char *target = NULL;

	if (walk->links_left-- == 0)
		return -ELOOP;
	target = calloc(1, PATH_MAX + 1);
	if (!target)
		return -ENOMEM;
	return readlinkat(link_fd, "", target, PATH_MAX) < 0 ? -errno : walk_path(walk, target);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int walk_path(struct path_walk *walk, const char *path)
{
	_cleanup_free_ char *names = strdup(path);
	char *rest = NULL;

	if (!names)
		return -ENOMEM;
	if (path[0] == '/')
		move_to(walk, -1, 0);
	for (const char *name = strtok_r(names, "/", &rest); name; name = strtok_r(NULL, "/", &rest)) {
		const bool up = streq(name, "..");
		_cleanup_close_ int fd = -1;
		struct stat status;
		int r = 0;

		if (streq(name, ".") || (up && walk->depth == 0))
			continue;
		fd = openat(walk->fd < 0 ? walk->root_fd : walk->fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		if (fd < 0 || fstat(fd, &status) < 0)
			return -errno;
		if (S_ISLNK(status.st_mode))
			r = follow_link(walk, fd);
		else
			move_to(walk, TAKE_FD(fd), up ? walk->depth - 1 : walk->depth + 1);
		if (r < 0)
			return r;
	}
	return 0;
}

int path_open_in_root(int root_fd, const char *path, enum path_links links)
{
	struct path_walk walk = {
		.root_fd = root_fd, .fd = -1, .links_left = links == LINKS_FOLLOWED ? MAX_LINKS : 0};
	int r = walk_path(&walk, path);

	if (r < 0) {
		closep(&walk.fd);
		return r;
	}
	if (walk.fd < 0)
		walk.fd = fcntl(root_fd, F_DUPFD_CLOEXEC, 3);
	return walk.fd < 0 ? -errno : walk.fd;
}
