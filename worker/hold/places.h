/* SPDX-License-Identifier: GPL-2.0-only */
/* Remembers for a few seconds what is mapped where, since a JIT's frames fail at every sample. */
#pragma once

#include "worker/hold/process.h"

#define MAX_PLACES 1024

struct place {
	struct region region;
	uint64_t program;
	int64_t seen_ns;
	bool is_pending;
	enum region_kind kind;
	struct hold_key file;
};

struct hold_places {
	struct place ring[MAX_PLACES];
	size_t next;
};

/* Returns NULL if the process is being read: ask again after the next job has ended. */
const struct place *places_find(struct hold_places *places, const struct hold_frame *frame);
