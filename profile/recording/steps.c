/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/steps.h"

#include "profile/recording/perfdata/sample.h"

_Static_assert(EVENTS_MAX_ATTRS - 1 <= UINT16_MAX, "an event's index must fit a step");

enum {
	USER_CHAIN_COOKIE = 8,
	USER_CHAIN_LENGTH = 16,
	USER_CHAIN_ADDRESSES = 24,
};

static inline struct perfdata *perfdata_of(const struct step_reader *reader)
{
	return reader->scan->recording->perfdata;
}

static int add_step(struct step_reader *reader, uint64_t time, size_t size, void *ret)
{
	reader->time = time;
	return timeline_add(reader->timeline, time, size, ret);
}

/* Takes the first word of each item. Returns the end of the copy. */
static inline uint64_t *copy_words(uint64_t *to, enum byte_order order, struct sample_items items,
                                   size_t item_size)
{
	if (items.count > 0 && item_size == 8 && (order == ORDER_BIG) == (BYTE_ORDER == BIG_ENDIAN))
		return mempcpy(to, items.bytes, 8 * items.count);
	for (size_t i = 0; i < items.count; i++)
		*to++ = load64(order, items.bytes + item_size * i);
	return to;
}

static int add_sample(struct step_reader *reader, const struct record *record)
{
	struct perfdata *perfdata = perfdata_of(reader);
	enum byte_order order = perfdata->order;
	const struct event *event = events_of_sample(&perfdata->events, order, record);
	struct sample_step *step;
	struct sample sample;
	uint64_t *words;
	size_t size;
	int r;

	if (!event || record->size < event->layout.sample_size)
		return 0;
	sample_parse(event, order, record, &sample);
	if (!(event->branch_type & PERF_SAMPLE_BRANCH_CALL_STACK))
		sample.branches.count = 0;
	if (!reader->wants_user_state || sample.abi == 0)
		sample.abi = sample.registers.count = sample.stack.count = 0;

	size = sizeof(*step) + sample.stack.count +
	       8 * (sample.chain.count + sample.branches.count + 2 * sample.counters.count +
	            sample.registers.count);
	/* If the other records have no times, the order of the file is all that there is. */
	r = add_step(reader, event->layout.trailer_time ? sample.time : 0, size, (void *)&step);
	if (r < 0)
		return r;

	*step = (struct sample_step){
		.step = {.task = {.pid = sample.pid, .tid = sample.tid},
	                 .kind = STEP_SAMPLE,
	                 .cpumode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK},
		.event = (uint16_t)(event - perfdata->events.list),
		.n_words = (uint16_t)howmany(size, 8),
		.n_chain = (uint16_t)sample.chain.count,
		.n_calls = (uint16_t)sample.branches.count,
		.n_counters = (uint16_t)sample.counters.count,
		.stack_size = (uint16_t)sample.stack.count,
		.n_registers = (uint8_t)sample.registers.count,
		.abi = (uint8_t)sample.abi,
		.time = sample.time,
		.ip = sample.ip,
		.period = sample.period,
	};
	words = copy_words(step->words, order, sample.chain, 8);
	words = copy_words(words, order, sample.branches, BRANCH_SIZE);
	for (size_t i = 0; i < sample.counters.count; i++) {
		const uint8_t *counter = sample.counters.bytes + i * sample.counter_size;

		*words++ = load64(order, counter + sample.counter_id_at);
		*words++ = load64(order, counter);
	}
	words = copy_words(words, order, sample.registers, 8);
	if (sample.stack.count > 0)
		memcpy(words, sample.stack.bytes, sample.stack.count);
	return 0;
}

static int add_user_chain(struct step_reader *reader, const struct record *record)
{
	struct perfdata *perfdata = perfdata_of(reader);
	struct sample_items chain = {.bytes = record->bytes + USER_CHAIN_ADDRESSES};
	struct user_chain_step *step;
	struct trailer trailer;
	int r;

	if (!events_read_trailer(&perfdata->events, perfdata->order, record, USER_CHAIN_ADDRESSES, &trailer))
		return 0;
	chain.count = MIN(load64(perfdata->order, record->bytes + USER_CHAIN_LENGTH),
	                  (record->size - USER_CHAIN_ADDRESSES - trailer.size) / 8);
	r = add_step(reader, trailer.time, sizeof(*step) + 8 * chain.count, (void *)&step);
	if (r < 0)
		return r;
	*step = (struct user_chain_step){
		.step = {.task = {.pid = trailer.pid, .tid = trailer.tid}, .kind = STEP_USER_CHAIN},
		.length = (uint32_t)chain.count,
		.cookie = load64(perfdata->order, record->bytes + USER_CHAIN_COOKIE),
	};
	copy_words(step->addresses, perfdata->order, chain, 8);
	return 0;
}

/* Only a file's records have an offset that means one. */
static uint64_t offset_of_start(const struct mmap *mmap, const struct mapping *mapping)
{
	switch (mapping ? mapping->kind : MMAP_OTHER) {
	case MMAP_FILE:
		return mmap->offset;
	case MMAP_KERNEL:
	case MMAP_ANONYMOUS:
		return mmap->start;
	default:
		return 0;
	}
}

static int add_map(struct step_reader *reader, const struct mmap *mmap)
{
	struct mapping *mapping = scan_find(reader->scan, mmap);
	struct map_step *step;
	int r;

	r = add_step(reader, mmap->trailer.time, sizeof(*step), (void *)&step);
	if (r < 0)
		return r;
	*step = (struct map_step){
		.step = {.task.pid = mmap->pid,
	                 .kind = STEP_MAP,
	                 .cpumode = mmap->in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
	                 .synthesized = mmap->synthesized,
	                 .writable = mmap->writable},
		.region = {.start = mmap->start,
	                   .end = mmap->start + MIN(mmap->length, UINT64_MAX - mmap->start),
	                   .offset = offset_of_start(mmap, mapping),
	                   .time = mmap->trailer.time,
	                   .mapping = mapping},
	};
	return 0;
}

static int add_task(struct step_reader *reader, const struct record *record)
{
	struct perfdata *perfdata = perfdata_of(reader);
	enum byte_order order = perfdata->order;
	bool is_comm = record->type == PERF_RECORD_COMM;
	struct task_step *step;
	struct trailer trailer;
	int r;

	if (!events_read_trailer(&perfdata->events, order, record, is_comm ? COMM_NAME : FORK_END, &trailer))
		return 0;
	r = add_step(reader, trailer.time, sizeof(*step), (void *)&step);
	if (r < 0)
		return r;
	*step = (struct task_step){.step.task.pid = load32(order, record->bytes + TASK_PID)};
	step->step.task.tid = load32(order, record->bytes + (is_comm ? COMM_TID : FORK_TID));
	if (is_comm) {
		step->step.kind = record->misc & PERF_RECORD_MISC_COMM_EXEC ? STEP_EXEC : STEP_COMM;
		memccpy(step->comm, record->bytes + COMM_NAME, 0,
		        MIN(record->size - COMM_NAME - trailer.size, COMM_SIZE - 1));
		return 0;
	}
	step->step.kind = record->type == PERF_RECORD_EXIT ? STEP_EXIT : STEP_FORK;
	step->step.synthesized = record->misc & PERF_RECORD_MISC_FORK_EXEC;
	step->parent.pid = load32(order, record->bytes + FORK_PARENT_PID);
	step->parent.tid = load32(order, record->bytes + FORK_PARENT_TID);
	return 0;
}

int steps_add_record(struct step_reader *reader, const struct part *part, const struct record *record)
{
	struct perfdata *perfdata = perfdata_of(reader);
	struct mmap mmap;

	/* A file begins with records that have no time, and they must not get ahead of the file before. */
	if (perfdata->is_series && reader->file != (size_t)(part - perfdata->parts)) {
		int r = timeline_finish(reader->timeline);

		if (r < 0)
			return r;
		reader->file = (size_t)(part - perfdata->parts);
	}
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		return reader->wants_samples ? add_sample(reader, record) : 0;
	case RECORD_CALLCHAIN_DEFERRED:
		return reader->wants_samples ? add_user_chain(reader, record) : 0;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return mmap_parse(perfdata, part, record, &mmap) < 0 || mmap.guest ? 0
		                                                                   : add_map(reader, &mmap);
	case PERF_RECORD_KSYMBOL:
		return mmap_parse_ksymbol(perfdata, record, &mmap) ? add_map(reader, &mmap) : 0;
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return add_task(reader, record);
	case RECORD_FINISHED_ROUND:
		return perfdata->is_directory ? 0 : timeline_end_round(reader->timeline);
	default:
		return 0;
	}
}
