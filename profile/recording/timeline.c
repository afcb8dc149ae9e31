/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Entries are written once, one after the other, into blocks. They form runs whose times do not fall, about
 * one for each CPU and round, so merging the runs beats sorting the entries. A block is used again when its
 * last run is over.
 */
#include "profile/recording/timeline.h"

#include <assert.h>

#include "lib/array.h"
#include "lib/huge-pages.h"

#define BLOCK_SIZE ((size_t)128 << 10)
#define BLOCK_ROOM (BLOCK_SIZE - 64)
#define BLOCKS_IN_SLAB (HUGE_PAGE_SIZE / BLOCK_SIZE)

struct timeline_block {
	struct timeline_block *next_spare;
	size_t users; /* its runs, and the timeline while it fills the block */
	size_t used;
	_Alignas(8) uint8_t bytes[BLOCK_ROOM];
};

struct timeline_slab {
	struct timeline_slab *next;
	size_t n_taken;
	struct timeline_block blocks[BLOCKS_IN_SLAB];
};

_Static_assert(sizeof(struct timeline_slab) <= HUGE_PAGE_SIZE, "a slab must fit one huge page");

struct entry_header {
	uint64_t time;
	uint64_t size; /* with this header */
};

struct timeline_run {
	uint64_t time; /* of its next entry */
	uint64_t number;
	struct timeline_block *block;
	uint32_t next, end;
};

static void release(struct timeline *timeline, struct timeline_block *block)
{
	if (!block || --block->users > 0)
		return;
	block->next_spare = timeline->spare;
	timeline->spare = block;
	timeline->n_blocks--;
}

void timeline_done(struct timeline *timeline)
{
	while (timeline->slabs)
		free(TAKE_VALUE(timeline->slabs, timeline->slabs->next));
	free(timeline->runs);
}

static inline bool comes_first(const struct timeline_run *a, const struct timeline_run *b)
{
	return a->time != b->time ? a->time < b->time : a->number < b->number;
}

/* `moving` takes the place of the top. Storing it there first and loading it again would stall the CPU. */
static inline void sift_down(struct timeline_run *heap, size_t size, struct timeline_run moving)
{
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < size; at = child) {
		if (child + 1 < size && comes_first(&heap[child + 1], &heap[child]))
			child++;
		if (!comes_first(&heap[child], &moving))
			break;
		heap[at] = heap[child];
	}
	heap[at] = moving;
}

static void close_run(struct timeline *timeline)
{
	struct timeline_run *heap = timeline->runs, moving;
	size_t at;

	if (!TAKE_VALUE(timeline->last_is_open, false))
		return;
	at = timeline->n_runs - 1;
	moving = heap[at];
	moving.end = (uint32_t)moving.block->used;
	for (; at > 0 && comes_first(&moving, &heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = moving;
}

static inline int hand_on_oldest(struct timeline *timeline)
{
	struct entry_header *header;
	struct timeline_run run;
	int r;

	assert(timeline->n_runs > 0 && !timeline->last_is_open);

	run = timeline->runs[0];
	assert(run.block);
	header = (struct entry_header *)(run.block->bytes + run.next);
	r = timeline->handler(run.time, header + 1, timeline->userdata);
	run.next += (uint32_t)header->size;
	if (run.next < run.end) {
		run.time = ((struct entry_header *)(run.block->bytes + run.next))->time;
	} else {
		release(timeline, run.block);
		run = timeline->runs[--timeline->n_runs];
	}
	sift_down(timeline->runs, timeline->n_runs, run);
	return r;
}

static int hand_on_until(struct timeline *timeline, uint64_t time)
{
	int r = 0;

	close_run(timeline);
	while (r >= 0 && timeline->n_runs > 0 && timeline->runs->time <= time)
		r = hand_on_oldest(timeline);
	return r;
}

static size_t bytes_held(const struct timeline *timeline)
{
	return timeline->n_blocks * BLOCK_SIZE + timeline->n_runs * sizeof(*timeline->runs);
}

static struct timeline_block *take_block(struct timeline *timeline)
{
	struct timeline_slab *slab = timeline->slabs;

	if (timeline->spare)
		return TAKE_VALUE(timeline->spare, timeline->spare->next_spare);
	if (!slab || slab->n_taken == BLOCKS_IN_SLAB) {
		/* Most recordings use only a part of the first. */
		slab = slab ? malloc_in_huge_pages(HUGE_PAGE_SIZE) : malloc(sizeof(*slab));
		if (!slab)
			return NULL;
		slab->next = TAKE_VALUE(timeline->slabs, slab);
		slab->n_taken = 0;
	}
	return &slab->blocks[slab->n_taken++];
}

static int start_block(struct timeline *timeline)
{
	struct timeline_block *block;

	close_run(timeline);
	release(timeline, TAKE_PTR(timeline->filling));
	while (timeline->n_runs > 0 && bytes_held(timeline) + BLOCK_SIZE > timeline->limit) {
		int r;

		timeline->forced_until = MAX(timeline->forced_until, timeline->runs->time);
		r = hand_on_oldest(timeline);
		if (r < 0)
			return r;
	}

	block = take_block(timeline);
	if (!block)
		return -ENOMEM;
	block->users = 1;
	block->used = 0;
	timeline->filling = block;
	timeline->n_blocks++;
	return 0;
}

static int start_run(struct timeline *timeline, uint64_t time)
{
	close_run(timeline);
	if (!ARRAY_RESERVE(timeline->runs, timeline->runs_room, timeline->n_runs + 1))
		return -ENOMEM;
	timeline->runs[timeline->n_runs++] = (struct timeline_run){
		.time = time,
		.number = timeline->n_started++,
		.block = timeline->filling,
		.next = (uint32_t)timeline->filling->used,
	};
	timeline->filling->users++;
	timeline->last_is_open = true;

	/* perf's own records have no time, and belong wherever they come. */
	timeline->inexact |= time != 0 && time < timeline->forced_until;
	return 0;
}

int timeline_add(struct timeline *timeline, uint64_t time, size_t size, void **ret)
{
	struct entry_header *header;
	int r = 0;

	assert(size <= TIMELINE_MAX_ENTRY);

	size = sizeof(*header) + roundup(size, 8);
	if (!timeline->filling || timeline->filling->used + size > BLOCK_ROOM)
		r = start_block(timeline);
	if (r >= 0 && (!timeline->last_is_open || time < timeline->last_time))
		r = start_run(timeline, time);
	if (r < 0)
		return r;

	header = (struct entry_header *)(timeline->filling->bytes + timeline->filling->used);
	*header = (struct entry_header){.time = time, .size = size};
	timeline->filling->used += size;
	timeline->last_time = time;
	timeline->newest = MAX(timeline->newest, time);
	*ret = header + 1;
	return 0;
}

int timeline_end_round(struct timeline *timeline)
{
	return hand_on_until(timeline, TAKE_VALUE(timeline->newest_of_last_round, timeline->newest));
}

int timeline_advance(struct timeline *timeline, uint64_t time)
{
	timeline->forced_until = MAX(timeline->forced_until, time);
	return hand_on_until(timeline, time);
}

int timeline_finish(struct timeline *timeline)
{
	return hand_on_until(timeline, UINT64_MAX);
}
