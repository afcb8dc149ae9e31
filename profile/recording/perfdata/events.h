/* SPDX-License-Identifier: GPL-2.0-only */
/* A recording's event attributes, which say where the fields of its records are. */
#pragma once

#include "profile/recording/perfdata/format.h"

#define EVENTS_MAX_ATTRS 65536
#define EVENTS_MAX_IDS (1 << 22)

/* Offsets from the start of a sample, and from the end of any other record. 0 means absent. */
struct layout {
	uint8_t sample_ip, sample_pid, sample_time, sample_id, sample_size;
	uint8_t sample_chain;
	bool hidden_callers; /* perf finds callers that the call chain does not list */
	uint8_t trailer_time, trailer_id, trailer_size;
};

struct event_id {
	uint64_t id;
	size_t layout;
};

struct events {
	struct layout *layouts;
	size_t n_layouts, layouts_room;
	struct event_id *ids;
	size_t n_ids, ids_room, n_sorted;
	unsigned n_sorts;
	bool layouts_differ;
	bool times_differ;          /* samples have their time in different places */
	struct event_id last_found; /* at first what an unknown ID gives */

	/* True if so for any event. */
	bool want_build_id;
	bool count_lost;

	bool use_clock_id;
	int clock_id;
};

struct sample {
	uint64_t ip;
	uint64_t time;
	uint32_t pid;
	bool located;         /* has both ip and pid */
	bool hidden_callers;  /* it may have callers that are not in `chain` */
	const uint8_t *chain; /* addresses and PERF_CONTEXT_* marks, 8 bytes each */
	size_t chain_length;
};

/* What the kernel appends to records other than samples. A field that is absent reads 0. */
struct trailer {
	uint64_t time;
	uint64_t event_id;
	size_t size;
	bool has_time;
};

/* `attr_size` is at least PERF_ATTR_SIZE_VER0. Returns -E2BIG beyond the limits. */
int events_add(struct events *events, enum byte_order order, const uint8_t *attr, size_t attr_size,
               const uint8_t *ids, size_t n_ids);
void events_sort(struct events *events);
bool events_have_id(struct events *events, uint64_t id);
void events_done(struct events *events);

/* These return false for a record that is too short. `body` is the size of its fixed part. */
bool events_read_sample(struct events *events, enum byte_order order, const struct record *record,
                        struct sample *ret);
bool events_read_trailer(struct events *events, enum byte_order order, const struct record *record,
                         size_t body, struct trailer *ret);
