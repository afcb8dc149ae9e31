/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/perfdata/events.h"

#include <inttypes.h>
#include <stddef.h>

#include "lib/array.h"

/* Attributes come first in a pipe. A stream that keeps adding them must not cost a sort each time. */
#define MAX_SORTS 32

#define ATTR_FLAGS (offsetof(struct perf_event_attr, read_format) + 8)

#define MAX_NAME_LENGTH 255

enum {
	FLAG_INHERIT = 1,
	FLAG_EXCLUDE_KERNEL = 5,
	FLAG_FREQUENCY = 10,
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
	if (!has_trailer)
		return layout;

	size = &layout.trailer_size;
	identifier = place_backward(size, type & PERF_SAMPLE_IDENTIFIER);
	place_backward(size, type & PERF_SAMPLE_CPU);
	place_backward(size, type & PERF_SAMPLE_STREAM_ID);
	id = place_backward(size, type & PERF_SAMPLE_ID);
	layout.trailer_time = place_backward(size, type & PERF_SAMPLE_TIME);
	layout.trailer_pid = place_backward(size, type & PERF_SAMPLE_TID);
	layout.trailer_id = identifier ?: id;
	return layout;
}

/* For a recording that does not name its events. */
static char *make_name(uint32_t type, uint64_t config)
{
	static const char *const hardware[] = {"cycles",
	                                       "instructions",
	                                       "cache-references",
	                                       "cache-misses",
	                                       "branches",
	                                       "branch-misses",
	                                       "bus-cycles",
	                                       "stalled-cycles-frontend",
	                                       "stalled-cycles-backend",
	                                       "ref-cycles"};
	static const char *const software[] = {
		"cpu-clock",    "task-clock",   "page-faults",      "context-switches", "cpu-migrations",
		"minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy"};
	char *name;

	if (type == PERF_TYPE_HARDWARE && config < ARRAY_SIZE(hardware))
		return strdup(hardware[config]);
	if (type == PERF_TYPE_SOFTWARE && config < ARRAY_SIZE(software))
		return strdup(software[config]);
	return asprintf(&name, "event-%" PRIu32 "-0x%" PRIx64, type, config) < 0 ? NULL : name;
}

/* An older attribute lacks the later fields. */
static uint64_t attr_word(enum byte_order order, const uint8_t *attr, size_t attr_size, size_t offset)
{
	return offset + 8 <= attr_size ? load64(order, attr + offset) : 0;
}

static struct event make_event(enum byte_order order, const uint8_t *attr, size_t attr_size)
{
#define WORD(field) attr_word(order, attr, attr_size, offsetof(struct perf_event_attr, field))
	uint32_t type = load32(order, attr + offsetof(struct perf_event_attr, type));

	return (struct event){
		.layout = make_layout(WORD(sample_type), attr_flag(order, attr, FLAG_SAMPLE_ID_ALL)),
		.name = make_name(type, WORD(config)),
		.period_is_ns = type == PERF_TYPE_SOFTWARE && WORD(config) <= PERF_COUNT_SW_TASK_CLOCK,
		.inherited = attr_flag(order, attr, FLAG_INHERIT),
		.period = attr_flag(order, attr, FLAG_FREQUENCY) ? 1 : WORD(sample_period),
		.sample_type = WORD(sample_type),
		.read_format = WORD(read_format),
		.branch_type = WORD(branch_sample_type),
		.user_registers = WORD(sample_regs_user),
	};
#undef WORD
}

int events_add(struct events *events, enum byte_order order, const uint8_t *attr, size_t attr_size,
               const uint8_t *ids, size_t n_ids)
{
	size_t clock_id = offsetof(struct perf_event_attr, clockid);
	const struct layout *first;
	struct event event;

	if (events->n_events >= EVENTS_MAX_ATTRS || n_ids > EVENTS_MAX_IDS - events->n_ids ||
	    events->n_sorts > MAX_SORTS)
		return -E2BIG;
	if (!ARRAY_RESERVE(events->list, events->room, events->n_events + 1) ||
	    !ARRAY_RESERVE(events->ids, events->ids_room, events->n_ids + n_ids))
		return -ENOMEM;
	event = make_event(order, attr, attr_size);
	if (!event.name)
		return -ENOMEM;

	for (size_t i = 0; i < n_ids; i++)
		events->ids[events->n_ids++] =
			(struct event_id){.id = load64(order, ids + 8 * i), .event = events->n_events};
	events->list[events->n_events++] = event;

	first = &events->list->layout;
	events->layouts_differ |= memcmp(&event.layout, first, sizeof(*first)) != 0;
	events->samples_differ |= event.layout.sample_time != first->sample_time ||
	                          event.layout.sample_pid != first->sample_pid;
	memset(events->recent, 0, sizeof(events->recent));
	events->want_build_id |= attr_flag(order, attr, FLAG_BUILD_ID);
	events->include_kernel |= !attr_flag(order, attr, FLAG_EXCLUDE_KERNEL);
	events->count_lost |= (event.read_format & PERF_FORMAT_LOST) != 0;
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
	for (size_t i = 0; i < events->n_events; i++)
		free(events->list[i].name);
	free(events->list);
	free(events->ids);
}

ssize_t events_find(struct events *events, uint64_t id)
{
	const struct event_id key = {.id = id}, *found = NULL;

	events_sort(events);
	if (events->n_ids > 0)
		found = bsearch(&key, events->ids, events->n_ids, sizeof(key), compare_ids);
	return found ? (ssize_t)found->event : -ENOENT;
}

bool events_have_id(struct events *events, uint64_t id)
{
	return events_find(events, id) >= 0;
}

uint64_t events_read_time(struct events *events, enum byte_order order, const struct record *record)
{
	const struct event *event;
	struct trailer trailer;

	if (record->type >= RECORD_ATTR)
		return 0;
	if (record->type != PERF_RECORD_SAMPLE)
		return events_read_trailer(events, order, record, RECORD_HEADER_SIZE, &trailer) ? trailer.time
		                                                                                : 0;
	event = events_of_sample(events, order, record);
	if (!event || !event->layout.sample_time || record->size < event->layout.sample_size)
		return 0;
	return load64(order, record->bytes + event->layout.sample_time);
}

bool events_copy_stacks(const struct events *events)
{
	for (size_t i = 0; i < events->n_events; i++)
		if (events->list[i].sample_type & PERF_SAMPLE_STACK_USER)
			return true;
	return false;
}

int events_set_name(struct events *events, size_t index, const uint8_t *name, size_t size)
{
	char *copy;

	if (index >= events->n_events || size == 0 || name[0] == '\0')
		return 0;
	copy = strndup((const char *)name, MIN(size, MAX_NAME_LENGTH));
	if (!copy)
		return -ENOMEM;
	free(events->list[index].name);
	events->list[index].name = copy;
	return 0;
}

/* Like perf, takes an unknown ID for the first event's: synthesized records carry 0. */
static const struct event *event_by_id(struct events *events, uint64_t id)
{
	struct event_id *recent = &events->recent[id % EVENTS_RECENT_IDS];

	if (recent->id != id) {
		ssize_t found = events_find(events, id);

		*recent = (struct event_id){.id = id, .event = (size_t)MAX(found, 0)};
	}
	return &events->list[recent->event];
}

const struct event *events_of_sample(struct events *events, enum byte_order order,
                                     const struct record *record)
{
	size_t id_at = events->n_events > 1 ? events->list->layout.sample_id : 0;

	if (id_at == 0 || id_at + 8 > record->size)
		return events->list;
	return event_by_id(events, load64(order, record->bytes + id_at));
}

bool events_read_trailer(struct events *events, enum byte_order order, const struct record *record,
                         size_t body, struct trailer *ret)
{
	const uint8_t *end = record->bytes + record->size;
	const struct layout *layout;

	*ret = (struct trailer){};
	if (events->n_events == 0)
		return record->size >= body;
	layout = &events->list->layout;
	if (events->layouts_differ && layout->trailer_id && layout->trailer_id <= record->size)
		layout = &event_by_id(events, load64(order, end - layout->trailer_id))->layout;
	if (record->size < body + layout->trailer_size)
		return false;

	ret->size = layout->trailer_size;
	ret->has_time = layout->trailer_time != 0;
	if (layout->trailer_time)
		ret->time = load64(order, end - layout->trailer_time);
	if (layout->trailer_pid) {
		ret->pid = load32(order, end - layout->trailer_pid);
		ret->tid = load32(order, end - layout->trailer_pid + 4);
	}
	if (layout->trailer_id)
		ret->event_id = load64(order, end - layout->trailer_id);
	return true;
}
