/* SPDX-License-Identifier: GPL-2.0-only */
/* Counts the unwound samples of one recording under their stacks. */
#pragma once

#include "profile/export/locator.h"

struct tally_sample {
	size_t depth;
	uint64_t time, period;
	int thread;
	bool with_inlined;
};

struct tally;

/* Both must outlive it. Returns NULL when out of memory. */
struct tally *tally_new(struct stacks *stacks, enum side side, struct locator *locator);
void tally_free(struct tally *tally);
DEFINE_CLEANUP(struct tally *, tally_free)

/* These two return 0 or -ENOMEM. Until tally_finish(), `counted` of the stacks belongs to the tally. */
int tally_add(struct tally *tally, const struct tally_sample *sample, const struct frame *frames);
int tally_finish(struct tally *tally);

/* Takes back all samples of the side, also those of earlier recordings. */
void tally_forget(struct tally *tally);
