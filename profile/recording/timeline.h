/* SPDX-License-Identifier: GPL-2.0-only */
/* Replays mappings, forks and samples in the order of their times: a recording has them CPU by CPU. */
#pragma once

#include <stddef.h>

#include "profile/recording/perfdata/events.h"
#include "profile/recording/spaces.h"

enum step_kind {
	STEP_DONE,
	STEP_USER_SAMPLE,
	STEP_KERNEL_SAMPLE,
	STEP_MAP,
	STEP_FORK,
	STEP_EXEC,
	STEP_EXIT,
};

/* A sample's part of the timeline's `addresses`: first the kernel's, then the process's. */
struct callers {
	uint32_t first;
	uint16_t n_kernel, n_user;
};

struct step {
	uint64_t time;
	uint64_t value; /* the sample's address, the mapping's start, or the parent's pid */
	uint64_t end;
	struct hits *hits;
	struct callers callers;
	uint32_t pid;
	uint8_t kind;        /* an enum step_kind */
	bool hidden_callers; /* any file of the process may be on the sample's call chain */
};

struct timeline {
	struct spaces spaces;
	struct step *steps;
	struct run *runs;
	size_t n_steps, steps_room, runs_room;
	uint64_t *addresses; /* of callers, in the order of their steps */
	size_t n_addresses, addresses_room;
	uint64_t newest, newest_of_last_round;
	uint64_t forced_until; /* replayed up to here for want of room */
	bool inexact;
	bool failed; /* beyond the limits: the hits mean nothing */
};

int timeline_init(struct timeline *timeline);
void timeline_done(struct timeline *timeline);

/* Gives the place for one more step, with its time filled in and all else 0. */
struct step *timeline_add(struct timeline *timeline, uint64_t time);

/* Gives the newest step, which is a sample's, the sample's call chain. */
void timeline_set_callers(struct timeline *timeline, struct step *step, enum byte_order order,
                          const struct sample *sample);

/* perf has emptied every ring once, so nothing older than the round before can follow. */
void timeline_end_round(struct timeline *timeline);
void timeline_finish(struct timeline *timeline);
