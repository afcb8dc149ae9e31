/* SPDX-License-Identifier: GPL-2.0-only */
/* The stacks as a flame graph has them: names alone, the thread's first, and sorted. */
#pragma once

#include "profile/export/stacks.h"

struct flame_name {
	const char *text;
	const char *object; /* empty if there is none, or if there are several */
	enum code_kind kind;
	bool always_inlined;
};

struct flame_stack {
	const int *names;
	size_t depth;
	size_t shared; /* the number of names with which both it and the one before it begin */
	uint64_t samples[SIDE_COUNT];
};

struct flames {
	struct flame_name *names; /* in the order of their texts */
	size_t n_names;
	struct flame_stack
		*stacks; /* in the order of their names, so each follows those that it begins with */
	size_t n_stacks;
	int *frames; /* the names of all stacks */
};

/*
 * With `by_text`, frames that read the same are one. Otherwise their kinds must agree, and outside a
 * comparison their objects too. `stacks` must outlive it. Returns 0 or -ENOMEM. Call flames_done() in either
 * case.
 */
int flames_make(struct flames *flames, const struct stacks *stacks, bool by_text);
void flames_done(struct flames *flames);

/* For a loop over the stacks, whose names lie all over memory: starts to fetch those of a later one. */
static inline void flames_prefetch(const struct flames *flames, size_t number)
{
	const struct flame_stack *later = &flames->stacks[MIN(number + 8, flames->n_stacks - 1)];

	for (size_t level = later->shared; level < later->depth; level += 16)
		__builtin_prefetch(later->names + level);
}
