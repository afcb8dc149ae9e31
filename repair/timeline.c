/* SPDX-License-Identifier: GPL-2.0-only */
#include "repair/timeline.h"

#include "lib/macro.h"

#define MAX_STEPS ((size_t)1 << 18)
#define MAX_CALLERS ((size_t)1 << 22)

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
	while (timeline->n_steps > 0)
		free(timeline->steps[--timeline->n_steps].callers);
	free(TAKE_PTR(timeline->steps));
	free(TAKE_PTR(timeline->runs));
}

static void apply_sample(struct spaces *spaces, const struct step *step)
{
	const struct callers *callers = step->callers;

	spaces_sample(spaces, step->kind == STEP_KERNEL_SAMPLE ? KERNEL_PID : step->pid, step->value);
	if (step->hidden_callers)
		spaces_need_all(spaces, step->pid);
	if (!callers)
		return;
	spaces_need(spaces, KERNEL_PID, callers->addresses, callers->n_kernel);
	spaces_need(spaces, step->pid, callers->addresses + callers->n_kernel, callers->n_user);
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
		apply_sample(spaces, step);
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
		if (step->callers) {
			timeline->n_callers -= step->callers->n_kernel + step->callers->n_user;
			free(TAKE_PTR(step->callers));
		}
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

	if (timeline->n_steps == MAX_STEPS || timeline->n_callers > MAX_CALLERS)
		timeline->forced_until = replay(timeline, UINT64_MAX, timeline->n_steps / 2);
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
	struct callers *callers;

	step->hidden_callers = sample->hidden_callers;
	if (sample->chain_length == 0)
		return;
	callers = malloc(sizeof(*callers) + sample->chain_length * sizeof(uint64_t));
	if (!callers) {
		timeline->failed = true;
		return;
	}

	*callers = (struct callers){};
	for (size_t i = 0; i < sample->chain_length; i++) {
		uint64_t address = load64(order, sample->chain + 8 * i);

		if (address >= PERF_CONTEXT_MAX) {
			context = address;
			step->hidden_callers |= context == CONTEXT_USER_DEFERRED;
		} else if (context == PERF_CONTEXT_USER) {
			callers->addresses[callers->n_kernel + callers->n_user++] = address;
		} else if (context == PERF_CONTEXT_KERNEL && callers->n_user == 0) {
			callers->addresses[callers->n_kernel++] = address;
		}
	}
	step->callers = callers;
	timeline->n_callers += callers->n_kernel + callers->n_user;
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
