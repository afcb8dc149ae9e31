/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tells the store which events are whose. A recording names only its events, and a recorder may open
 * thousands, so consecutive IDs are gathered into runs.
 */
#pragma once

#include "daemon/vault/thread.h"

/* It starts as all zeros but for `thread`. */
struct event_runs {
	struct vault_thread *thread;
	LIST_HEAD(, event_run) last_runs; /* one for each open recorder */
};

void event_runs_add(struct event_runs *runs, struct recorder_id recorder, uint64_t event_id);

/* Counts a binary that the record hook has reported. The store can then tell whether it has them all. */
void event_runs_count(struct event_runs *runs, uint64_t recorder);

/* Binaries have gone unreported: some of this recorder's, or some of any open recorder's. */
void event_runs_spoil(struct event_runs *runs, uint64_t recorder);
void event_runs_spoil_all(struct event_runs *runs);

void event_runs_end(struct event_runs *runs, uint64_t recorder);

/* A task that is added to the thread after this sees every event so far. */
void event_runs_flush(struct event_runs *runs);

void event_runs_done(struct event_runs *runs);
