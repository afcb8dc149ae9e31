/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/cache/paths.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "lib/fileid/file.h"
#include "lib/fileid/in-root.h"
#include "lib/fileid/proc.h"
#include "lib/nameless.h"

/* This leaves room for the cache's own directory and for the ID. */
#define MAX_TAME_LENGTH (PATH_MAX / 2)
#define COMPARE_STEP (32 << 10)
#define DELETED " (deleted)"

static bool is_named(const char *component, const char *name)
{
	return strcspn(component, "/") == strlen(name) && strncmp(component, name, strlen(name)) == 0;
}

bool path_is_tame(const char *path)
{
	bool after_id = false;

	if (path[0] != '/' || path[1] == '.' || path[1] == '[' || strlen(path) > MAX_TAME_LENGTH ||
	    is_named(path + 1, "perf.data") || is_named(path + 1, "kallsyms"))
		return false;

	for (const char *slash = path; slash; slash = strchr(slash + 1, '/')) {
		const char *component = slash + 1;
		size_t length = strcspn(component, "/");

		if (length == 0 || length > NAME_MAX || is_named(component, ".") || is_named(component, ".."))
			return false;
		/* The directory /app/ID/elf would take the place of the cached copy of /app. */
		if (after_id && (strncmp(component, "elf", 3) == 0 || strncmp(component, "debug", 5) == 0))
			return false;
		after_id = length >= 4 && strspn(component, "0123456789abcdef") == length;
	}
	return true;
}

int path_length_when_linked(const char *path)
{
	size_t length = strlen(path), suffix = strlen(DELETED);

	return (int)(length > suffix && streq(path + length - suffix, DELETED) ? length - suffix : length);
}

/* An ACL can shut out any user, and the bits of the group hold for its members even if others have more. */
static bool grants_all(const char *path, mode_t bits, struct stat *ret)
{
	return lstat(path, ret) == 0 && (ret->st_mode & bits) == bits &&
	       lgetxattr(path, "system.posix_acl_access", NULL, 0) < 0;
}

bool file_is_public(int fd)
{
	char self[FD_PATH_SIZE], path[PATH_MAX] = {};
	struct stat status, named;

	if (fstat(fd, &status) < 0 || readlink(fd_path(fd, self), path, sizeof(path) - 1) < 0 ||
	    !grants_all(path, S_IRGRP | S_IROTH, &named) || named.st_dev != status.st_dev ||
	    named.st_ino != status.st_ino)
		return false;
	for (char *slash; (slash = strrchr(path, '/')) && slash > path;) {
		*slash = '\0';
		if (!grants_all(path, S_IXGRP | S_IXOTH, &named))
			return false;
	}
	return true;
}

bool file_begins_with(int fd, int start)
{
	char left[COMPARE_STEP], right[COMPARE_STEP];
	struct stat whole, part;

	if (fstat(fd, &whole) < 0 || fstat(start, &part) < 0 || whole.st_size < part.st_size)
		return false;
	if (whole.st_dev == part.st_dev && whole.st_ino == part.st_ino)
		return true;
	for (off_t offset = 0; offset < part.st_size; offset += COMPARE_STEP) {
		ssize_t size = MIN(part.st_size - offset, COMPARE_STEP);

		if (pread(fd, left, (size_t)size, offset) != size ||
		    pread(start, right, (size_t)size, offset) != size ||
		    memcmp(left, right, (size_t)size) != 0)
			return false;
	}
	return true;
}

bool file_contents_equal(int a, int b)
{
	struct stat left, right;

	return fstat(a, &left) == 0 && fstat(b, &right) == 0 && left.st_size == right.st_size &&
	       file_begins_with(a, b);
}

int open_in_root(int root_fd, const char *path)
{
	_cleanup_close_ int path_fd = path_open_in_root(root_fd, path, LINKS_FOLLOWED), parent = -1;
	_cleanup_free_ char *copy = NULL;

	if (path_fd < 0 || proc_is_mounted())
		return path_fd < 0 ? path_fd : file_reopen_regular(path_fd);
	copy = strdup(path);
	parent = copy ? path_open_in_root(root_fd, dirname(copy), LINKS_FOLLOWED) : -ENOMEM;
	return parent < 0 ? parent
	                  : file_open_regular_at(parent, strrchr(path, '/') ? strrchr(path, '/') + 1 : path,
	                                         O_NOFOLLOW);
}

int open_as_mapped(uint32_t pid, uint64_t address, const char *path)
{
	_cleanup_close_ int path_fd = -1, root_fd = -1;
	struct proc_mapping mapping;
	int r;

	r = proc_find_address(pid, address, &mapping);
	if (r < 0)
		return r;
	path_fd = proc_open_mapping(pid, mapping.start, mapping.end);
	if (path_fd >= 0)
		return file_reopen_regular(path_fd);

	/* Without privileges, a deleted file can be had only if it is the program itself. */
	root_fd = proc_open(pid, "root", O_PATH | O_DIRECTORY);
	r = root_fd < 0 ? root_fd : open_in_root(root_fd, path);
	if (r >= 0)
		return r;
	path_fd = proc_open_executable(pid);
	return path_fd < 0 ? path_fd : file_reopen_regular(path_fd);
}
