/* SPDX-License-Identifier: GPL-2.0-only */
/* Counts the chosen samples of recordings into one side of the stacks. These functions log their errors. */
#pragma once

#include "profile/export/event-choice.h"
#include "profile/export/stacks.h"
#include "profile/export/wall-time.h"
#include "profile/repair/start.h"
#include "profile/symbols/symbols.h"

enum inlining {
	INLINING_UNWOUND, /* only in stacks from `--call-graph dwarf`, and not in a comparison */
	INLINING_ALWAYS,
	INLINING_NEVER,
};

/* An empty list chooses all. */
struct selection {
	uint32_t *pids;
	size_t n_pids, pids_room;
	const char **comms;
	size_t n_comms;
	struct wall_time since, until;
	enum inlining inlining;
};

struct collector {
	struct stacks *stacks;
	enum side side;
	struct selection selection;
	struct event_choice events;
	size_t n_recordings;

	/* Of all samples, chosen or not. */
	uint64_t samples;
	int64_t first_ns, last_ns;
};

int collector_add(struct collector *collector, struct scan *scan, const struct start *start,
                  struct places *places, struct symbols *symbols);

/* After the last recording. Fails, and says why, if there were samples and none was chosen. */
int collector_finish(struct collector *collector);
