/* SPDX-License-Identifier: GPL-2.0-only */
/* The fields of a SAMPLE record. */
#pragma once

#include "profile/recording/perfdata/events.h"

/* A branch is its source, its target and a word of flags. */
#define BRANCH_SIZE 24

/* Items in a record, and so in the recording's byte order. */
struct sample_items {
	const uint8_t *bytes;
	size_t count;
};

/* A field that is absent reads 0, as do those after a cut in the record. An absent pid and tid read -1. */
struct sample {
	uint64_t ip, time, period;
	uint32_t pid, tid;

	/* Counters that were read with it. Each begins with its value. */
	struct sample_items counters;
	size_t counter_size, counter_id_at;

	struct sample_items chain;    /* addresses and PERF_CONTEXT_* marks */
	struct sample_items branches; /* the newest first */
	uint64_t abi;
	struct sample_items registers;
	struct sample_items stack; /* the bytes that the kernel could copy */
};

/* The record has at least the `sample_size` of the event's layout. */
void sample_parse(const struct event *event, enum byte_order order, const struct record *record,
                  struct sample *ret);

/* Whether perf may find files for the event's samples that their call chains do not lead through. */
static inline bool event_hides_callers(const struct event *event)
{
	return event->sample_type &
	       (PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_BRANCH_STACK);
}
