/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/ledger/thread.h"

#include "daemon/shared/side-thread.h"
#include "lib/array.h"
#include "lib/clock.h"
#include "lib/log.h"

/* The entries of one transaction. No more than this wait while the ledger cannot be written. */
#define BATCH 1024
/* What may wait for a slow disk. One sync of a full file table fits. */
#define MAX_BACKLOG 16384
#define MAX_SPANS 8
#define GAP_MERGE_NS (2 * NS_PER_SECOND)

/* The pause after a commit grows while more keeps coming, so that a flood shares its transactions. */
#define MIN_PAUSE_NS (20 * NS_PER_MS)
#define MAX_PAUSE_NS NS_PER_SECOND

struct backlog {
	size_t n_entries;
	size_t n_spans;
	struct ledger_span spans[MAX_SPANS]; /* the complete one, if any, is among them */
	struct ledger_entry *entries;
	size_t capacity;
	size_t n_written;
};

struct ledger_thread {
	struct ledger_config config;
	char *directory;
	ledger_thread_answer answer;
	void *userdata;

	/* The thread's, while a query is open. */
	struct ledger_query query;
	struct ledger_page page;
	int error;

	struct side_thread side; /* its lock guards the rest */
	struct backlog *filling;
	struct backlog *writing; /* the thread's; keeps what could not be written */
	bool asked;
	bool failing;
	char problem[LEDGER_PROBLEM_SIZE];
	struct backlog backlogs[2];
};

static bool is_empty(const struct backlog *backlog)
{
	return backlog->n_entries == 0 && backlog->n_spans == 0;
}

static bool wait_until(struct ledger_thread *thread, pthread_cond_t *condition, int64_t deadline_ns)
{
	struct timespec deadline = {deadline_ns / NS_PER_SECOND, deadline_ns % NS_PER_SECOND};

	return pthread_cond_clockwait(condition, &thread->side.lock, CLOCK_MONOTONIC, &deadline) == 0;
}

/* The spans go with the last entries, since they vouch for all of them. */
static int write_backlog(struct ledger *ledger, struct backlog *backlog)
{
	if (!ledger)
		return -EIO;
	do {
		size_t left = backlog->n_entries - backlog->n_written;
		struct ledger_batch batch = {
			.entries = left > 0 ? &backlog->entries[backlog->n_written] : NULL,
			.n_entries = MIN(left, BATCH),
			.spans = backlog->spans,
			.n_spans = left <= BATCH ? backlog->n_spans : 0,
			.wall_seconds = now_ns(CLOCK_REALTIME) / NS_PER_SECOND,
		};
		int r = ledger_write(ledger, &batch);

		if (r < 0)
			return r;
		backlog->n_written += batch.n_entries;
	} while (backlog->n_written < backlog->n_entries);

	free(backlog->entries);
	*backlog = (struct backlog){};
	return 0;
}

/* Wants the lock held. */
static void note_problem(struct ledger_thread *thread, const struct ledger *ledger)
{
	snprintf(thread->problem, sizeof(thread->problem), "%s",
	         ledger ? ledger_problem(ledger) ?: "" : "No ledger could be made. The log says why.");
}

/* Takes and leaves the lock held. What failed before goes first, so no span claims too much. */
static int write_all(struct ledger_thread *thread, struct ledger *ledger)
{
	bool took_new;
	int r;

	do {
		took_new = is_empty(thread->writing);
		if (took_new) {
			struct backlog *full = thread->filling;

			thread->filling = thread->writing;
			thread->writing = full;
		}
		pthread_mutex_unlock(&thread->side.lock);
		r = is_empty(thread->writing) ? 0 : write_backlog(ledger, thread->writing);
		pthread_mutex_lock(&thread->side.lock);
		thread->failing = r < 0;
		note_problem(thread, ledger);
	} while (r >= 0 && !took_new);
	return r;
}

static bool is_urgent(const struct ledger_thread *thread)
{
	return thread->asked || thread->side.stopping ||
	       (!thread->failing && thread->filling->n_entries >= BATCH / 2);
}

static void *run_thread(void *userdata)
{
	struct ledger_thread *thread = userdata;
	struct ledger *ledger = NULL;
	int64_t pause_ns = MIN_PAUSE_NS;
	bool stopping = false;

	(void)ledger_open(&thread->config, &ledger);
	pthread_mutex_lock(&thread->side.lock);
	while (!stopping) {
		bool asked = TAKE_VALUE(thread->asked, false);
		int64_t resume_ns;
		int r;

		stopping = thread->side.stopping;
		r = write_all(thread, ledger);
		if (asked) {
			pthread_mutex_unlock(&thread->side.lock);
			thread->error = ledger ? ledger_read(ledger, &thread->query, &thread->page) : -EIO;
			pthread_mutex_lock(&thread->side.lock);
			note_problem(thread, ledger);
			side_thread_call(&thread->side);
		}

		resume_ns = now_ns(CLOCK_MONOTONIC) + (r < 0 ? MAX_PAUSE_NS : pause_ns);
		while (!is_urgent(thread) && wait_until(thread, &thread->side.has_work, resume_ns))
			;
		pause_ns =
			is_empty(thread->filling) ? MIN_PAUSE_NS : MIN(pause_ns + MIN_PAUSE_NS, MAX_PAUSE_NS);
		/* After a failure only news brings another try, so that a full disk costs no wake-ups. */
		while (!is_urgent(thread) && (r < 0 || is_empty(thread->filling))) {
			pthread_cond_wait(&thread->side.has_work, &thread->side.lock);
			r = 0;
		}
	}
	pthread_mutex_unlock(&thread->side.lock);
	ledger_close(ledger);
	return NULL;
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

void ledger_thread_put(struct ledger_thread *thread, const struct ledger_entry *entry)
{
	struct backlog *backlog;

	pthread_mutex_lock(&thread->side.lock);
	backlog = thread->filling;
	if (backlog->n_entries < (thread->failing ? BATCH : MAX_BACKLOG) &&
	    ARRAY_RESERVE(backlog->entries, backlog->capacity, backlog->n_entries + 1))
		backlog->entries[backlog->n_entries++] = *entry;
	else
		add_span(backlog,
		         &(struct ledger_span){.from_ns = entry->row.first_ns, .to_ns = entry->row.last_ns});
	if (backlog->n_entries == 1 || backlog->n_entries == BATCH / 2 || thread->failing)
		pthread_cond_signal(&thread->side.has_work);
	pthread_mutex_unlock(&thread->side.lock);
}

void ledger_thread_put_span(struct ledger_thread *thread, const struct ledger_span *span)
{
	pthread_mutex_lock(&thread->side.lock);
	add_span(thread->filling, span);
	pthread_cond_signal(&thread->side.has_work);
	pthread_mutex_unlock(&thread->side.lock);
}

void ledger_thread_ask(struct ledger_thread *thread, const struct ledger_query *query)
{
	pthread_mutex_lock(&thread->side.lock);
	thread->query = *query;
	thread->asked = true;
	pthread_cond_signal(&thread->side.has_work);
	pthread_mutex_unlock(&thread->side.lock);
}

const char *ledger_thread_problem(struct ledger_thread *thread, char buffer[LEDGER_PROBLEM_SIZE])
{
	pthread_mutex_lock(&thread->side.lock);
	memcpy(buffer, thread->problem, LEDGER_PROBLEM_SIZE);
	pthread_mutex_unlock(&thread->side.lock);
	return buffer[0] ? buffer : NULL;
}

static int on_answered(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	struct ledger_thread *thread = userdata;
	int error;

	if (!side_thread_has_called(&thread->side))
		return 0;
	pthread_mutex_lock(&thread->side.lock);
	error = thread->error;
	pthread_mutex_unlock(&thread->side.lock);
	thread->answer(thread->userdata, error, error < 0 ? NULL : &thread->page);
	return 0;
}

int ledger_thread_new(sd_event *event, const struct ledger_config *config, ledger_thread_answer answer,
                      void *userdata, struct ledger_thread **ret)
{
	struct ledger_thread *thread = calloc(1, sizeof(*thread));
	int r;

	if (!thread)
		return log_oom();
	thread->config = *config;
	thread->config.directory = thread->directory = config->directory ? strdup(config->directory) : NULL;
	thread->answer = answer;
	thread->userdata = userdata;
	thread->side = (struct side_thread)SIDE_THREAD_INIT;
	thread->filling = &thread->backlogs[0];
	thread->writing = &thread->backlogs[1];

	r = config->directory && !thread->directory
	            ? -ENOMEM
	            : side_thread_start(&thread->side, event, run_thread, on_answered, thread);
	if (r < 0) {
		ledger_thread_free(thread);
		return log_error_errno(r, "Cannot start the ledger's thread: %m");
	}
	*ret = thread;
	return 0;
}

void ledger_thread_free(struct ledger_thread *thread)
{
	if (!thread)
		return;
	side_thread_stop(&thread->side);
	free(thread->backlogs[0].entries);
	free(thread->backlogs[1].entries);
	free(thread->directory);
	free(thread);
}
