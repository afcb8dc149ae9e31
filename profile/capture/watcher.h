/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Gets hold of binaries and JIT maps while perf records, since they may be gone when it ends. It needs no
 * daemon.
 *
 *     sideband ──► processes ──► seen files ──► versions ──► the cache
 *                      └───────► JIT maps ─────────────────► the run's directory
 *
 * All that it learns goes into the run's index. It is a process of its own, because a thread that hangs on a
 * mount keeps its whole process from ending. watcher-handle.h is the side of `record`.
 */
#pragma once

#include "profile/cache/capture-index.h"
#include "profile/capture/perf-output.h"
#include "profile/capture/sideband.h"

struct watcher_config {
	struct perf_target target;
	struct cache *cache; /* NULL if nothing is to be copied */
	const struct capture_run *run;
	struct perf_output output;
	bool output_is_stream;
	pid_t recorder;
};

enum watcher_message_type {
	/* To the watcher. */
	WATCHER_PERF_STARTED, /* `value` is its pid */
	WATCHER_EVENT,        /* `value` is one of its event IDs */
	WATCHER_PART_ENDED,
	WATCHER_PERF_ENDED,
	WATCHER_CATCH_UP, /* `value` is as for watcher_catch_up() */
	WATCHER_RELEASE,  /* `value` is the last time in a part that is done with */
	WATCHER_CACHE_TRIMMED,
	WATCHER_QUIT,

	/* From it. */
	WATCHER_PROGRESS, /* while it catches up */
	WATCHER_DONE,     /* with its start or with catching up. `value` is one of perf's event IDs, or 0. */
};

struct watcher_message {
	enum watcher_message_type type;
	uint64_t value;
	uint64_t files_left, bytes_left, bytes_done;
};

/* Runs in the new process until `record` has quit or died. */
_Noreturn void watcher_run(const struct watcher_config *config, int socket);
