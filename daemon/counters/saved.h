/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * All that outlives a daemon: the BPF programs with their maps, and three more maps for what only the daemon
 * knows. Each update of a map is atomic, so the daemon may be killed at any point.
 */
#pragma once

#include "bpf/loader.h"
#include "daemon/counters/model.h"

enum {
	FD_SAVED_STATE = COUNTER_FD_COUNT,
	FD_SAVED_EVENTS,
	FD_SAVED_SIGHTINGS,
	SAVED_FD_COUNT,
};

struct saved_state {
	struct counter_info info;
	uint64_t since_ns; /* CLOCK_MONOTONIC */
	uint64_t since_usec;
	struct tally tally;
	struct summarized summarized;
	/* How far the ledger has been told of records whose file is not known. */
	uint64_t checked_ns;
	uint64_t checked_dropped_files;
	uint64_t evicted_ns; /* when rows last left the kernel's table */
};

struct saved_event {
	struct event_slot slot;
	uint64_t closed_ns;
};

/* With its key and the kernel's header, this fits an allocation of 1 KiB. Longer paths are cut. */
struct saved_sighting {
	struct heritage heritage;
	struct id_result result;
	_Alignas(8) char note[832];
};

struct saved {
	int fds[SAVED_FD_COUNT];
	struct saved_state state;
	bool resumed;
};

/* Creates the three maps. Returns 0, or an error that it has logged. */
int saved_create(struct saved *saved, uint64_t max_events, uint64_t max_files);
/* Returns 0, or a negative errno if there is none. */
int saved_get_state(struct saved *saved);

/* A failure to save costs only detail after a restart, so these report none. */
void saved_put_state(const struct saved *saved);
void saved_put_event(const struct saved *saved, uint64_t id, const struct saved_event *event);
void saved_put_note(const struct saved *saved, const struct sighting_note *note);
void saved_update_sighting(const struct saved *saved, const struct sighting *sighting);

void saved_sighting_note(const struct saved_sighting *kept, struct sighting_note *ret);

/* Gives the cgroup its path, if it has none and the kernel has noted its names. */
void saved_name_cgroup(const struct saved *saved, struct cgroup *cgroup);
