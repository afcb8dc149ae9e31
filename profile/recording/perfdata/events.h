/* SPDX-License-Identifier: GPL-2.0-only */
/* A recording's event attributes, which say where the fields of its records are. */
#pragma once

#include <sys/types.h>

#include "profile/recording/perfdata/format.h"

/* In `branch_type`: a word for each branch follows the branches. */
#define BRANCH_TYPE_COUNTERS (1U << 19)

#define EVENTS_MAX_ATTRS 65536
#define EVENTS_MAX_IDS (1 << 22)
#define EVENTS_RECENT_IDS 64

/* Offsets from the start of a sample, and from the end of any other record. 0 means absent. */
struct layout {
	uint8_t sample_ip, sample_pid, sample_time, sample_id, sample_size;
	uint8_t trailer_pid, trailer_time, trailer_id, trailer_size;
};

struct event {
	struct layout layout;
	char *name; /* as perf shows it */
	bool period_is_ns;
	bool inherited;  /* each thread has a counter of its own */
	uint64_t period; /* of samples that state none */
	uint64_t sample_type, read_format, branch_type, user_registers;
};

struct event_id {
	uint64_t id;
	size_t event;
};

struct events {
	struct event *list;
	size_t n_events, room;
	struct event_id *ids;
	size_t n_ids, ids_room, n_sorted;
	unsigned n_sorts;
	bool layouts_differ;
	bool samples_differ;                       /* they have their pid or their time in different places */
	struct event_id recent[EVENTS_RECENT_IDS]; /* at first what an unknown ID gives */

	/* True if so for any event. */
	bool want_build_id;
	bool count_lost;
	bool include_kernel;

	bool use_clock_id;
	int clock_id;
};

/* What the kernel appends to records other than samples. A field that is absent reads 0. */
struct trailer {
	uint64_t time;
	uint64_t event_id;
	uint32_t pid, tid;
	size_t size;
	bool has_time;
};

/* `attr_size` is at least PERF_ATTR_SIZE_VER0. Returns -E2BIG beyond the limits. */
int events_add(struct events *events, enum byte_order order, const uint8_t *attr, size_t attr_size,
               const uint8_t *ids, size_t n_ids);
void events_sort(struct events *events);
bool events_have_id(struct events *events, uint64_t id);
void events_done(struct events *events);

/* The index of the event that has `id`, or -ENOENT. */
ssize_t events_find(struct events *events, uint64_t id);

/* `name` need not end within its `size`. Returns 0 or -ENOMEM. */
int events_set_name(struct events *events, size_t index, const uint8_t *name, size_t size);

/* Returns NULL if the recording has no events. */
const struct event *events_of_sample(struct events *events, enum byte_order order,
                                     const struct record *record);

/* Returns false for a record that is too short. `body` is the size of its fixed part. */
bool events_read_trailer(struct events *events, enum byte_order order, const struct record *record,
                         size_t body, struct trailer *ret);

/* Returns 0 for a record that has no time, as those of perf's own making. */
uint64_t events_read_time(struct events *events, enum byte_order order, const struct record *record);

/* Whether samples hold a copy of the user's stack. */
bool events_copy_stacks(const struct events *events);
