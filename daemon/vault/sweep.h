/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the binaries that were running before a recorder began, of which the kernel writes no record. */
#pragma once

#include <systemd/sd-event.h>

#include "include/worker.h"

struct sweeper;

/* What a recorder watches. */
struct sweep_target {
	uint64_t recorder;
	uint32_t uid;
	uint32_t pid; /* 0 for every process */
	uint64_t event_id;
	uint64_t recorder_start_ns; /* CLOCK_MONOTONIC */
};

struct sweeper_config {
	const char *worker_path;
	int program; /* for running_iterate(), or negative */
	/* `due_ns` is when the sweep was queued, and `start_wall_ns` when its recorder began. */
	void (*found)(void *userdata, const struct sighting_note *note, uint64_t due_ns,
	              int64_t start_wall_ns);
	void (*finished)(void *userdata); /* after each sweep */
	void *userdata;
};

/* Returns NULL when out of memory. */
struct sweeper *sweeper_new(sd_event *event, const struct sweeper_config *config);
void sweeper_free(struct sweeper *sweeper);

/* An event has been opened on the target. */
void sweeper_watch(struct sweeper *sweeper, const struct sweep_target *target);
void sweeper_forget(struct sweeper *sweeper, uint64_t recorder);

/* While it is paused, it reports no file. */
void sweeper_pause(struct sweeper *sweeper, bool paused);

/* Counts the sweeps that were queued by that time and are not finished. Root's count has everyone's. */
size_t sweeper_pending(const struct sweeper *sweeper, uint32_t uid, uint64_t by_ns);
