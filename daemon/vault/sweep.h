/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the code that was running before a recorder began, of which the kernel writes no record. */
#pragma once

#include "daemon/vault/intake.h"

struct sweeper;

struct sweeper_config {
	const char *worker_path;
	int program; /* for running_iterate(), or negative */
	/* These get the intake's userdata. `due_ns` is when the sweep was queued. */
	void (*found)(void *userdata, const struct vault_binary_note *note, uint64_t due_ns);
	void (*failed)(void *userdata, uint64_t recorder);
};

/* Returns NULL when out of memory. */
struct sweeper *sweeper_new(struct vault_intake *intake, const struct sweeper_config *config);

/* Call it after the thread has ended. */
void sweeper_free(struct sweeper *sweeper);

/* An event has been opened on its target. */
void sweeper_watch(struct sweeper *sweeper, const struct vault_event_note *event);
void sweeper_forget(struct sweeper *sweeper, uint64_t recorder);

/* Reports all that the open recorders' targets run once more. */
void sweeper_begin_anew(struct sweeper *sweeper);

/* While it is paused, it reports no file. */
void sweeper_pause(struct sweeper *sweeper, bool paused);

/* Counts the sweeps that were queued by that time and are not finished. Root's count has everyone's. */
size_t sweeper_pending(const struct sweeper *sweeper, uint32_t uid, uint64_t by_ns);
