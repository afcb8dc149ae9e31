/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/staging.h"

#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <libgen.h>
#include <linux/limits.h>
#include <signal.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#define COPY_STEP (4 << 20)
#define ACCESS_ACL "system.posix_acl_access"

static int open_parent(const char *path, int flags)
{
	_cleanup_free_ char *copy = strdup(path);
	int fd = copy ? open(dirname(copy), flags | O_CLOEXEC, 0600) : -1;

	return fd < 0 ? -errno : fd;
}

static int choose_name(struct staging *staging)
{
	_cleanup_free_ char *copy = strdup(staging->target);
	uint64_t number;
	char *name;

	if (!copy || getrandom(&number, sizeof(number), 0) < 0 ||
	    asprintf(&name, "%s/.buildidctl-%016" PRIx64, dirname(copy), number) < 0)
		return -ENOMEM;
	staging->temporary = name;
	return 0;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *position)
{
	(void)remove(path);
	return 0;
}

static void remove_temporary(const struct staging *staging)
{
	(void)nftw(staging->temporary, remove_one, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

/* What has a name would outlive a kill. A process of its own removes it, however we end. */
static int start_janitor(struct staging *staging)
{
	int ends[2];
	char byte;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -errno;
	staging->janitor_fd = ends[1];
	staging->janitor = fork();
	if (staging->janitor != 0) {
		closep(&ends[0]);
		return staging->janitor < 0 ? -errno : 0;
	}

	setsid();
	dup2(ends[0], STDIN_FILENO);
	closefrom(STDOUT_FILENO);
	while (read(STDIN_FILENO, &byte, 1) < 0 && errno == EINTR)
		;
	remove_temporary(staging);
	_exit(0);
}

char *staging_follow_links(const char *path)
{
	_cleanup_free_ char *resolved = realpath(path, NULL);
	struct stat named, found;

	/* realpath() takes /proc/PID/root for our own root, where another file may have that name. */
	if (!resolved || stat(path, &named) < 0 || stat(resolved, &found) < 0 ||
	    named.st_dev != found.st_dev || named.st_ino != found.st_ino)
		return NULL;
	return TAKE_PTR(resolved);
}

int staging_open(struct staging *staging, const char *target, bool directory)
{
	int r;

	staging->target = strdup(target);
	if (!staging->target)
		return -ENOMEM;
	if (!directory) {
		staging->fd = open_parent(target, O_TMPFILE | O_WRONLY);
		if (staging->fd != -EOPNOTSUPP && staging->fd != -EISDIR)
			return MIN(staging->fd, 0);
	}

	r = choose_name(staging);
	if (r >= 0)
		r = start_janitor(staging);
	if (r < 0)
		return r;
	if (directory && mkdir(staging->temporary, 0700) < 0)
		return -errno;
	staging->fd = open(staging->temporary,
	                   O_CLOEXEC | (directory ? O_DIRECTORY : O_WRONLY | O_CREAT | O_EXCL), 0600);
	return staging->fd < 0 ? -errno : 0;
}

static bool path_is_file(const char *path, int fd)
{
	struct stat a, b;

	return lstat(path, &a) == 0 && fstat(fd, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/* An exchange destroys nothing, so a file that comes between the look and the rename can be put back. */
static int rename_over(struct staging *staging, int original)
{
	const char *ours = staging->temporary, *target = staging->target;

	if (original < 0)
		return rename(ours, target) < 0 ? -errno : 0;
	if (!path_is_file(target, original))
		return -ESTALE;
	if (renameat2(AT_FDCWD, ours, AT_FDCWD, target, RENAME_EXCHANGE) < 0) {
		if (errno != EINVAL)
			return errno == ENOENT ? -ESTALE : -errno;
		return rename(ours, target) < 0 ? -errno : 0;
	}
	if (path_is_file(ours, original))
		return unlink(ours) < 0 ? -errno : 0;
	if (renameat2(AT_FDCWD, ours, AT_FDCWD, target, RENAME_EXCHANGE) < 0)
		free(TAKE_PTR(staging->temporary)); /* it is somebody else's, and must stay */
	return -ESTALE;
}

/* linkat() does not replace, so the file needs a name of its own for a moment. */
static int link_and_rename(struct staging *staging, int original)
{
	int r;

	if (!staging->temporary) {
		char link[32];

		r = choose_name(staging);
		if (r < 0)
			return r;
		snprintf(link, sizeof(link), "/proc/self/fd/%d", staging->fd);
		if (linkat(AT_FDCWD, link, AT_FDCWD, staging->temporary, AT_SYMLINK_FOLLOW) < 0)
			return -errno;
	}
	/* Network file systems report a failed write only here. */
	if (close(TAKE_FD(staging->fd)) < 0)
		return -errno;
	r = rename_over(staging, original);
	if (r < 0)
		return r;
	free(TAKE_PTR(staging->temporary));
	return 0;
}

static int commit(struct staging *staging, bool durable, int original)
{
	_cleanup_close_ int parent = -1;
	sigset_t all, before;
	int r;

	if (durable && fsync(staging->fd) < 0)
		return -errno;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	r = link_and_rename(staging, original);
	sigprocmask(SIG_SETMASK, &before, NULL);

	if (r >= 0 && durable && (parent = open_parent(staging->target, O_DIRECTORY)) >= 0)
		(void)fsync(parent);
	return r;
}

int staging_commit(struct staging *staging, bool durable)
{
	return commit(staging, durable, -1);
}

int staging_replace(struct staging *staging, int original)
{
	return commit(staging, true, original);
}

void staging_close(struct staging *staging)
{
	closep(&staging->fd);
	closep(&staging->janitor_fd);
	if (staging->janitor > 0)
		waitpid(staging->janitor, NULL, 0);
	if (staging->temporary)
		remove_temporary(staging);
	free(staging->temporary);
	free(staging->target);
}

int copy_content(int from, int to)
{
	off_t offset = 0;
	ssize_t n;

	while ((n = sendfile(to, from, &offset, COPY_STEP)) > 0)
		;
	return n < 0 ? -errno : 0;
}

static int copy_attribute(int from, int to, const char *name)
{
	_cleanup_free_ void *value = malloc(XATTR_SIZE_MAX);
	ssize_t size;

	if (!value)
		return -ENOMEM;
	size = fgetxattr(from, name, value, XATTR_SIZE_MAX);
	if (size < 0 || fsetxattr(to, name, value, (size_t)size, 0) < 0)
		return -errno;
	return 0;
}

int copy_permissions(int from, int to, bool owner_too)
{
	bool has_acl = fgetxattr(from, ACCESS_ACL, NULL, 0) > 0, same_group;
	struct stat status;

	if (fstat(from, &status) < 0)
		return -errno;
	same_group = (owner_too && fchown(to, status.st_uid, status.st_gid) == 0) ||
	             fchown(to, (uid_t)-1, status.st_gid) == 0;

	/* The directory's default ACL may have given the new file one that the old file lacks. */
	if (fgetxattr(to, ACCESS_ACL, NULL, 0) > 0 && fremovexattr(to, ACCESS_ACL) < 0)
		return -errno;
	/* Under an ACL the group's bits are its mask, and anybody may be named in it to be kept out. */
	if (has_acl && !(same_group && copy_attribute(from, to, ACCESS_ACL) == 0))
		status.st_mode &= S_IRWXU;
	else if (!same_group)
		status.st_mode &= ~(mode_t)S_IRWXG | (status.st_mode & S_IRWXO) << 3;
	/* EPERM: the file system has no permissions. */
	return fchmod(to, status.st_mode & 0777) < 0 && errno != EPERM ? -errno : 0;
}

int copy_attributes(int from, int to)
{
	_cleanup_free_ char *names = malloc(XATTR_LIST_MAX);
	ssize_t size;

	if (!names)
		return -ENOMEM;
	size = flistxattr(from, names, XATTR_LIST_MAX);
	if (size < 0)
		return errno == EOPNOTSUPP ? 0 : -errno;

	for (const char *name = names; name < names + size; name += strlen(name) + 1) {
		int r;

		/* The last two vouch for the old content. */
		if (streq(name, ACCESS_ACL) || streq(name, "security.ima") || streq(name, "security.evm"))
			continue;
		r = copy_attribute(from, to, name);
		if (r < 0 && r != -EPERM && r != -EACCES && r != -EOPNOTSUPP && r != -ENODATA)
			return r;
	}
	return 0;
}
