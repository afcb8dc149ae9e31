/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/perfdata/events.h"

#include <stddef.h>

#include "lib/array.h"

/* Attributes come first in a pipe. A stream that keeps adding them must not cost a sort each time. */
#define MAX_SORTS 32

#define ATTR_FLAGS (offsetof(struct perf_event_attr, read_format) + 8)

#define FIELDS_BEFORE_CHAIN (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD)
#define FIELDS_WITH_CALLERS (PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_BRANCH_STACK)

enum {
	FLAG_SAMPLE_ID_ALL = 18,
	FLAG_USE_CLOCKID = 25,
	FLAG_BUILD_ID = 34,
};

/* Big-endian compilers fill a bit field from the top. */
static bool attr_flag(enum byte_order order, const uint8_t *attr, unsigned bit)
{
	return load64(order, attr + ATTR_FLAGS) >> (order == ORDER_BIG ? 63 - bit : bit) & 1;
}

/* Gives the next 8 bytes to a field that is present, and returns where it starts. */
static uint8_t place_forward(uint8_t *size, bool present)
{
	return present ? (uint8_t)((*size += 8) - 8) : 0;
}

static uint8_t place_backward(uint8_t *size, bool present)
{
	return present ? (*size += 8) : 0;
}

static struct layout make_layout(uint64_t type, bool has_trailer)
{
	struct layout layout = {.sample_size = RECORD_HEADER_SIZE};
	uint8_t *size = &layout.sample_size;
	uint8_t identifier, id;

	identifier = place_forward(size, type & PERF_SAMPLE_IDENTIFIER);
	layout.sample_ip = place_forward(size, type & PERF_SAMPLE_IP);
	layout.sample_pid = place_forward(size, type & PERF_SAMPLE_TID);
	layout.sample_time = place_forward(size, type & PERF_SAMPLE_TIME);
	place_forward(size, type & PERF_SAMPLE_ADDR);
	id = place_forward(size, type & PERF_SAMPLE_ID);
	layout.sample_id = identifier ?: id;

	/* Counter values come before the chain, and vary in size. Such recordings are rare. */
	if ((type & PERF_SAMPLE_CALLCHAIN) && !(type & PERF_SAMPLE_READ))
		layout.sample_chain = *size + 8 * __builtin_popcountll(type & FIELDS_BEFORE_CHAIN);
	layout.hidden_callers =
		(type & FIELDS_WITH_CALLERS) || ((type & PERF_SAMPLE_CALLCHAIN) && !layout.sample_chain);
	if (!has_trailer)
		return layout;

	size = &layout.trailer_size;
	identifier = place_backward(size, type & PERF_SAMPLE_IDENTIFIER);
	place_backward(size, type & PERF_SAMPLE_CPU);
	place_backward(size, type & PERF_SAMPLE_STREAM_ID);
	id = place_backward(size, type & PERF_SAMPLE_ID);
	layout.trailer_time = place_backward(size, type & PERF_SAMPLE_TIME);
	place_backward(size, type & PERF_SAMPLE_TID);
	layout.trailer_id = identifier ?: id;
	return layout;
}

int events_add(struct events *events, enum byte_order order, const uint8_t *attr, size_t attr_size,
               const uint8_t *ids, size_t n_ids)
{
	uint64_t type = load64(order, attr + offsetof(struct perf_event_attr, sample_type));
	uint64_t format = load64(order, attr + offsetof(struct perf_event_attr, read_format));
	struct layout layout = make_layout(type, attr_flag(order, attr, FLAG_SAMPLE_ID_ALL));
	size_t clock_id = offsetof(struct perf_event_attr, clockid);

	if (events->n_layouts >= EVENTS_MAX_ATTRS || n_ids > EVENTS_MAX_IDS - events->n_ids ||
	    events->n_sorts > MAX_SORTS)
		return -E2BIG;
	if (!ARRAY_RESERVE(events->layouts, events->layouts_room, events->n_layouts + 1) ||
	    !ARRAY_RESERVE(events->ids, events->ids_room, events->n_ids + n_ids))
		return -ENOMEM;

	for (size_t i = 0; i < n_ids; i++)
		events->ids[events->n_ids++] =
			(struct event_id){load64(order, ids + 8 * i), events->n_layouts};
	events->layouts[events->n_layouts++] = layout;

	events->layouts_differ |= memcmp(&layout, events->layouts, sizeof(layout)) != 0;
	events->times_differ |= layout.sample_time != events->layouts->sample_time;
	events->last_found = (struct event_id){};
	events->want_build_id |= attr_flag(order, attr, FLAG_BUILD_ID);
	events->count_lost |= (format & PERF_FORMAT_LOST) != 0;
	if (attr_flag(order, attr, FLAG_USE_CLOCKID) && attr_size >= clock_id + 4) {
		events->use_clock_id = true;
		events->clock_id = (int)load32(order, attr + clock_id);
	}
	return 0;
}

static int compare_ids(const void *a, const void *b)
{
	return COMPARE(((const struct event_id *)a)->id, ((const struct event_id *)b)->id);
}

void events_sort(struct events *events)
{
	if (events->n_sorted == events->n_ids)
		return;
	qsort(events->ids, events->n_ids, sizeof(*events->ids), compare_ids);
	events->n_sorted = events->n_ids;
	events->n_sorts++;
}

void events_done(struct events *events)
{
	free(events->layouts);
	free(events->ids);
}

static const struct event_id *find_id(struct events *events, uint64_t id)
{
	const struct event_id key = {.id = id};

	events_sort(events);
	return events->n_ids > 0 ? bsearch(&key, events->ids, events->n_ids, sizeof(key), compare_ids) : NULL;
}

bool events_have_id(struct events *events, uint64_t id)
{
	return find_id(events, id) != NULL;
}

/* Like perf, takes an unknown ID for the first event's: synthesized records carry 0. */
static const struct layout *layout_by_id(struct events *events, uint64_t id)
{
	if (id != events->last_found.id) {
		const struct event_id *found = find_id(events, id);

		events->last_found = (struct event_id){id, found ? found->layout : 0};
	}
	return &events->layouts[events->last_found.layout];
}

bool events_read_sample(struct events *events, enum byte_order order, const struct record *record,
                        struct sample *ret)
{
	const struct layout *layout = events->layouts;

	*ret = (struct sample){};
	if (!layout)
		return true;
	if (events->layouts_differ && layout->sample_id && layout->sample_id + 8 <= record->size)
		layout = layout_by_id(events, load64(order, record->bytes + layout->sample_id));
	if (record->size < layout->sample_size)
		return false;

	if (layout->sample_time)
		ret->time = load64(order, record->bytes + layout->sample_time);
	if (layout->sample_ip && layout->sample_pid) {
		ret->ip = load64(order, record->bytes + layout->sample_ip);
		ret->pid = load32(order, record->bytes + layout->sample_pid);
		ret->located = true;
	}
	ret->hidden_callers = layout->hidden_callers;
	if (layout->sample_chain && layout->sample_chain + 8 <= record->size) {
		size_t room = (size_t)(record->size - layout->sample_chain - 8) / 8;

		ret->chain = record->bytes + layout->sample_chain + 8;
		ret->chain_length = MIN(load64(order, record->bytes + layout->sample_chain), room);
	}
	return true;
}

bool events_read_trailer(struct events *events, enum byte_order order, const struct record *record,
                         size_t body, struct trailer *ret)
{
	const struct layout *layout = events->layouts;
	const uint8_t *end = record->bytes + record->size;

	*ret = (struct trailer){};
	if (!layout)
		return record->size >= body;
	if (events->layouts_differ && layout->trailer_id && layout->trailer_id <= record->size)
		layout = layout_by_id(events, load64(order, end - layout->trailer_id));
	if (record->size < body + layout->trailer_size)
		return false;

	ret->size = layout->trailer_size;
	ret->has_time = layout->trailer_time != 0;
	if (layout->trailer_time)
		ret->time = load64(order, end - layout->trailer_time);
	if (layout->trailer_id)
		ret->event_id = load64(order, end - layout->trailer_id);
	return true;
}
