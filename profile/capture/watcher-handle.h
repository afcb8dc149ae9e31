/* SPDX-License-Identifier: GPL-2.0-only */
/* How `record` starts the watcher's process and speaks to it. If that dies, files are found at the end. */
#pragma once

#include <stdatomic.h>

#include "profile/capture/watcher.h"

struct watcher_handle {
	int socket;
	atomic_bool perf_ended;

	/* These belong to the thread that catches up. */
	bool gone;
	uint64_t event; /* one of perf's event IDs, or 0 while none is known */
};

#define WATCHER_HANDLE_INIT \
	{ \
		.socket = -1 \
	}

/* Call it before perf and any thread are started. Returns 0, or logs its error. */
int watcher_start(const struct watcher_config *config, struct watcher_handle *ret);

/* For a message that has no reply. Any thread may call it. */
void watcher_tell(const struct watcher_handle *watcher, enum watcher_message_type type, uint64_t value);

/*
 * Waits until the index and the cache have all that was mapped so far. If that takes long after perf has
 * ended, it says so on standard error.
 */
void watcher_catch_up(struct watcher_handle *watcher, bool whole_file);

/* Ends the process. Accepts a handle whose socket is -1. */
void watcher_stop(struct watcher_handle *watcher);
