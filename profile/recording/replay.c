/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/replay.h"

#include <assert.h>

#include "lib/clock.h"
#include "lib/log.h"
#include "profile/recording/deferred.h"
#include "profile/recording/moved-text.h"

/* Two rounds of perf's default rings on 64 CPUs, and on 256 if the samples keep their copies of the stack. */
#define MAX_WAITING ((size_t)64 << 20)
#define MAX_WAITING_WITH_STACKS ((size_t)256 << 20)

#define MAX_DISORDER_IN_RING_NS ((uint64_t)250 * NS_PER_MS)

struct replay {
	struct scan *scan;
	struct events *events;
	const struct replay_consumer *consumer;
	struct step_reader reader;
	struct timeline timeline;
	struct spaces spaces;
	struct deferred deferred;
	struct interned counters; /* those that are not a thread's own */
	int error;
	bool consumer_failed;
	struct frames frames;
};

static void replay_free(struct replay *replay)
{
	timeline_done(&replay->timeline);
	deferred_done(&replay->deferred);
	spaces_done(&replay->spaces);
	interned_done(&replay->counters);
	free(replay);
}

DEFINE_CLEANUP(struct replay *, replay_free)

static int from_consumer(struct replay *replay, int result)
{
	replay->consumer_failed |= result < 0;
	return MIN(result, 0);
}

/* The JIT that an earlier replay has found for this very run of a program, if any. */
static void adopt_own_jit(struct replay *replay, struct space *space)
{
	struct mapping *own = scan_find_jit(replay->scan, space->pid, space->began);

	if (own && own->jit->began == space->began)
		space->jit = own;
}

static int deliver(const struct sample_step *step, const struct user_chain_step *chain, void *userdata)
{
	struct replay *replay = userdata;
	const struct replay_consumer *consumer = replay->consumer;
	const uint64_t *counters = step->words + step->n_chain + step->n_calls;
	const uint64_t *registers = counters + 2 * (size_t)step->n_counters;
	struct replay_sample sample;
	struct thread *thread;
	int r;

	r = spaces_get(&replay->spaces, step->step.task, &thread);
	if (r < 0)
		return r;
	if (thread->space->before_exec && step->step.cpumode == PERF_RECORD_MISC_USER)
		ranges_free(&replay->spaces.pool, TAKE_PTR(thread->space->before_exec));
	sample = (struct replay_sample){
		.time = step->time,
		.period = step->period,
		.event = step->event,
		.file = replay->reader.file,
		.pid = step->step.task.pid,
		.tid = step->step.task.tid,
		.comm = thread->comm[0] ? thread->comm : NULL,
		.process_comm = thread->space->comm[0] ? thread->space->comm : NULL,
		.guest = step->step.cpumode == PERF_RECORD_MISC_GUEST_KERNEL ||
	                 step->step.cpumode == PERF_RECORD_MISC_GUEST_USER,
		.frames = replay->frames.list,
		.n_frames = frames_build(&replay->frames, &replay->spaces.kernel, thread->space, step, chain),
		.user = {.abi = step->abi,
	                 .mask = replay->events->list[step->event].user_registers,
	                 .registers = registers,
	                 .stack = (const uint8_t *)(registers + step->n_registers),
	                 .stack_size = step->stack_size},
		.space = thread->space,
		.locator = &replay->frames,
	};
	if (step->n_counters == 0 || consumer->once_a_record)
		return from_consumer(replay, consumer->sample(&sample, consumer->userdata));

	for (; r >= 0 && counters < registers; counters += 2) {
		sample.event = counters[0];
		sample.period = counters[1];
		if (sample.period > 0)
			r = from_consumer(replay, consumer->sample(&sample, consumer->userdata));
	}
	return r;
}

/* Turns each counter's ID into the index of its event, and its value into the rise since its last sample. */
static int settle_counters(struct replay *replay, struct sample_step *step)
{
	uint64_t *words = step->words + step->n_chain + step->n_calls;
	struct thread *thread;
	int r;

	r = spaces_get(&replay->spaces, step->step.task, &thread);
	if (r < 0)
		return r;
	for (size_t i = 0; i < step->n_counters; i++, words += 2) {
		ssize_t event = events_find(replay->events, words[0]);
		struct interned *counters;
		uint64_t *last;

		if (event < 0) {
			words[1] = 0;
			continue;
		}
		counters = replay->events->list[event].inherited ? &thread->counters : &replay->counters;
		counters->value_size = sizeof(*last);
		r = interned_add(counters, &words[0], sizeof(words[0]));
		if (r < 0)
			return r;
		last = interned_value(counters, (size_t)r);
		words[0] = (uint64_t)event;
		words[1] -= TAKE_VALUE(*last, words[1]);
	}
	return 0;
}

static int apply_sample(struct replay *replay, struct sample_step *step)
{
	int r = step->n_counters > 0 && !replay->consumer->once_a_record ? settle_counters(replay, step) : 0;

	return r < 0 ? r : deferred_add(&replay->deferred, step);
}

/* The kernel states a whole page for a BPF trampoline, although other programs lie in that page too. */
static int apply_kernel_map(struct replay *replay, struct region region)
{
	struct space *kernel = &replay->spaces.kernel;
	const struct region *under = ranges_find(kernel->ranges, region.start);
	const struct region *above = ranges_find_above(kernel->ranges, region.start);

	if (region.mapping && region.mapping->kind != MMAP_KSYMBOL)
		return spaces_map(&replay->spaces, kernel, region);

	if (above && above->mapping->kind == MMAP_KSYMBOL)
		region.end = MIN(region.end, above->start);
	if (under && under->mapping->kind == MMAP_KSYMBOL)
		spaces_map(&replay->spaces, kernel,
		           (struct region){.start = region.start, .end = under->end});
	return spaces_map(&replay->spaces, kernel, region);
}

static int apply_map(struct replay *replay, const struct map_step *step)
{
	const struct replay_consumer *consumer = replay->consumer;
	const struct region *region = &step->region;
	struct space *space;
	struct region moved;
	int r;

	if (step->step.cpumode == PERF_RECORD_MISC_KERNEL)
		return apply_kernel_map(replay, *region);
	r = spaces_get_process(&replay->spaces, step->step.task.pid, &space);
	if (r < 0)
		return r;

	moved = moved_text_detect(space, step);
	if (moved.mapping) {
		r = spaces_map(&replay->spaces, space, moved);
		if (r >= 0 && consumer->moved_text)
			r = from_consumer(replay, consumer->moved_text(space, &moved, consumer->userdata));
		if (r < 0 || moved.start == region->start)
			return r;
	} else if (region->mapping && region->mapping->kind == MMAP_ANONYMOUS) {
		adopt_own_jit(replay, space);
		if (consumer->mapped_anonymous)
			r = from_consumer(replay,
			                  consumer->mapped_anonymous(space, region, consumer->userdata));
	}
	return r < 0 ? r : spaces_map(&replay->spaces, space, *region);
}

static int apply_fork(struct replay *replay, const struct task_step *step, uint64_t time)
{
	const struct replay_consumer *consumer = replay->consumer;
	struct thread *thread;
	int r;

	/* perf found it running, and goes on to list all that it has. */
	if (step->step.synthesized)
		return spaces_get(&replay->spaces, step->step.task, &thread);

	r = spaces_fork(&replay->spaces, step->step.task, step->parent, time, &thread);
	if (r < 0 || step->step.task.pid == step->parent.pid)
		return r;
	if (thread->space->jit)
		adopt_own_jit(replay, thread->space);
	return consumer->forked ? from_consumer(replay, consumer->forked(thread->space, consumer->userdata))
	                        : 0;
}

static int apply_comm(struct replay *replay, const struct task_step *step, uint64_t time)
{
	struct thread *thread;
	int r;

	r = spaces_get(&replay->spaces, step->step.task, &thread);
	if (r < 0)
		return r;
	if (step->step.kind == STEP_EXEC)
		spaces_exec(&replay->spaces, thread, time);
	thread_set_comm(thread, step->comm);
	return 0;
}

static int apply(uint64_t time, void *entry, void *userdata)
{
	struct replay *replay = userdata;
	const struct step *step = entry;

	switch (step->kind) {
	case STEP_SAMPLE:
		return apply_sample(replay, entry);
	case STEP_USER_CHAIN:
		return deferred_release(&replay->deferred, step->task.tid, entry);
	case STEP_MAP:
		return apply_map(replay, entry);
	case STEP_FORK:
		return apply_fork(replay, entry, time);
	case STEP_EXIT:
		return deferred_release(&replay->deferred, step->task.tid, NULL)
		               ?: spaces_exit(&replay->spaces, step->task, time);
	default:
		return apply_comm(replay, entry, time);
	}
}

static int read_record(const struct part *part, const struct record *record, void *userdata)
{
	struct replay *replay = userdata;

	replay->error = steps_add_record(&replay->reader, part, record);
	return replay->error < 0;
}

/* A directory has no rounds. Each of its files is one ring, whose records are all but in order. */
static int on_reached(uint64_t time, void *userdata)
{
	struct replay *replay = userdata;

	if (time > MAX_DISORDER_IN_RING_NS)
		replay->error = timeline_advance(&replay->timeline, time - MAX_DISORDER_IN_RING_NS);
	return replay->error < 0;
}

static void pass_samples(const struct sample_run *run, void *userdata)
{
	struct replay *replay = userdata;

	replay->reader.time = run->last_time ?: replay->reader.time;
}

static int finish(struct replay *replay)
{
	const struct replay_consumer *consumer = replay->consumer;
	const struct recording *recording = replay->scan->recording;
	int r = replay->error ?: timeline_finish(&replay->timeline) ?: deferred_release_all(&replay->deferred);

	if (r >= 0 && consumer->finished)
		return consumer->finished(&replay->spaces, consumer->userdata);
	if (r >= 0 || replay->consumer_failed || recording->quiet)
		return r;
	if (r != -E2BIG)
		return recording_log_error(recording, r);
	return log_error_errno(
		r,
		"%s: its samples cannot be followed, since it has more than the limit of %d live threads or address ranges",
		recording->name, RANGES_MAX_NODES);
}

int replay_run(struct scan *scan, const struct replay_consumer *consumer)
{
	_cleanup_(replay_freep) struct replay *replay = calloc(1, sizeof(*replay));
	int r;

	assert(scan->recording);

	if (!replay)
		return recording_log_error(scan->recording, -ENOMEM);
	replay->scan = scan;
	replay->events = &scan->recording->perfdata->events;
	replay->consumer = consumer;
	replay->timeline =
		(struct timeline){.handler = apply,
	                          .userdata = replay,
	                          .limit = consumer->wants_user_state && events_copy_stacks(replay->events)
	                                           ? MAX_WAITING_WITH_STACKS
	                                           : MAX_WAITING};
	replay->reader = (struct step_reader){.scan = scan,
	                                      .timeline = &replay->timeline,
	                                      .wants_samples = consumer->sample != NULL,
	                                      .wants_user_state = consumer->wants_user_state};
	replay->deferred = (struct deferred){.deliver = deliver, .userdata = replay};
	replay->spaces = (struct spaces){.leave = consumer->leave, .userdata = consumer->userdata};
	r = spaces_init(&replay->spaces);
	if (r < 0)
		return recording_log_error(scan->recording, r);

	r = recording_walk_with(scan->recording,
	                        &(struct record_walk){.handler = read_record,
	                                              .userdata = replay,
	                                              .take_samples = consumer->sample ? NULL : pass_samples,
	                                              .time = &replay->reader.time,
	                                              .reached = on_reached});
	if (r < 0)
		return r;
	r = finish(replay);
	scan->out_of_order |= replay->timeline.inexact;
	return r;
}
