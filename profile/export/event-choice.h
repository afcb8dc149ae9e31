/* SPDX-License-Identifier: GPL-2.0-only */
/* Samples of different events must not be added up. This takes the first event that is wanted and has any. */
#pragma once

#include "lib/interned.h"
#include "profile/recording/perfdata/events.h"

struct seen_event {
	const char *name;
	bool is_clock;
	bool is_wanted;
	uint64_t samples;
};

struct event_choice {
	const char *wanted;     /* NULL for any. It may leave out the modifiers, such as ":u". */
	bool any_modifiers;     /* other modifiers than it has will do as well */
	struct interned events; /* of all recordings so far; the values are struct seen_event */
	int *numbers;           /* in `events`, of those of the present recording */
	int chosen;             /* in `events`, or negative */
};

enum event_verdict {
	EVENT_SKIP,
	EVENT_TAKE,
	EVENT_TAKE_INSTEAD, /* and forget the samples that were taken before */
};

struct event_choice event_choice_make(const char *wanted, bool any_modifiers);
void event_choice_done(struct event_choice *choice);

/* Before the samples of each recording. Returns 0 or -ENOMEM. */
int event_choice_begin(struct event_choice *choice, const struct events *events);

/* Counts a sample of the present recording's event `index`. */
enum event_verdict event_choice_count(struct event_choice *choice, size_t index);

static inline const struct seen_event *event_choice_get(const struct event_choice *choice, size_t number)
{
	return interned_value(&choice->events, number);
}
