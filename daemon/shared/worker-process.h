/* SPDX-License-Identifier: GPL-2.0-only */
/* Starts a worker process. */
#pragma once

#include <sys/types.h>

struct worker_process {
	pid_t pid;
	int pidfd;
	int socket;
};

/*
 * A NULL `path` is the worker of the daemon's build tree, or else the installed one. `protocol` is its
 * only argument, and says what it is to do. Returns 0, or an error that it has logged.
 */
int worker_process_start(const char *path, const char *protocol, struct worker_process *ret);

/* For a thread that may wait, and reaps the process itself. Returns its socket, or a logged error. */
int worker_spawn(const char *path, const char *protocol, pid_t *ret_pid);
