/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/shared/worker-process.h"

#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "include/worker.h"
#include "lib/log.h"

static const char *find_worker(char *buffer, size_t size)
{
	char self[PATH_MAX] = "";

	if (readlink("/proc/self/exe", self, sizeof(self) - 1) > 0 &&
	    (size_t)snprintf(buffer, size, "%s/../worker/" WORKER_NAME, dirname(self)) < size &&
	    access(buffer, X_OK) == 0)
		return buffer;
	return LIBEXECDIR "/" WORKER_NAME;
}

/* The child gets `socket` and the standard outputs, and no other descriptor. */
static int spawn(const char *path, const char *protocol, int socket, pid_t *ret)
{
	char *arguments[] = {WORKER_NAME, (char *)protocol, NULL};
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;
	int r;

	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);

	r = posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
	if (r == 0)
		r = posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
	if (r == 0)
		r = posix_spawn(ret, path, &actions, &attributes, arguments, environ);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return -r;
}

int worker_process_start(const char *path, const char *protocol, struct worker_process *ret)
{
	_cleanup_close_ int ours = -1, theirs = -1;
	char buffer[PATH_MAX];
	int pair[2], pidfd, r;
	pid_t pid = 0;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return log_warning_errno(errno, "Cannot make a socket for the worker: %m");
	ours = pair[0];
	theirs = pair[1];

	path = path ?: find_worker(buffer, sizeof(buffer));
	r = spawn(path, protocol, theirs, &pid);
	if (r < 0)
		return log_warning_errno(r, "Cannot start %s: %m", path);

	pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (pidfd < 0) {
		r = log_warning_errno(errno, "Cannot watch the worker: %m");
		kill(pid, SIGKILL);
		waitpid(pid, NULL, 0);
		return r;
	}
	*ret = (struct worker_process){.pid = pid, .pidfd = pidfd, .socket = TAKE_FD(ours)};
	return 0;
}

int worker_spawn(const char *path, const char *protocol, pid_t *ret_pid)
{
	struct worker_process process = {};
	int r = worker_process_start(path, protocol, &process);

	if (r < 0)
		return r;
	close(process.pidfd);
	*ret_pid = process.pid;
	return process.socket;
}
