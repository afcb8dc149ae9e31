/* SPDX-License-Identifier: GPL-2.0-only */
/* The daemon's end of the holder, a process that is started on demand. Nothing here waits for it. */
#pragma once

#include <systemd/sd-event.h>

#include "include/stack-hold.h"
#include "include/stacks.h"

struct stack_holder;

struct stack_holder_hooks {
	/* Is called once for each stack_holder_explain(), whatever becomes of the process. */
	void (*explained)(void *userdata, const struct stack_sample *sample, uint64_t frames,
	                  const struct hold_finding *finding);
	void (*held)(void *userdata, const struct hold_key *file, bool held);
	/* The process has ended unasked, and holds nothing now. */
	void (*died)(void *userdata);
	void *userdata;
};

/* Returns NULL when out of memory. */
struct stack_holder *stack_holder_new(sd_event *event, const struct hold_settings *settings,
                                      const struct stack_holder_hooks *hooks);
void stack_holder_free(struct stack_holder *holder);

/* `frames` is only passed on to the hook. */
void stack_holder_explain(struct stack_holder *holder, const struct stack_sample *sample, uint64_t frames);

/* Asks it to hold the file again, if a process still runs it. */
void stack_holder_resume(struct stack_holder *holder, const struct hold_key *file);

/* Makes the process let go of everything and end. */
void stack_holder_stop(struct stack_holder *holder);

uint32_t stack_holder_count(const struct stack_holder *holder);
