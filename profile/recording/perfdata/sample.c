/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/perfdata/sample.h"

#include <assert.h>

#include "lib/macro.h"

struct fields {
	enum byte_order order;
	const uint8_t *next, *end;
};

static inline struct sample_items take(struct fields *fields, uint64_t count, size_t item_size)
{
	struct sample_items items = {.bytes = fields->next, .count = count};
	size_t left = (size_t)(fields->end - fields->next);

	if (count <= left && count * item_size <= left) {
		fields->next += count * item_size;
	} else {
		items.count = left / item_size;
		fields->next = fields->end;
	}
	return items;
}

static inline uint64_t take_word(struct fields *fields)
{
	struct sample_items word = take(fields, 1, 8);

	return word.count > 0 ? load64(fields->order, word.bytes) : 0;
}

static void take_counters(struct fields *fields, uint64_t format, struct sample *sample)
{
	size_t n_times =
		!!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) + !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING);
	uint64_t count = 1;

	/* A group has its times before its counters, and a single counter has them after its value. */
	if (format & PERF_FORMAT_GROUP) {
		count = take_word(fields);
		take(fields, TAKE_VALUE(n_times, 0), 8);
	}
	sample->counter_id_at = 8 * (1 + n_times);
	sample->counter_size = sample->counter_id_at + (format & PERF_FORMAT_ID ? 8 : 0) +
	                       (format & PERF_FORMAT_LOST ? 8 : 0);
	sample->counters = take(fields, count, sample->counter_size);
	if (!(format & PERF_FORMAT_ID))
		sample->counters.count = 0;
}

static void take_branches(struct fields *fields, uint64_t type, struct sample *sample)
{
	uint64_t count = take_word(fields);

	if (type & PERF_SAMPLE_BRANCH_HW_INDEX)
		take_word(fields);
	sample->branches = take(fields, count, BRANCH_SIZE);
	if (type & BRANCH_TYPE_COUNTERS)
		take(fields, count, 8);
}

static void take_stack(struct fields *fields, struct sample *sample)
{
	uint64_t used;

	sample->stack = take(fields, take_word(fields), 1);
	used = sample->stack.count > 0 ? take_word(fields) : 0;
	sample->stack.count = MIN(sample->stack.count, used);
}

void sample_parse(const struct event *event, enum byte_order order, const struct record *record,
                  struct sample *ret)
{
	const struct layout *layout = &event->layout;
	const uint8_t *bytes = record->bytes;
	struct fields fields = {
		.order = order, .next = bytes + layout->sample_size, .end = bytes + record->size};
	uint64_t type = event->sample_type;

	assert(record->size >= layout->sample_size);

	/* Field by field, since clearing it all at once takes as long as the rest. */
	ret->ip = layout->sample_ip ? load64(order, bytes + layout->sample_ip) : 0;
	ret->time = layout->sample_time ? load64(order, bytes + layout->sample_time) : 0;
	ret->pid = layout->sample_pid ? load32(order, bytes + layout->sample_pid) : UINT32_MAX;
	ret->tid = layout->sample_pid ? load32(order, bytes + layout->sample_pid + 4) : UINT32_MAX;
	ret->counters = ret->chain = ret->branches = ret->registers = ret->stack = (struct sample_items){};
	ret->abi = 0;

	take(&fields, !!(type & PERF_SAMPLE_STREAM_ID) + !!(type & PERF_SAMPLE_CPU), 8);
	ret->period = type & PERF_SAMPLE_PERIOD ? take_word(&fields) : event->period;
	if (type & PERF_SAMPLE_READ)
		take_counters(&fields, event->read_format, ret);
	if (type & PERF_SAMPLE_CALLCHAIN)
		ret->chain = take(&fields, take_word(&fields), 8);
	if (!event_hides_callers(event))
		return;

	if (type & PERF_SAMPLE_RAW) {
		struct sample_items size = take(&fields, 1, 4);

		take(&fields, size.count > 0 ? load32(order, size.bytes) : 0, 1);
	}
	if (type & PERF_SAMPLE_BRANCH_STACK)
		take_branches(&fields, event->branch_type, ret);
	if (type & PERF_SAMPLE_REGS_USER)
		ret->abi = take_word(&fields);
	if (ret->abi != 0) {
		size_t count = (size_t)__builtin_popcountll(event->user_registers);

		ret->registers = take(&fields, count, 8);
		if (ret->registers.count < count)
			ret->abi = 0;
	}
	if (type & PERF_SAMPLE_STACK_USER)
		take_stack(&fields, ret);
}
