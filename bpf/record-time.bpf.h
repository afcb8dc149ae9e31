/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Reads the time of the MMAP2 record that the kernel has just written, from the ring itself. That is the very
 * number that the recording will hold, so a repair needs no conversion between clocks.
 *
 *                 header   start   path   pid, tid   time   ...
 *     forward:  | 0        16      72     72 + path's size      | a sample, now and then | <- head
 *
 * A ring that is written backward has its head at the other end.
 */
#pragma once

#include <linux/time.h>

#include "bpf/kernel.bpf.h"

#define MMAP2_START 16
#define MMAP2_PATH 72
/* Enough to pass a sample with a full call chain. */
#define MAX_WORDS_BETWEEN 160

const volatile __u32 page_shift;

struct ring_search {
	__u64 pages; /* the address of rb->data_pages */
	__u64 page_mask;
	__u64 shift;
	__u64 offset; /* where the record begins if nothing has been written since */
	__u64 start;
	__u32 size;
	__s32 step; /* away from the head */
};

static __always_inline __u64 ring_word(const struct ring_search *search, __u64 offset, bool direct_loads)
{
	/* NOLINTBEGIN(performance-no-int-to-ptr) */
	__u64 index = offset >> search->shift & search->page_mask;
	__u64 page = read_word((void *)(search->pages + index * sizeof(__u64)), direct_loads);

	return read_word((void *)(page + (offset & ((1ULL << search->shift) - 1))), direct_loads);
	/* NOLINTEND(performance-no-int-to-ptr) */
}

static __always_inline bool record_is_at(const struct ring_search *search, __u64 offset, bool direct_loads)
{
	union {
		__u64 word;
		struct perf_event_header header;
	} first = {ring_word(search, offset, direct_loads)};

	return first.header.type == PERF_RECORD_MMAP2 && first.header.size == search->size &&
	       ring_word(search, offset + MMAP2_START, direct_loads) == search->start;
}

/*
 * Returns how many words lie between the record and the head, or 0 if it is not found. It is global so that
 * the verifier goes through the loop once, and not once for each way to get here.
 */
int look_further(const struct ring_search *search);
__noinline int look_further(const struct ring_search *search)
{
	for (int words = 1; search && words <= MAX_WORDS_BETWEEN; words++)
		if (record_is_at(search, search->offset + (__s64)words * search->step, false))
			return words;
	return 0;
}

/* See struct sighting_key. `flags` are those of the event's attr. */
static __always_inline __u32 record_clock(struct perf_event *event, __u64 flags)
{
	return flags & ATTR_FLAG(use_clockid) ? event->attr.clockid + 1 : 0;
}

/* Returns 0 if the record has no time, cannot be found, or is on a clock that can be set back. */
static __always_inline __u64 record_time(struct perf_event *event, __u64 flags, struct perf_mmap_event *mmap,
                                         __u32 clock, bool direct_loads)
{
	__u64 sample_type = event->attr.sample_type;
	void *address = (void *)read_word(&event->rb, direct_loads); /* NOLINT(performance-no-int-to-ptr) */
	struct perf_buffer *ring = CAST(struct perf_buffer, address);
	__u32 trailer = MMAP2_PATH + READ(mmap, file_size);
	struct ring_search search = {
		.pages = (__u64)address + bpf_core_field_offset(struct perf_buffer, data_pages),
		.page_mask = READ(ring, nr_pages) - 1,
		.shift = page_shift,
		.offset = READ(ring, head.a.counter),
		.start = READ(mmap, event_id.start),
		.size = trailer + event->id_header_size,
		.step = sizeof(__u64),
	};

	if (!(flags & ATTR_FLAG(sample_id_all)) || !(sample_type & PERF_SAMPLE_TIME) ||
	    clock == CLOCK_REALTIME + 1 || clock == CLOCK_TAI + 1)
		return 0;
	if (bpf_core_field_exists(ring->page_order))
		search.shift += READ(ring, page_order);
	if (!(flags & ATTR_FLAG(write_backward))) {
		search.offset -= search.size;
		search.step = -search.step;
	}

	if (!record_is_at(&search, search.offset, direct_loads)) {
		int words = look_further(&search);

		if (words == 0)
			return 0;
		search.offset += (__s64)words * search.step;
	}
	if (sample_type & PERF_SAMPLE_TID)
		trailer += sizeof(__u64);
	return ring_word(&search, search.offset + trailer, direct_loads);
}
