/* SPDX-License-Identifier: GPL-2.0-only */
#include "repair/timeline.h"

#include "lib/macro.h"

#define MAX_STEPS ((size_t)1 << 18)

/* Steps whose times do not fall. There is about one for each CPU and round, so merging beats sorting. */
struct run {
	uint32_t next, end;
};

int timeline_init(struct timeline *timeline)
{
	*timeline = (struct timeline){
		.steps = malloc(MAX_STEPS * sizeof(struct step)),
		.runs = malloc(MAX_STEPS * sizeof(struct run)),
	};
	return timeline->steps && timeline->runs ? 0 : -ENOMEM;
}

void timeline_done(struct timeline *timeline)
{
	spaces_done(&timeline->spaces);
	free(TAKE_PTR(timeline->steps));
	free(TAKE_PTR(timeline->runs));
}

static int apply(struct spaces *spaces, const struct step *step)
{
	switch (step->kind) {
	case STEP_MAP:
		return spaces_map(spaces, step->pid, step->value, step->end, step->hits);
	case STEP_FORK:
		return spaces_fork(spaces, step->pid, (uint32_t)step->value);
	case STEP_EXEC:
		spaces_exec(spaces, step->pid);
		return 0;
	case STEP_EXIT:
		spaces_exit(spaces, step->pid);
		return 0;
	default:
		spaces_sample(spaces, step->pid, step->value, step->kind == STEP_KERNEL_SAMPLE);
		return 0;
	}
}

static bool comes_first(const struct step *steps, struct run a, struct run b)
{
	return steps[a.next].time != steps[b.next].time ? steps[a.next].time < steps[b.next].time
	                                                : a.next < b.next;
}

static void sift_down(const struct step *steps, struct run *heap, size_t size, size_t at)
{
	struct run moving = heap[at];

	for (size_t child; (child = 2 * at + 1) < size; at = child) {
		if (child + 1 < size && comes_first(steps, heap[child + 1], heap[child]))
			child++;
		if (!comes_first(steps, heap[child], moving))
			break;
		heap[at] = heap[child];
	}
	heap[at] = moving;
}

static size_t make_heap(const struct step *steps, size_t n_steps, struct run *heap)
{
	size_t size = 0;

	for (uint32_t i = 0; i < n_steps; i++) {
		if (i == 0 || steps[i].time < steps[i - 1].time)
			heap[size++].next = i;
		heap[size - 1].end = i + 1;
	}
	for (size_t i = size / 2; i-- > 0;)
		sift_down(steps, heap, size, i);
	return size;
}

/* Applies the oldest steps, at most `count` and none after `until`. Returns the time of the last. */
static uint64_t replay(struct timeline *timeline, uint64_t until, size_t count)
{
	struct step *steps = timeline->steps;
	struct run *heap = timeline->runs;
	size_t size = make_heap(steps, timeline->n_steps, heap), kept = 0;
	uint64_t time = 0;

	for (; count > 0 && size > 0 && steps[heap->next].time <= until; count--) {
		struct step *step = &steps[heap->next++];

		timeline->failed = timeline->failed || apply(&timeline->spaces, step) < 0;
		step->kind = STEP_DONE;
		time = step->time;
		if (heap->next == heap->end)
			*heap = heap[--size];
		sift_down(steps, heap, size, 0);
	}

	for (size_t i = 0; i < timeline->n_steps; i++)
		if (steps[i].kind != STEP_DONE)
			steps[kept++] = steps[i];
	timeline->n_steps = kept;
	return time;
}

struct step *timeline_add(struct timeline *timeline, uint64_t time)
{
	struct step *step;

	if (timeline->n_steps == MAX_STEPS)
		timeline->forced_until = replay(timeline, UINT64_MAX, MAX_STEPS / 2);
	timeline->inexact |= time < timeline->forced_until;
	timeline->newest = MAX(timeline->newest, time);
	step = &timeline->steps[timeline->n_steps++];
	step->time = time;
	return step;
}

void timeline_end_round(struct timeline *timeline)
{
	replay(timeline, timeline->newest_of_last_round, MAX_STEPS);
	timeline->newest_of_last_round = timeline->newest;
}

void timeline_finish(struct timeline *timeline)
{
	replay(timeline, UINT64_MAX, MAX_STEPS);
}
