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
#define SMALLEST_PAGE 4096
/* Enough to pass a sample with a full call chain. */
#define MAX_WORDS_BETWEEN 160

const volatile __u32 page_shift, page_offset_mask;

/* NOLINTBEGIN(performance-no-int-to-ptr) */

struct ring_search {
	__u64 pages; /* the address of rb->data_pages */
	__u64 page_mask;
	__u64 shift, offset_mask; /* of a page */
	__u64 offset;             /* where the record begins if nothing has been written since */
	__u64 start;
	__u64 size;
	__u64 time_offset;
};

static __always_inline struct ring_search begin_search(__u64 ring_address, const struct record_layout *layout,
                                                       struct perf_mmap_event *mmap, bool direct_loads)
{
	__u64 path_size = (__u32)READ(mmap, file_size);
	struct ring_search search = {
		.pages = ring_address + bpf_core_field_offset(struct perf_buffer, data_pages),
		.shift = page_shift,
		.offset_mask = page_offset_mask,
		.start = READ(mmap, event_id.start),
		.size = layout->size + path_size,
		.time_offset = layout->time_offset + path_size,
	};
	struct perf_buffer *ring = CAST(struct perf_buffer, (void *)ring_address);

	search.page_mask = (__u32)READ(ring, nr_pages) - 1;
	if (bpf_core_field_exists(ring->page_order)) {
		search.shift += (__u32)READ(ring, page_order);
		search.offset_mask = (1ULL << search.shift) - 1;
	}
	search.offset = READ(ring, head.a.counter) - (layout->backward ? 0 : search.size);
	return search;
}

static __always_inline __u64 address_in_ring(const struct ring_search *search, __u64 offset,
                                             bool direct_loads)
{
	__u64 index = offset >> search->shift;
	__u64 page = read_word((void *)(search->pages + (index & search->page_mask) * sizeof(__u64)),
	                       direct_loads);

	return page + (offset & search->offset_mask);
}

static __always_inline bool is_the_record(const struct ring_search *search, __u64 header, __u64 start,
                                          bool direct_loads)
{
	union {
		__u64 word;
		struct perf_event_header header;
	} first = {read_word((void *)header, direct_loads)};

	return first.header.type == PERF_RECORD_MMAP2 && first.header.size == search->size &&
	       read_word((void *)start, direct_loads) == search->start;
}

/*
 * For a record that crosses a page, or that a sample has followed. Returns its time, or 0. It is global so
 * that the verifier goes through the loop once, and not once for each way to get here.
 */
__u64 search_record_time(__u64 ring, const struct record_layout *layout, __u64 mmap);
__noinline __u64 search_record_time(__u64 ring, const struct record_layout *layout, __u64 mmap)
{
	struct ring_search search;
	__s64 step;

	if (!layout)
		return 0;
	search = begin_search(ring, layout, (void *)mmap, false);
	step = layout->backward ? 8 : -8; /* away from the head */
	for (int words = 0; words <= MAX_WORDS_BETWEEN; words++) {
		__u64 offset = search.offset + words * step;

		if (is_the_record(&search, address_in_ring(&search, offset, false),
		                  address_in_ring(&search, offset + MMAP2_START, false), false))
			return read_word((void *)address_in_ring(&search, offset + search.time_offset, false),
			                 false);
	}
	return 0;
}

/* See struct sighting_key. `flags` are those of the event's attr. */
static __always_inline __u32 record_clock(struct perf_event *event, __u64 flags)
{
	return flags & ATTR_FLAG(use_clockid) ? event->attr.clockid + 1 : 0;
}

/* A record may have no time, or one on a clock that can be set back. */
static __always_inline struct record_layout record_layout(struct perf_event *event, __u64 flags, __u32 clock)
{
	__u64 sample_type = event->attr.sample_type;

	if (!(flags & ATTR_FLAG(sample_id_all)) || !(sample_type & PERF_SAMPLE_TIME) ||
	    clock == CLOCK_REALTIME + 1 || clock == CLOCK_TAI + 1)
		return (struct record_layout){};
	return (struct record_layout){
		.size = MMAP2_PATH + event->id_header_size,
		.time_offset = MMAP2_PATH + (sample_type & PERF_SAMPLE_TID ? sizeof(__u64) : 0),
		.backward = (flags & ATTR_FLAG(write_backward)) != 0,
	};
}

/* Returns 0 if the record has no time of use, or cannot be found. `address` is `mmap` as a plain number. */
static __always_inline __u64 record_time(struct perf_event *event, const struct record_layout *layout,
                                         struct perf_mmap_event *mmap, void *address, bool direct_loads)
{
	struct ring_search search;
	__u64 ring, record;

	if (layout->size == 0)
		return 0;
	ring = read_word(&event->rb, direct_loads);
	search = begin_search(ring, layout, mmap, direct_loads);
	record = address_in_ring(&search, search.offset, direct_loads);
	if (search.offset % SMALLEST_PAGE + search.size <= SMALLEST_PAGE &&
	    is_the_record(&search, record, record + MMAP2_START, direct_loads))
		return read_word((void *)(record + search.time_offset), direct_loads);
	return search_record_time(ring, layout, (__u64)address);
}

/* NOLINTEND(performance-no-int-to-ptr) */
