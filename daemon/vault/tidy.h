/* SPDX-License-Identifier: GPL-2.0-only */
/* Decides when the store is tidied: a moment after it has changed, and when its oldest file expires. */
#pragma once

#include "daemon/vault/thread.h"

/* It starts as all zeros but for the first group. */
struct tidier {
	sd_event *event;
	struct vault_thread *thread;
	uint64_t max_age_seconds;

	sd_event_source *soon;
	sd_event_source *expiry;
	struct vault_task task;
	bool running;
	bool has_more; /* the thread's, while it is running */
	bool stopped;
};

void tidy_now(struct tidier *tidier);
void tidy_soon(struct tidier *tidier);

/* Tidies a last time, which is over once the thread is freed. */
void tidier_stop(struct tidier *tidier);
