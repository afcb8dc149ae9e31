/* SPDX-License-Identifier: GPL-2.0-only */
/* One reading of a recording: its counts, and its distinct mappings. */
#pragma once

#include "profile/recording/mapping.h"
#include "profile/recording/recording.h"

#define RECENT_MAPPINGS 251

enum scan_depth {
	SCAN_HEAD,            /* only what perf synthesizes at the start */
	SCAN_MAPPINGS,        /* all records */
	SCAN_SAMPLES_MISSING, /* and the samples in mappings that lack an ID */
	SCAN_SAMPLES_ALL,     /* the samples in all mappings, and their callers */
};

struct record_counts {
	uint64_t records, mmap, mmap2, sample, lost, lost_samples, namespaces;

	/* MMAP2 records that should have an ID. */
	uint64_t eligible, eligible_from_kernel, missing_from_kernel, missing_synthesized;
	uint64_t plain; /* MMAP records that could have one */

	uint64_t lost_by_rings, lost_by_events; /* the sums of the LOST and the LOST_SAMPLES records */
	uint64_t first_time, last_time;
	bool head_ended;
};

struct scan {
	struct recording *recording;
	enum scan_depth depth;
	struct record_counts counts;
	bool samples_known, samples_exact;

	struct mapping **mappings; /* sorted by path */
	size_t n_mappings, mappings_room;
	void *tree;
	struct mapping *recent[RECENT_MAPPINGS]; /* most records repeat a few files */

	/*
	 * Only with SCAN_SAMPLES_ALL. `memory` is the code that is in no file: one MMAP_VDSO, one
	 * MMAP_KSYMBOL, and one MMAP_ANONYMOUS for each process that mapped some. See also
	 * scan_set_aside_jit(). Stray samples lie in no mapping.
	 */
	struct mapping **memory;
	size_t n_memory, memory_room;
	uint64_t stray_user_samples, stray_kernel_samples;
};

/* Logs its error. A second run counts afresh and keeps the answers. */
int scan_run(struct scan *scan);
void scan_done(struct scan *scan);

struct mapping *scan_find(struct scan *scan, const struct mmap *mmap);

/*
 * For an identity that stood for several versions: moves the records from `time` on into a new, open mapping.
 * `time` lies after the mapping's `from_time`, and before that of any `later` one.
 * The counts are right again after the next scan_run(). Returns NULL when out of memory.
 */
struct mapping *scan_split(struct scan *scan, struct mapping *mapping, uint64_t time);

/*
 * A JIT's shared memory looks like a file until nobody has found an ID for it. This moves it to `memory` and
 * takes it out of the counts, so it comes after all origins have been asked. Returns 0 or -ENOMEM.
 */
int scan_set_aside_jit(struct scan *scan);

/* The mapping for the same records in another scan of the same recording. */
struct mapping *scan_find_twin(const struct scan *scan, const struct mapping *mapping);

static inline uint64_t counts_missing(const struct record_counts *counts)
{
	return counts->missing_from_kernel + counts->missing_synthesized;
}
