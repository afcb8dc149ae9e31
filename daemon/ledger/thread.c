/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/ledger/thread.h"

#include "daemon/shared/work-source.h"
#include "lib/array.h"
#include "lib/clock.h"
#include "lib/log.h"

/* The entries of one transaction. */
#define BATCH 1024
/* What may wait for a slow disk, and again for a full one. One sync of a full file table fits. */
#define MAX_BACKLOG 16384
#define MAX_SPANS 8
#define GAP_MERGE_NS (2 * NS_PER_SECOND)

/* The pause after a write grows while more keeps coming, so that a flood shares its transactions. */
#define MIN_PAUSE_USEC 20000
#define MAX_PAUSE_USEC USEC_PER_SECOND
#define RETRY_USEC (3 * USEC_PER_SECOND)

struct backlog {
	struct ledger_entry *entries;
	size_t n_entries, room;
	size_t n_spans;
	struct ledger_span spans[MAX_SPANS]; /* the complete one, if any, is among them */
};

struct ledger_write {
	struct work_item item;
	struct ledger_thread *thread;
	struct backlog backlog;
	bool opens; /* it tries the file, if that is not open */

	bool wants_retry;
	char problem[LEDGER_PROBLEM_SIZE];
};

struct ledger_thread {
	/* The queue's thread has these two. */
	struct ledger *ledger;
	struct backlog unwritten;

	/* The loop has the rest. */
	struct work_queue *queue;
	sd_event_source *on_done, *pause, *retry;
	struct backlog filling;
	size_t n_writes, n_handed_over; /* the writes in the queue, and their entries */
	uint64_t pause_usec;
	bool wants_retry;
	char problem[LEDGER_PROBLEM_SIZE];
};

static bool is_empty(const struct backlog *backlog)
{
	return backlog->n_entries == 0 && backlog->n_spans == 0;
}

/* Gaps that lie close together, or that find no room, become one. */
static void add_span(struct backlog *backlog, const struct ledger_span *span)
{
	for (size_t i = backlog->n_spans; i-- > 0;) {
		struct ledger_span *known = &backlog->spans[i];

		if (known->complete != span->complete)
			continue;
		if (!span->complete && span->from_ns > known->to_ns + GAP_MERGE_NS &&
		    backlog->n_spans < MAX_SPANS - 1)
			break;
		known->from_ns = MIN(known->from_ns, span->from_ns);
		known->to_ns = MAX(known->to_ns, span->to_ns);
		return;
	}
	backlog->spans[backlog->n_spans++] = *span;
}

static void add_entry(struct backlog *backlog, const struct ledger_entry *entry, size_t limit)
{
	if (backlog->n_entries < limit &&
	    ARRAY_RESERVE(backlog->entries, backlog->room, backlog->n_entries + 1))
		backlog->entries[backlog->n_entries++] = *entry;
	else
		add_span(backlog,
		         &(struct ledger_span){.from_ns = entry->row.first_ns, .to_ns = entry->row.last_ns});
}

/* The spans go with the last entries, since they vouch for all of them. What fails stays in the backlog. */
static void write_backlog(struct ledger *ledger, struct backlog *backlog)
{
	for (size_t done = 0; done < backlog->n_entries || backlog->n_spans > 0;) {
		size_t left = backlog->n_entries - done;
		const struct ledger_batch batch = {
			.entries = left > 0 ? &backlog->entries[done] : NULL,
			.n_entries = MIN(left, BATCH),
			.spans = backlog->spans,
			.n_spans = left <= BATCH ? backlog->n_spans : 0,
		};

		if (ledger_write(ledger, &batch) < 0) {
			if (done > 0 && left > 0)
				memmove(backlog->entries, batch.entries, left * sizeof(*batch.entries));
			backlog->n_entries = left;
			return;
		}
		done += batch.n_entries;
		backlog->n_spans -= batch.n_spans;
	}
	free(backlog->entries);
	*backlog = (struct backlog){};
}

static void write_in_thread(void *userdata)
{
	struct ledger_write *write = userdata;
	struct ledger_thread *thread = write->thread;

	for (size_t i = 0; i < write->backlog.n_entries; i++)
		add_entry(&thread->unwritten, &write->backlog.entries[i], MAX_BACKLOG);
	for (size_t i = 0; i < write->backlog.n_spans; i++)
		add_span(&thread->unwritten, &write->backlog.spans[i]);

	if (write->opens)
		ledger_open(thread->ledger);
	write_backlog(thread->ledger, &thread->unwritten);
	write->wants_retry = ledger_wants_retry(thread->ledger);
	snprintf(write->problem, sizeof(write->problem), "%s", ledger_problem(thread->ledger) ?: "");
}

static bool is_armed(sd_event_source *timer)
{
	return sd_event_source_get_enabled(timer, NULL) > 0;
}

static void arm(sd_event_source *timer, uint64_t usec)
{
	sd_event_source_set_time_relative(timer, usec);
	sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}

static void on_written(void *userdata)
{
	_cleanup_free_ struct ledger_write *write = userdata;
	struct ledger_thread *thread = write->thread;

	thread->n_writes--;
	thread->n_handed_over -= write->backlog.n_entries;
	free(write->backlog.entries);
	thread->wants_retry = write->wants_retry;
	memcpy(thread->problem, write->problem, sizeof(thread->problem));

	if (thread->wants_retry && !is_armed(thread->retry))
		arm(thread->retry, RETRY_USEC);
	arm(thread->pause, thread->filling.n_entries >= BATCH / 2 ? 0 : thread->pause_usec);
}

/* Without the memory for it, the entries stay for the next write. */
static void hand_over(struct ledger_thread *thread, bool opens)
{
	struct ledger_write *write = malloc(sizeof(*write));

	if (!write)
		return;
	*write = (struct ledger_write){
		.item = {.run = write_in_thread, .done = on_written, .userdata = write},
		.thread = thread,
		.backlog = TAKE_VALUE(thread->filling, (struct backlog){}),
		.opens = opens,
	};
	thread->n_writes++;
	thread->n_handed_over += write->backlog.n_entries;
	work_queue_add(thread->queue, &write->item);
}

static void write_if_due(struct ledger_thread *thread)
{
	if (thread->n_writes == 0 && (!is_armed(thread->pause) || thread->filling.n_entries >= BATCH / 2))
		hand_over(thread, false);
}

static int on_pause_over(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct ledger_thread *thread = userdata;

	if (is_empty(&thread->filling)) {
		thread->pause_usec = MIN_PAUSE_USEC;
		return 0;
	}
	thread->pause_usec = MIN(thread->pause_usec + MIN_PAUSE_USEC, MAX_PAUSE_USEC);
	write_if_due(thread);
	return 0;
}

static int on_retry(sd_event_source *source, uint64_t usec, void *thread)
{
	hand_over(thread, true);
	return 0;
}

void ledger_thread_put(struct ledger_thread *thread, const struct ledger_entry *entry)
{
	add_entry(&thread->filling, entry, MIN(MAX_BACKLOG, 2 * (size_t)MAX_BACKLOG - thread->n_handed_over));
	write_if_due(thread);
}

void ledger_thread_put_span(struct ledger_thread *thread, const struct ledger_span *span)
{
	add_span(&thread->filling, span);
	write_if_due(thread);
}

static void read_in_thread(void *userdata)
{
	struct ledger_request *request = userdata;

	request->error = ledger_read(request->ledger, &request->query, &request->page);
}

static void on_read(void *userdata)
{
	struct ledger_request *request = userdata;

	request->done(request->userdata);
}

void ledger_thread_ask(struct ledger_thread *thread, struct ledger_request *request)
{
	if (!is_empty(&thread->filling) || (thread->wants_retry && thread->n_writes == 0))
		hand_over(thread, true);
	request->ledger = thread->ledger;
	request->item = (struct work_item){
		.run = read_in_thread,
		.done = on_read,
		.userdata = request,
		.account = request->query.uid,
	};
	work_queue_add(thread->queue, &request->item);
}

bool ledger_thread_cancel(struct ledger_thread *thread, struct ledger_request *request)
{
	return work_queue_cancel(thread->queue, &request->item);
}

const char *ledger_thread_problem(const struct ledger_thread *thread)
{
	return thread->problem[0] ? thread->problem : NULL;
}

static int start(struct ledger_thread *thread, sd_event *event)
{
	int r = work_queue_new(&thread->queue);

	if (r >= 0)
		r = work_source_new(event, thread->queue, &thread->on_done);
	if (r >= 0)
		r = sd_event_add_time(event, &thread->pause, CLOCK_MONOTONIC, 0, 1, on_pause_over, thread);
	if (r >= 0)
		r = sd_event_add_time(event, &thread->retry, CLOCK_MONOTONIC, 0, 0, on_retry, thread);
	if (r >= 0)
		r = sd_event_source_set_enabled(thread->retry, SD_EVENT_OFF);
	if (r < 0)
		return log_error_errno(r, "Cannot start the ledger's thread: %m");
	hand_over(thread, true);
	return 0;
}

int ledger_thread_new(sd_event *event, const struct ledger_config *config, struct ledger_thread **ret)
{
	struct ledger_thread *thread = calloc(1, sizeof(*thread));
	int r;

	if (!thread)
		return log_oom();
	thread->pause_usec = MIN_PAUSE_USEC;
	r = ledger_new(config, &thread->ledger);
	if (r >= 0)
		r = start(thread, event);
	if (r < 0) {
		ledger_thread_free(thread);
		return r;
	}
	*ret = thread;
	return 0;
}

void ledger_thread_free(struct ledger_thread *thread)
{
	if (!thread)
		return;
	if (thread->retry)
		hand_over(thread, true);
	work_queue_free(thread->queue);
	sd_event_source_disable_unref(thread->on_done);
	sd_event_source_disable_unref(thread->pause);
	sd_event_source_disable_unref(thread->retry);
	ledger_free(thread->ledger);
	free(thread->unwritten.entries);
	free(thread->filling.entries);
	free(thread);
}
