/* SPDX-License-Identifier: GPL-2.0-only */
/* The daemon's end of a worker process, which is started on demand. Nothing here waits for the process. */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>
#include <systemd/sd-event.h>

#include "lib/descriptors.h"

/* The owner fills in the first group, and leaves the rest as zeros. It all belongs to the loop's thread. */
struct worker_client {
	sd_event *event;
	const char *path;     /* NULL for the installed worker */
	const char *protocol; /* its only argument, which says what it is to do */
	/*
	 * A NUL follows the message. The descriptors that this leaves in `fds` are closed. Returns 0, or a
	 * negative errno for a message that makes no sense, and the worker is then lost.
	 */
	int (*received)(void *userdata, const void *message, size_t size, int fds[MAX_PASSED_FDS]);
	/* It has ended unasked, or failed, and is stopped by now. */
	void (*lost)(void *userdata, int error);
	/* These three may be NULL where they cannot happen or do not matter. */
	void (*timed_out)(void *userdata);
	int (*writable)(void *userdata); /* returns as `received` does */
	void (*reaped)(void *userdata);
	void *userdata;

	pid_t pid;
	sd_event_source *socket; /* NULL while no process runs */
	sd_event_source *timer;
	bool paused;
	LIST_HEAD(, killed_worker) killed;
	unsigned int n_killed; /* and not yet ended: a file system that hangs can hold them for ever */
};

static inline bool worker_client_runs(const struct worker_client *client)
{
	return client->socket;
}

/* Starts it if need be. The descriptors stay the caller's. Returns 0, -EAGAIN or another negative errno. */
int worker_client_send(struct worker_client *client, const void *message, size_t size, const int *fds,
                       size_t n_fds);

/* These three do nothing unless it runs. */

/* Calls `timed_out` after this long, unless it is called again first. */
void worker_client_allow(struct worker_client *client, uint64_t usec);
/* While it is paused, no message is taken and its time does not run out. */
void worker_client_pause(struct worker_client *client, bool paused);
/* Whether `writable` is called while there is room for a message. */
void worker_client_want_room(struct worker_client *client, bool wanted);

/* Kills the process, if there is one. The next message starts another. */
void worker_client_stop(struct worker_client *client);
void worker_client_done(struct worker_client *client);

/* For a thread that may wait, and reaps the process itself. Returns its socket, or a logged error. */
int worker_spawn(const char *path, const char *protocol, pid_t *ret_pid);
