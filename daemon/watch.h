/* SPDX-License-Identifier: GPL-2.0-only */
/* The Watch method. The kernel reports each record only while there is a watcher. */
#pragma once

#include "daemon/counters/collector.h"
#include "daemon/stacks/view.h"
#include "lib/varlink/server.h"

struct watch {
	sd_event *event;
	const struct saved *saved;
	struct model *model;
	struct collector *collector;

	TAILQ_HEAD(, watcher) watchers;
	struct ring_buffer *notes;
	sd_event_source *source;
	unsigned int allowance;
	uint64_t skipped;
};

void watch_init(struct watch *watch, sd_event *event, const struct saved *saved, struct model *model,
                struct collector *collector);

/* Returns what a Varlink method does. */
int watch_add(struct watch *watch, struct varlink_call *call, json_object *parameters);

/* Tells the watchers that asked for BPF stacks. */
void watch_tell_stack(struct watch *watch, const struct stack_file *file);
