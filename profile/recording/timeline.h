/* SPDX-License-Identifier: GPL-2.0-only */
/* Puts entries of any size in the order of their times: a recording has its records CPU by CPU. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TIMELINE_MAX_ENTRY ((size_t)68 << 10)

/* Gets each entry once. Entries of one time keep their order. Returns 0 or a negative errno. */
typedef int (*timeline_handler)(uint64_t time, void *entry, void *userdata);

struct timeline {
	timeline_handler handler;
	void *userdata;
	size_t limit; /* in bytes. At the limit, the oldest entries are handed on although older ones may
	                 follow. */

	bool inexact; /* and they did */

	struct timeline_block *filling, *spare;
	struct timeline_slab *slabs; /* which hold the blocks */
	size_t n_blocks;             /* that hold entries */
	struct timeline_run *runs;   /* a heap, but for the last one if `last_is_open` */
	size_t n_runs, runs_room;
	bool last_is_open;
	uint64_t n_started; /* runs */
	uint64_t last_time, newest, newest_of_last_round, forced_until;
};

void timeline_done(struct timeline *timeline);

/* These return 0, -ENOMEM or the handler's error. */

/* Gives the place for an entry, aligned to 8 bytes. The caller fills it in before the next call. */
int timeline_add(struct timeline *timeline, uint64_t time, size_t size, void **ret);

/* perf has emptied every ring once, so nothing older than the round before can follow. */
int timeline_end_round(struct timeline *timeline);

/* Nothing older than `time` is expected any more. */
int timeline_advance(struct timeline *timeline, uint64_t time);
int timeline_finish(struct timeline *timeline);
