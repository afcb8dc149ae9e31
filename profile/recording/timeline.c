/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/timeline.h"

#include "lib/array.h"

#define MAX_STEPS ((size_t)1 << 18)
#define MAX_ADDRESSES ((size_t)1 << 22)

/* Steps whose times do not fall. There is about one for each CPU and round, so merging beats sorting. */
struct run {
	uint32_t next, end;
};

static bool make_room(struct timeline *timeline, size_t n_steps)
{
	return ARRAY_RESERVE(timeline->steps, timeline->steps_room, n_steps) &&
	       ARRAY_RESERVE(timeline->runs, timeline->runs_room, n_steps);
}

int timeline_init(struct timeline *timeline)
{
	*timeline = (struct timeline){};
	return make_room(timeline, 1) && ARRAY_RESERVE(timeline->addresses, timeline->addresses_room, 1)
	               ? 0
	               : -ENOMEM;
}

void timeline_done(struct timeline *timeline)
{
	spaces_done(&timeline->spaces);
	free(TAKE_PTR(timeline->addresses));
	free(TAKE_PTR(timeline->steps));
	free(TAKE_PTR(timeline->runs));
}

static void apply_sample(struct spaces *spaces, const struct step *step, const uint64_t *addresses)
{
	const struct callers *callers = &step->callers;

	spaces_sample(spaces, step->kind == STEP_KERNEL_SAMPLE ? KERNEL_PID : step->pid, step->value);
	if (step->hidden_callers)
		spaces_need_all(spaces, step->pid);
	addresses += callers->first;
	spaces_need(spaces, KERNEL_PID, addresses, callers->n_kernel);
	spaces_need(spaces, step->pid, addresses + callers->n_kernel, callers->n_user);
}

static int apply(struct timeline *timeline, const struct step *step)
{
	struct spaces *spaces = &timeline->spaces;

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
		apply_sample(spaces, step, timeline->addresses);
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

static void remove_done_steps(struct timeline *timeline)
{
	size_t n_steps = TAKE_VALUE(timeline->n_steps, 0);

	timeline->n_addresses = 0;
	for (size_t i = 0; i < n_steps; i++) {
		struct step *step = &timeline->steps[i];
		size_t n = (size_t)step->callers.n_kernel + step->callers.n_user;

		if (step->kind == STEP_DONE)
			continue;
		if (n > 0)
			memmove(timeline->addresses + timeline->n_addresses,
			        timeline->addresses + step->callers.first, n * sizeof(uint64_t));
		step->callers.first = (uint32_t)timeline->n_addresses;
		timeline->n_addresses += n;
		timeline->steps[timeline->n_steps++] = *step;
	}
}

/* Applies the oldest steps, at most `count` and none after `until`. Returns the time of the last. */
static uint64_t replay(struct timeline *timeline, uint64_t until, size_t count)
{
	struct step *steps = timeline->steps;
	struct run *heap = timeline->runs;
	size_t size = make_heap(steps, timeline->n_steps, heap);
	uint64_t time = 0;

	for (; count > 0 && size > 0 && steps[heap->next].time <= until; count--) {
		struct step *step = &steps[heap->next++];

		timeline->failed = timeline->failed || apply(timeline, step) < 0;
		step->kind = STEP_DONE;
		time = step->time;
		if (heap->next == heap->end)
			*heap = heap[--size];
		sift_down(steps, heap, size, 0);
	}

	remove_done_steps(timeline);
	return time;
}

struct step *timeline_add(struct timeline *timeline, uint64_t time)
{
	struct step *step;

	while (timeline->n_steps == MAX_STEPS || timeline->n_addresses > MAX_ADDRESSES - RECORD_MAX / 8 ||
	       !make_room(timeline, timeline->n_steps + 1))
		timeline->forced_until = replay(timeline, UINT64_MAX, (timeline->n_steps + 1) / 2);
	timeline->inexact |= time < timeline->forced_until;
	timeline->newest = MAX(timeline->newest, time);
	step = &timeline->steps[timeline->n_steps++];
	*step = (struct step){.time = time};
	return step;
}

void timeline_set_callers(struct timeline *timeline, struct step *step, enum byte_order order,
                          const struct sample *sample)
{
	uint64_t context = step->kind == STEP_KERNEL_SAMPLE ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
	bool hidden = sample->hidden_callers;
	uint16_t n_kernel = 0, n = 0;
	uint64_t *addresses;

	if (!ARRAY_RESERVE(timeline->addresses, timeline->addresses_room,
	                   timeline->n_addresses + sample->chain_length)) {
		timeline->failed = true;
		return;
	}
	addresses = timeline->addresses + timeline->n_addresses;
	for (size_t i = 0; i < sample->chain_length; i++) {
		uint64_t address = load64(order, sample->chain + 8 * i);

		if (address >= PERF_CONTEXT_MAX) {
			context = address;
			hidden |= context == CONTEXT_USER_DEFERRED;
		} else if (context == PERF_CONTEXT_USER) {
			addresses[n++] = address;
		} else if (context == PERF_CONTEXT_KERNEL && n_kernel == n) {
			addresses[n++] = address;
			n_kernel++;
		}
	}
	step->hidden_callers = hidden;
	step->callers = (struct callers){(uint32_t)timeline->n_addresses, n_kernel, n - n_kernel};
	timeline->n_addresses += n;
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
