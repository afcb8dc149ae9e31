/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/listen.h"

#include <libgen.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "lib/log.h"
#include "lib/varlink/address.h"

/* Only a socket that nobody listens on is ours to remove. */
static bool is_stale(const struct sockaddr_un *address)
{
	_cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct stat status;

	return fd >= 0 && lstat(address->sun_path, &status) == 0 && S_ISSOCK(status.st_mode) &&
	       connect(fd, (const struct sockaddr *)address, sizeof(*address)) < 0 && errno == ECONNREFUSED;
}

static int bind_for_all(int fd, const struct sockaddr_un *address)
{
	struct sockaddr_un parent = *address;
	mode_t mask = umask(0);
	int r;

	mkdir(dirname(parent.sun_path), 0755);
	if (is_stale(address))
		unlink(address->sun_path);
	umask(0111);
	r = bind(fd, (const struct sockaddr *)address, sizeof(*address)) < 0 ? -errno : 0;
	umask(mask);
	return r;
}

int listen_at(const char *path)
{
	_cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address;
	int r = fd < 0 ? negative_errno(errno) : unix_address(path, &address);

	if (r == 0)
		r = bind_for_all(fd, &address);
	if (r == 0 && listen(fd, SOMAXCONN) < 0)
		r = -errno;
	if (r == -EADDRINUSE)
		return log_error_errno(
			r, "%s is in use. Stop the daemon that has it, or choose another with --socket.",
			path);
	return r < 0 ? log_error_errno(r, "Cannot listen on %s: %m", path) : TAKE_FD(fd);
}
