/* SPDX-License-Identifier: GPL-2.0-only */
/* A worker process that does one thing at a time for the vault, under a time limit. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <systemd/sd-event.h>

#include "daemon/shared/worker-process.h"

/* The owner fills in the first group, and leaves the rest as zeros. */
struct vault_worker {
	sd_event *event;
	const char *path;
	sd_event_io_handler_t readable; /* also once the worker has died */
	sd_event_time_handler_t timed_out;
	void *userdata;

	struct worker_process process;
	sd_event_source *on_readable; /* NULL while no process runs */
	sd_event_source *timer;
};

static inline bool vault_worker_runs(const struct vault_worker *worker)
{
	return worker->on_readable;
}

/* Starts the process unless it runs. The descriptors stay the caller's. Returns 0 or a logged error. */
int vault_worker_send(struct vault_worker *worker, const char *protocol, const void *request, size_t size,
                      const int *fds, size_t n_fds);

/* Calls `timed_out` after this long, unless it is called again first. */
void vault_worker_allow(struct vault_worker *worker, uint64_t usec);

/* While it is paused, no message is taken and its time does not run out. */
void vault_worker_pause(struct vault_worker *worker, bool paused);

/* Kills the process, if there is one, and does not wait for it. */
void vault_worker_stop(struct vault_worker *worker);
