/* SPDX-License-Identifier: GPL-2.0-only */
/* What one reading of a recording shows: its counts, and its distinct mappings. */
#pragma once

#include "profile/recording/ranges.h"
#include "profile/recording/recording.h"

#define RECENT_MAPPINGS 251

enum scan_depth {
	SCAN_MAPPINGS,    /* all records */
	SCAN_CODE,        /* and jits_find() tells the JITs apart, so that a replay can place every frame */
	SCAN_SAMPLES_ALL, /* and hits_count() counts the samples of each mapping */
};

struct record_counts {
	uint64_t records, mmap, mmap2, sample, lost, lost_samples, namespaces;

	/* MMAP2 records that should have an ID. */
	uint64_t eligible, eligible_from_kernel, missing_from_kernel, missing_synthesized;
	uint64_t plain; /* MMAP records that could have one */

	uint64_t lost_by_rings, lost_by_events; /* the sums of the LOST and the LOST_SAMPLES records */
	uint64_t first_time, last_time;
	uint64_t first_sample_time, last_sample_time;
};

/* The two sums overlap, and either may be all that perf has written. */
static inline uint64_t record_counts_lost(const struct record_counts *counts)
{
	return MAX(counts->lost_by_rings, counts->lost_by_events);
}

struct scan {
	struct recording *recording;
	enum scan_depth depth;
	struct record_counts counts;
	uint8_t *sampled_pids; /* see scan_may_have_sampled() */

	struct mapping **mappings; /* sorted by path */
	size_t n_mappings, mappings_room;
	void *tree;
	struct mapping *recent[RECENT_MAPPINGS]; /* most records repeat a few files */

	/* The code that is in no file: MMAP_VDSO, MMAP_KSYMBOL, and both sorts of MMAP_ANONYMOUS. */
	struct mapping **memory;
	size_t n_memory, memory_room;

	/* Set by jits_find(). The JITs are in `memory` too. Here they are sorted by pid, and then by time. */
	struct mapping **jits;
	size_t n_jits;
	struct moved_text *moved_text;
	size_t n_moved_text, moved_text_room;
	bool jits_known;

	bool counted, samples_known; /* whether hits_count() has run, and has come to its end */
	bool out_of_order;           /* by more than a replay can mend */
};

/* Logs its error. A second run counts afresh and keeps the answers. */
int scan_run(struct scan *scan);
void scan_done(struct scan *scan);

/* False only if no process with this pid has a sample. */
bool scan_may_have_sampled(const struct scan *scan, uint32_t pid);

static inline bool scan_samples_exact(const struct scan *scan)
{
	return scan->samples_known && !scan->out_of_order;
}

static inline uint64_t counts_missing(const struct record_counts *counts)
{
	return counts->missing_from_kernel + counts->missing_synthesized;
}

/* The rest is in scan-mappings.c. */

/* Returns NULL for a record that maps no code. */
struct mapping *scan_find(struct scan *scan, const struct mmap *mmap);

/* Adds the record's mapping, which scan_find() has not found. Returns NULL when out of memory. */
struct mapping *scan_add(struct scan *scan, const struct mmap *mmap);
void scan_sort(struct scan *scan);

/*
 * For an identity that stood for several versions: moves the records from `time` on into a new, open mapping.
 * `time` lies after the mapping's `from_time`, and before that of any `later` one.
 * The counts are right again after the next scan_run(). Returns NULL when out of memory.
 */
struct mapping *scan_split(struct scan *scan, struct mapping *mapping, uint64_t time);

/* Gives each record of a mapping a number for its content, or 0 if that is not known. */
struct record_sorter {
	uint64_t (*variant_of)(const struct mapping *mapping, const struct mmap *record,
	                       const void *userdata);
	const void *userdata;
};

/*
 * For versions that ran side by side, which no time tells apart. After the next scan_run(), each record lies
 * in a mapping with its `variant`. `sorter` must last as long as records are looked up.
 */
static inline void scan_split_by(struct mapping *mapping, const struct record_sorter *sorter)
{
	mapping->sorter = sorter;
}

/* The last JIT with this pid that had begun by `time`, or NULL. */
struct mapping *scan_find_jit(const struct scan *scan, uint32_t pid, uint64_t time);

/* For a record of anonymous memory to which code was moved, gives that code's file and offset. Else NULL. */
const struct region *scan_find_moved_text(const struct scan *scan, const struct mmap *mmap);

/* For jits_find(). These return 0 or -ENOMEM. The last ends the adding, and takes over the JITs. */
int scan_set_aside(struct scan *scan, bool (*is_memory)(const struct mapping *mapping));
int scan_add_moved_text(struct scan *scan, uint32_t pid, const struct region *region);
int scan_adopt_jits(struct scan *scan, struct mapping **jits, size_t n_jits);
