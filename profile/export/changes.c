/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/export/changes.h"

#include <math.h>

#include "profile/export/flames.h"

struct function_tally {
	uint64_t self[SIDE_COUNT], total[SIDE_COUNT];
	size_t last_stack; /* from 1; a function that recurses counts once */
};

static double change_of(const struct function_change *change)
{
	return change->self[SIDE_INPUT] - change->self[SIDE_BASE];
}

/* Of two equal changes, what got slower comes first. */
static int compare_changes(const void *a, const void *b)
{
	return COMPARE(fabs(change_of(b)), fabs(change_of(a)))
	               ?: COMPARE(change_of(b), change_of(a))
	                          ?: strcmp(((const struct function_change *)a)->function,
	                                    ((const struct function_change *)b)->function);
}

static void count_functions(const struct flames *flames, struct function_tally *tallies, uint64_t *samples)
{
	for (size_t i = 0; i < flames->n_stacks; i++) {
		const struct flame_stack *stack = &flames->stacks[i];

		for (int side = 0; side < SIDE_COUNT; side++) {
			samples[side] += stack->samples[side];
			tallies[stack->names[stack->depth - 1]].self[side] += stack->samples[side];
		}
		for (size_t level = 0; level < stack->depth; level++) {
			struct function_tally *tally = &tallies[stack->names[level]];

			for (int side = 0; side < SIDE_COUNT && tally->last_stack != i + 1; side++)
				tally->total[side] += stack->samples[side];
			tally->last_stack = i + 1;
		}
	}
}

int changes_find(const struct stacks *stacks, struct function_change *ret, size_t room)
{
	_cleanup_(flames_done) struct flames flames = {};
	_cleanup_free_ struct function_change *changes = NULL;
	_cleanup_free_ struct function_tally *tallies = NULL;
	uint64_t samples[SIDE_COUNT] = {};
	size_t n = 0;

	assert(stacks->comparing);
	if (flames_make(&flames, stacks, false) < 0)
		return -ENOMEM;
	tallies = calloc(flames.n_names + 1, sizeof(*tallies));
	changes = calloc(flames.n_names + 1, sizeof(*changes));
	if (!tallies || !changes)
		return -ENOMEM;
	count_functions(&flames, tallies, samples);

	for (size_t i = 0; i < flames.n_names; i++) {
		changes[n] = (struct function_change){.function = flames.names[i].text,
		                                      .object = flames.names[i].object};
		for (int side = 0; side < SIDE_COUNT; side++) {
			changes[n].self[side] =
				100.0 * (double)tallies[i].self[side] / (double)MAX(samples[side], 1);
			changes[n].total[side] =
				100.0 * (double)tallies[i].total[side] / (double)MAX(samples[side], 1);
		}
		n += change_of(&changes[n]) != 0;
	}
	qsort(changes, n, sizeof(*changes), compare_changes);
	n = MIN(n, room);
	memcpy(ret, changes, n * sizeof(*changes));
	return (int)n;
}
