/* SPDX-License-Identifier: GPL-2.0-only */
/* Has a worker look into copies, and waits for its answer. */
#pragma once

#include <sys/types.h>

#include "include/inspect-worker.h"

/* It starts as all zeros but for `worker_path`. */
struct inspector {
	const char *worker_path; /* NULL for the usual one */
	pid_t pid;               /* 0 while no worker runs */
	int socket;
};

/*
 * `second` is -1 unless two are to be compared. A file that makes the worker fail gets a reply of all zeros.
 * Returns 0, or the logged error of a worker that cannot be started.
 */
int inspector_ask(struct inspector *inspector, int first, int second, struct inspect_reply *ret);

void inspector_stop(struct inspector *inspector);
