/* SPDX-License-Identifier: GPL-2.0-only */
/* The functions whose share of the samples differs most between the two sides. */
#pragma once

#include "profile/export/stacks.h"

/* Shares are in percent of each side's samples. The texts last as long as the stacks. */
struct function_change {
	const char *function, *object;
	double self[SIDE_COUNT];  /* in the function itself */
	double total[SIDE_COUNT]; /* in it or in what it called */
};

/* Gives at most `room` of them, the largest change of `self` first. Returns how many, or -ENOMEM. */
int changes_find(const struct stacks *stacks, struct function_change *ret, size_t room);
