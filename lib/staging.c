/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/staging.h"

#include <assert.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <linux/limits.h>
#include <signal.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "lib/nameless.h"

#define ACCESS_ACL "system.posix_acl_access"

static int choose_name(struct staging *staging)
{
	uint64_t number;

	if (getrandom(&number, sizeof(number), 0) < 0)
		return -errno;
	snprintf(staging->temporary, sizeof(staging->temporary), ".buildidctl-%016" PRIx64, number);
	return 0;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *position)
{
	(void)remove(path);
	return 0;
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
	if (fchdir(staging->directory) < 0)
		_exit(1);
	closefrom(STDOUT_FILENO);
	while (read(STDIN_FILENO, &byte, 1) < 0 && errno == EINTR)
		;
	(void)nftw(staging->temporary, remove_one, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	_exit(0);
}

int staging_open_at(struct staging *staging, int directory, const char *target, bool is_directory)
{
	int r;

	assert(staging->fd < 0 && !strchr(target, '/'));
	staging->directory = directory;
	if (snprintf(staging->target, sizeof(staging->target), "%s", target) > NAME_MAX)
		return -ENAMETOOLONG;
	if (!is_directory) {
		staging->fd = nameless_open(directory);
		if (staging->fd != -EOPNOTSUPP)
			return MIN(staging->fd, 0);
	}

	r = choose_name(staging);
	if (r >= 0)
		r = start_janitor(staging);
	if (r < 0)
		return r;
	if (is_directory && mkdirat(directory, staging->temporary, 0700) < 0)
		return -errno;
	staging->fd = openat(
		directory, staging->temporary,
		O_CLOEXEC | O_NOFOLLOW | (is_directory ? O_DIRECTORY : O_RDWR | O_CREAT | O_EXCL), 0600);
	return staging->fd < 0 ? -errno : 0;
}

int staging_open(struct staging *staging, const char *target, bool is_directory)
{
	_cleanup_location_ struct location location = LOCATION_INIT;
	int r = location_find(&location, target, false);

	if (r < 0)
		return r;
	staging->owns_directory = true;
	return staging_open_at(staging, TAKE_FD(location.directory), location.name, is_directory);
}

static bool name_is_file(int directory, const char *name, int fd)
{
	struct stat status;

	return fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && status_is_of(&status, fd);
}

/* An exchange destroys nothing, so a file that comes between the look and the rename can be put back. */
static int rename_over(struct staging *staging, int original)
{
	const char *ours = staging->temporary, *target = staging->target;
	int at = staging->directory;

	if (original < 0)
		return renameat(at, ours, at, target) < 0 ? -errno : 0;
	if (!name_is_file(at, target, original))
		return -ESTALE;
	if (renameat2(at, ours, at, target, RENAME_EXCHANGE) < 0) {
		if (errno != EINVAL)
			return errno == ENOENT ? -ESTALE : -errno;
		return renameat(at, ours, at, target) < 0 ? -errno : 0;
	}
	if (name_is_file(at, ours, original))
		return unlinkat(at, ours, 0) < 0 ? -errno : 0;
	if (renameat2(at, ours, at, target, RENAME_EXCHANGE) < 0)
		staging->temporary[0] = '\0'; /* it is somebody else's, and must stay */
	return -ESTALE;
}

/* linkat() does not replace, so the file needs a name of its own for a moment. */
static int link_and_rename(struct staging *staging, int original)
{
	int r;

	if (!staging->temporary[0]) {
		r = choose_name(staging) ?: fd_link(staging->fd, staging->directory, staging->temporary);
		if (r < 0)
			return r;
	}
	/* Network file systems report a failed write only here. */
	if (close(TAKE_FD(staging->fd)) < 0)
		return -errno;
	r = rename_over(staging, original);
	if (r < 0)
		return r;
	staging->temporary[0] = '\0';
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

	if (r >= 0 && durable && (parent = openat(staging->directory, ".", O_DIRECTORY | O_CLOEXEC)) >= 0)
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
	if (staging->temporary[0])
		(void)unlinkat(staging->directory, staging->temporary, 0);
	if (staging->owns_directory)
		closep(&staging->directory);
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
