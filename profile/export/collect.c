/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/export/collect.h"

#include <inttypes.h>

#include "lib/clock.h"
#include "lib/log.h"
#include "profile/export/stems.h"
#include "profile/export/tally.h"
#include "profile/symbols/unwind.h"

#define COMM_LENGTH 15 /* the kernel cuts a name there */
#define RECENT_THREADS 251
#define TIME_TEXT_SIZE 40

struct recent_thread {
	uint32_t pid, tid;
	char comm[COMM_SIZE], process_comm[COMM_SIZE];
	bool is_set;
	int number;
};

/* The replay of one recording. */
struct collection {
	struct collector *collector;
	struct unwinder *unwinder;
	struct locator *locator;
	struct tally *tally;
	int64_t clock_zero_ns; /* 0 if not known */
	int64_t since_ns, until_ns;
	uint64_t unread_stacks;
	struct recent_thread threads[RECENT_THREADS];
};

static bool has_pid(const struct selection *selection, uint32_t pid)
{
	for (size_t i = 0; i < selection->n_pids; i++)
		if (selection->pids[i] == pid)
			return true;
	return selection->n_pids == 0;
}

static bool has_comm(const struct selection *selection, const char *comm)
{
	for (size_t i = 0; comm && i < selection->n_comms; i++)
		if (strncmp(selection->comms[i], comm, COMM_LENGTH) == 0)
			return true;
	return selection->n_comms == 0;
}

static int add_comm_stem(struct stacks *stacks, const char *comm)
{
	_cleanup_free_ char *stem = strdup(comm);

	if (!stem)
		return -ENOMEM;
	stem_of_comm(stem);
	return stacks_add_text(stacks, stem);
}

static int add_thread(struct stacks *stacks, const struct replay_sample *sample)
{
	const char *comm = sample->comm;
	struct stack_thread thread = {};
	char nameless[16];

	if (!comm) {
		snprintf(nameless, sizeof(nameless), ":%" PRId32, (int32_t)sample->tid); /* as perf has it */
		comm = nameless;
	}
	if (stacks->detailed)
		thread = (struct stack_thread){.pid = sample->pid, .tid = sample->tid};
	thread.comm = stacks->comparing ? add_comm_stem(stacks, comm) : stacks_add_text(stacks, comm);
	thread.process_comm = stacks_add_text(stacks, sample->process_comm ?: "");
	if ((thread.comm | thread.process_comm) < 0)
		return -ENOMEM;
	return interned_add(&stacks->threads, &thread, sizeof(thread));
}

static int find_thread(struct collection *collection, const struct replay_sample *sample)
{
	static const char none[COMM_SIZE];
	struct recent_thread *recent = &collection->threads[sample->tid % RECENT_THREADS];
	const char *comm = sample->comm ?: none, *process_comm = sample->process_comm ?: none;

	if (recent->is_set && recent->tid == sample->tid && recent->pid == sample->pid &&
	    memcmp(recent->comm, comm, COMM_SIZE) == 0 &&
	    memcmp(recent->process_comm, process_comm, COMM_SIZE) == 0)
		return recent->number;
	*recent = (struct recent_thread){.pid = sample->pid,
	                                 .tid = sample->tid,
	                                 .is_set = true,
	                                 .number = add_thread(collection->collector->stacks, sample)};
	memcpy(recent->comm, comm, COMM_SIZE);
	memcpy(recent->process_comm, process_comm, COMM_SIZE);
	return recent->number;
}

static int count_stack(struct collection *collection, const struct replay_sample *sample)
{
	const struct collector *collector = collection->collector;
	enum inlining inlining = collector->selection.inlining;
	bool unwinds = unwinder_reads_stack(collection->unwinder, sample);
	const struct frame *frames;
	const struct tally_sample unwound = {
		.depth = unwind_sample(collection->unwinder, sample, &frames),
		.time = sample->time,
		.period = sample->period,
		.thread = find_thread(collection, sample),
		/* Debug information that only one side has would make it look changed. */
		.with_inlined = inlining == INLINING_ALWAYS ||
	                        (inlining == INLINING_UNWOUND && unwinds && !collector->stacks->comparing),
	};

	collection->unread_stacks += sample->user.stack_size > 0 && !unwinds;
	return unwound.thread < 0 ? -ENOMEM : tally_add(collection->tally, &unwound, frames);
}

static void widen(int64_t *first, int64_t *last, int64_t time)
{
	*first = *first > 0 ? MIN(*first, time) : time;
	*last = MAX(*last, time);
}

static int take_sample(const struct replay_sample *sample, void *userdata)
{
	struct collection *collection = userdata;
	struct collector *collector = collection->collector;
	const struct selection *selection = &collector->selection;
	struct side_facts *facts = &collector->stacks->facts[collector->side];
	int64_t time = (int64_t)((sample->time + (uint64_t)collection->clock_zero_ns) & INT64_MAX);
	enum event_verdict verdict;

	collector->samples++;
	widen(&collector->first_ns, &collector->last_ns, time);
	if (time < collection->since_ns || time > collection->until_ns || !has_pid(selection, sample->pid) ||
	    !(has_comm(selection, sample->comm) || has_comm(selection, sample->process_comm)))
		return 0;

	verdict = event_choice_count(&collector->events, sample->event);
	if (verdict == EVENT_SKIP)
		return 0;
	if (verdict == EVENT_TAKE_INSTEAD) {
		tally_forget(collection->tally);
		facts->first_ns = facts->last_ns = 0;
	}
	if (sample->time > 0)
		widen(&facts->first_ns, &facts->last_ns, time);
	return count_stack(collection, sample) < 0 ? log_oom() : 0;
}

static int set_window(struct collection *collection, const struct scan *scan, const struct start *start)
{
	const struct selection *selection = &collection->collector->selection;
	bool has_times = scan->counts.last_time > 0;
	int64_t near;

	collection->until_ns = INT64_MAX;
	if (!has_times || start_clock_zero(scan, start, &collection->clock_zero_ns) < 0)
		collection->clock_zero_ns = 0;
	if (!selection->since.is_set && !selection->until.is_set)
		return 0;
	if (!has_times)
		return log_error_errno(ENODATA,
		                       "%s: its samples have no times, which --since and --until need",
		                       scan->recording->name);
	if (collection->clock_zero_ns == 0)
		return log_error_errno(
			ENODATA,
			"%s: nothing ties its times to the wall clock, since it is from another host or boot. "
			"For --since and --until, record with 'buildidctl record' or 'perf record -k monotonic'.",
			scan->recording->name);

	near = (int64_t)((scan->counts.last_time + (uint64_t)collection->clock_zero_ns) & INT64_MAX);
	if (selection->since.is_set)
		collection->since_ns = wall_time_resolve(&selection->since, near);
	if (selection->until.is_set)
		collection->until_ns = wall_time_resolve(&selection->until, near) - 1;
	return 0;
}

static void collection_done(struct collection *collection)
{
	tally_freep(&collection->tally);
	unwinder_freep(&collection->unwinder);
	locator_freep(&collection->locator);
}

int collector_add(struct collector *collector, struct scan *scan, const struct start *start,
                  struct places *places, struct symbols *symbols)
{
	const struct perfdata *perfdata = scan->recording->perfdata;
	struct side_facts *facts = &collector->stacks->facts[collector->side];
	_cleanup_(dwarf_files_done) struct dwarf_files files = dwarf_files_make(places);
	_cleanup_(collection_done) struct collection collection = {
		.collector = collector,
		.unwinder = unwinder_new(&files, perfdata->arch),
		.locator = locator_new(collector->stacks, symbols, &files),
	};
	int host = stacks_add_text(collector->stacks, perfdata->hostname), r;

	collection.tally = tally_new(collector->stacks, collector->side, collection.locator);
	if (!collection.unwinder || !collection.locator || !collection.tally || host < 0 ||
	    event_choice_begin(&collector->events, &perfdata->events) < 0)
		return log_oom();
	r = set_window(&collection, scan, start);
	if (r < 0)
		return r;
	facts->host = collector->n_recordings == 0 || facts->host == host ? host : 0;
	facts->on_wall_clock =
		(collector->n_recordings == 0 || facts->on_wall_clock) && collection.clock_zero_ns != 0;
	collector->n_recordings++;

	if (perfdata->events.include_kernel)
		symbols_read_kernel_ahead(symbols);
	r = replay_run(scan, &(struct replay_consumer){.sample = take_sample,
	                                               .userdata = &collection,
	                                               .wants_user_state = true});
	if (r >= 0 && tally_finish(collection.tally) < 0)
		return log_oom();
	if (r >= 0 && record_counts_lost(&scan->counts) > 0)
		log_warning(
			"%s: perf lost %" PRIu64
			" records, so the shares may be skewed. 'perf record -m' sets the size of its rings.",
			scan->recording->name, record_counts_lost(&scan->counts));
	if (r >= 0 && collection.unread_stacks > 0)
		log_warning("%s: %" PRIu64
		            " samples lack their callers, since only stacks of x86 and arm64 can be unwound",
		            scan->recording->name, collection.unread_stacks);
	return r;
}

static const char *format_local_time(int64_t ns, char text[static TIME_TEXT_SIZE])
{
	time_t seconds = (time_t)(ns / NS_PER_SECOND);
	struct tm fields;

	return localtime_r(&seconds, &fields) && strftime(text, TIME_TEXT_SIZE, "%F %T %z", &fields) > 0
	               ? text
	               : "?";
}

/* Those that have samples, but for the chosen one. The list is cut where it is full. */
static const char *list_other_events(const struct event_choice *events, char *text, size_t size)
{
	size_t used = 0;

	text[0] = '\0';
	for (size_t i = 0; i < events->events.count && used < size; i++) {
		const struct seen_event *event = event_choice_get(events, i);

		if (event->samples > 0 && (int)i != events->chosen)
			used += snprintf(text + used, size - used, "%s%s (%" PRIu64 ")", used > 0 ? ", " : "",
			                 event->name, event->samples);
	}
	return text;
}

int collector_finish(struct collector *collector)
{
	const struct event_choice *events = &collector->events;
	const struct selection *selection = &collector->selection;
	struct stacks *stacks = collector->stacks;
	const char *name = stacks->facts[collector->side].name;
	char others[512], first[TIME_TEXT_SIZE], last[TIME_TEXT_SIZE];

	list_other_events(events, others, sizeof(others));
	if (events->chosen >= 0 && collector->side == SIDE_BASE)
		return 0;
	if (events->chosen >= 0) {
		const struct seen_event *event = event_choice_get(events, events->chosen);

		if (others[0] && !events->wanted)
			log_info("%s: took the samples of %s. --event takes those of %s.", name, event->name,
			         others);
		stacks->event = stacks_add_text(stacks, event->name);
		stacks->event_is_clock = event->is_clock;
		return stacks->event < 0 ? log_oom() : 0;
	}

	if (collector->samples == 0 && !stacks->comparing) {
		log_warning("%s has no samples", name);
		return 0;
	}
	if (collector->samples == 0)
		return log_error_errno(ENODATA, "%s has no samples to compare", name);
	if (others[0])
		return log_error_errno(ENODATA, "%s has no samples of %s, but of %s", name, events->wanted,
		                       others);
	if (selection->since.is_set || selection->until.is_set)
		return log_error_errno(ENODATA,
		                       "%s: the options choose none of its samples, which are from %s to %s",
		                       name, format_local_time(collector->first_ns, first),
		                       format_local_time(collector->last_ns, last));
	return log_error_errno(ENODATA, "%s: none of its %" PRIu64 " samples is from such a process", name,
	                       collector->samples);
}
