/* SPDX-License-Identifier: GPL-2.0-only */
/* BPF stacks as the types of io.buildid.Stats. */
#pragma once

#include "daemon/counters/filter.h"
#include "daemon/stacks/collector.h"

struct stack_view {
	/* Both are NULL if stacks are not counted, and `why_not` then says why. */
	struct stack_collector *collector;
	const struct stack_model *model;
	struct problem why_not;
	uint32_t hold_limit;
};

/* Adds "stacks" to the reply of GetStatus. Returns 0 or a negative errno. */
int stack_view_status(const struct stack_view *view, json_object *reply);

/* Adds one page of "stack_files" and its "next". `after` may be NULL; a bad one gives -EINVAL. */
int stack_view_files(const struct stack_view *view, const struct filter *filter, const char *after,
                     json_object *reply);

/* Returns NULL if the filter does not pass it. Only root sees any. */
json_object *stack_view_file(const struct stack_file *file, const struct filter *filter);
