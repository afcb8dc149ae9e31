/* SPDX-License-Identifier: GPL-2.0-only */
/* A perf event on this thread, and what its ring holds. Errors are silent. */
#pragma once

#include <stdint.h>

#include "lib/macro.h"

struct ring;

struct ring_counts {
	uint64_t mmaps;
	uint64_t missing;
	uint64_t lost;
};

/* These return 0 or a negative errno. The first event asks for MMAP2 records with build IDs. */
int ring_open_for_mappings(struct ring **ret);
/* This one gets a record with its time whenever the thread is given a name. */
int ring_open_for_names(struct ring **ret);
void ring_free(struct ring *ring);
DEFINE_CLEANUP(struct ring *, ring_free)

/* The event's PERF_FORMAT_ID. */
uint64_t ring_event_id(const struct ring *ring);

/* Returns all records so far. The ring is never drained, and has room for some dozens of them. */
const uint8_t *ring_records(const struct ring *ring, size_t *ret_size);

int ring_count(const struct ring *ring, struct ring_counts *ret);

/* Adds the MMAP2 records of files among `records`. Returns -EBADMSG if one is cut short. */
int ring_count_records(const void *records, size_t size, struct ring_counts *counts);
