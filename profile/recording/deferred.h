/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Samples that wait for the rest of their call chain. With `--call-graph fp,defer` the kernel writes that
 * when the thread returns to user space, which can be any time later.
 */
#pragma once

#include "profile/recording/steps.h"

struct deferred {
	/* Gets each sample once. `chain` is NULL if none came for it. */
	int (*deliver)(const struct sample_step *sample, const struct user_chain_step *chain, void *userdata);
	void *userdata;
	htab_t by_tid;
	size_t bytes;
};

void deferred_done(struct deferred *deferred);

/* These return 0, -ENOMEM or the error of `deliver`. */

/* Delivers the sample at once, unless it has to wait and there is room for a copy. */
int deferred_add(struct deferred *deferred, const struct sample_step *sample);

/* Delivers what a thread has waiting. `chain` may be NULL. */
int deferred_release(struct deferred *deferred, uint32_t tid, const struct user_chain_step *chain);
int deferred_release_all(struct deferred *deferred);
