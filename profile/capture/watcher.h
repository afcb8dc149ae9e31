/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Gets hold of binaries while perf records, since they may be gone when it ends. It needs no daemon.
 *
 *     sideband ──► watcher's thread ──► seen files ──► copier's thread ──► perf's cache
 *                        └────────────► JIT maps
 *
 * All functions but the first accept NULL for a recording that is not watched.
 */
#pragma once

#include <sys/types.h>

#include "profile/capture/sideband.h"
#include "profile/recording/scan.h"

struct watcher;

/* Call it before perf starts. `cache` must outlive it. Returns 0, or logs its error. */
int watcher_new(const struct perf_target *target, const char *cache, struct watcher **ret);

/* Call it once perf runs and its signals are blocked. A failure is only a warning. */
void watcher_start(struct watcher *watcher, pid_t perf, int64_t start_ns);
void watcher_free(struct watcher *watcher);

/* Deals with all that has been mapped so far, and waits for the copies. */
void watcher_catch_up(struct watcher *watcher);

/* Answers for the open mappings whose files it has read. */
void watcher_answer(struct watcher *watcher, const struct scan *scan);

/* Opens its copy of a file with no ID, or a JIT's map. Returns a descriptor or a negative errno. */
int watcher_open(struct watcher *watcher, const struct mapping *mapping);
