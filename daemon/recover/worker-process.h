/* SPDX-License-Identifier: GPL-2.0-only */
/* Starts a worker process. */
#pragma once

#include <sys/types.h>

struct worker_process {
	pid_t pid;
	int pidfd;
	int socket;
};

/* A NULL `path` is the worker of the daemon's build tree, or else the installed one. Logs its error. */
int worker_process_start(const char *path, struct worker_process *ret);
