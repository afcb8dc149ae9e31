/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/vault/recorders.h"

#include <signal.h>

#include "lib/clock.h"
#include "lib/log.h"

#define MAX_TASKS 8192

struct vault_recorder {
	LIST_ENTRY(vault_recorder) link;
	struct vault_recorders *recorders;
	struct vault_event_note note; /* its first event, as the next daemon is to take it */
	uint32_t slot;
	LIST_HEAD(, recorder_debt) debts;

	uint64_t first, last; /* the latest run */
	uint64_t highest;
	bool run_is_stored;
	bool has_gap;
	int64_t gap_payer;
	bool has_ended;
};

/* What the thread is to tell the store. Each time is 0 if there is nothing to tell. */
struct recorder_news {
	struct vault_task task;
	struct recorder_id recorder;
	uint64_t first, last;
	bool has_run, has_ended;
	int64_t gap_payer;
	uint64_t gap_ns, vouched_ns;

	struct vault_backlog *backlog;
	uint32_t slot; /* to remove once the news is stored */
};

static void store_news(void *userdata, struct store *store)
{
	const struct recorder_news *news = userdata;

	if (news->has_run)
		store_add_events(store, news->recorder, news->first, news->last);
	if (news->gap_ns)
		store_add_gap(store, news->recorder, news->gap_payer, news->gap_ns);
	if (news->vouched_ns)
		store_vouch(store, news->recorder, news->vouched_ns, news->has_ended);
}

static void on_news_stored(void *userdata)
{
	struct recorder_news *news = userdata;

	vault_backlog_remove(news->backlog, news->slot);
	free(news);
}

/* An open gap goes along with all news. The last quarter of the room is root's. Returns false if there is
 * none. */
static bool tell(struct vault_recorder *recorder, uint64_t vouched_ns, bool is_last)
{
	struct vault_thread *thread = recorder->recorders->thread;
	size_t limit = recorder->note.uid == 0 ? MAX_TASKS : MAX_TASKS / 4 * 3;
	struct recorder_news *news = vault_thread_backlog(thread) < limit ? malloc(sizeof(*news)) : NULL;

	if (!news) {
		log_debug("Events come faster than the vault notes them");
		return false;
	}
	*news = (struct recorder_news){
		.task = {.run = store_news, .done = on_news_stored, .userdata = news, .durable = is_last},
		.recorder = {.key = recorder->note.recorder, .uid = recorder->note.uid},
		.first = recorder->first,
		.last = recorder->last,
		.has_run = !recorder->run_is_stored,
		.has_ended = is_last,
		.gap_payer = recorder->gap_payer,
		.gap_ns = recorder->has_gap ? (uint64_t)now_ns(CLOCK_MONOTONIC) : 0,
		.vouched_ns = vouched_ns,
		.backlog = recorder->recorders->backlog,
		.slot = is_last ? recorder->slot : BACKLOG_NO_SLOT,
	};
	recorder->run_is_stored = true;
	vault_thread_add(thread, &news->task);
	return true;
}

static void flush_run(struct vault_recorder *recorder)
{
	if (!recorder->run_is_stored)
		tell(recorder, 0, false);
}

static void save(const struct vault_recorder *recorder)
{
	vault_backlog_update(recorder->recorders->backlog, recorder->slot, &recorder->note,
	                     sizeof(recorder->note));
}

static void finish_if_due(struct vault_recorder *recorder)
{
	if (!recorder->has_ended || !LIST_EMPTY(&recorder->debts))
		return;
	if (!tell(recorder, (uint64_t)now_ns(CLOCK_MONOTONIC), true))
		vault_backlog_remove(recorder->recorders->backlog, recorder->slot);
	LIST_REMOVE(recorder, link);
	free(recorder);
}

static struct vault_recorder *find_recorder(const struct vault_recorders *recorders, uint64_t key)
{
	struct vault_recorder *recorder;

	LIST_FOREACH(recorder, &recorders->all, link)
		if (recorder->note.recorder == key)
			break;
	return recorder;
}

/* After a crash the next daemon cannot know whether the gap reached the disk, and so notes one again. */
static void open_gap(struct vault_recorder *recorder, int64_t payer)
{
	recorder->gap_payer = recorder->has_gap && recorder->gap_payer != payer ? STORE_ANY_PAYER : payer;
	recorder->has_gap = true;
	if (!TAKE_VALUE(recorder->note.late, true))
		save(recorder);
}

static void close_gap(struct vault_recorder *recorder)
{
	if (recorder->has_gap && tell(recorder, 0, false))
		recorder->has_gap = false;
}

static struct vault_recorder *add_recorder(struct vault_recorders *recorders,
                                           const struct vault_event_note *event)
{
	struct vault_recorder *recorder = malloc(sizeof(*recorder));

	if (!recorder)
		return NULL;
	*recorder = (struct vault_recorder){
		.recorders = recorders, .note = *event, .first = event->id, .last = event->id};
	recorder->note.waits_for_exec = true; /* the sweeps keep their own notes */
	recorder->note.retold = false;
	recorder->slot = vault_backlog_add(recorders->backlog, &recorder->note, sizeof(recorder->note));
	LIST_INSERT_HEAD(&recorders->all, recorder, link);
	return recorder;
}

void vault_recorders_add_event(struct vault_recorders *recorders, const struct vault_event_note *event)
{
	struct vault_recorder *known = find_recorder(recorders, event->recorder);
	struct vault_recorder *recorder = known ?: add_recorder(recorders, event);

	if (!recorder) {
		log_oom();
		return;
	}
	if (event->id < recorder->first || event->id > recorder->last + 1 ||
	    event->id - recorder->first >= STORE_MAX_RUN || event->uid != recorder->note.uid) {
		flush_run(recorder);
		recorder->first = recorder->last = event->id;
	}
	recorder->last = MAX(recorder->last, event->id);
	recorder->highest = MAX(recorder->highest, event->id);
	recorder->note.uid = event->uid;
	recorder->run_is_stored = false;
	/* Its process has opened events anew, or the note is one that the last daemon left. */
	if (TAKE_VALUE(recorder->has_ended, false) || event->recorder_ended) {
		recorder->note.recorder_ended = event->recorder_ended;
		save(recorder);
	}

	/* If it is retold and not known, the daemon that was told of it has left no word. */
	if (event->late || (event->retold && !known)) {
		bool had_gap = recorder->has_gap;

		open_gap(recorder, STORE_ANY_PAYER);
		if (!had_gap)
			close_gap(recorder);
	}
}

bool vault_recorders_end(struct vault_recorders *recorders, uint64_t key, uint64_t last_event_id)
{
	struct vault_recorder *recorder = find_recorder(recorders, key);

	if (!recorder)
		return true;
	if (recorder->highest > last_event_id)
		return false;
	recorder->has_ended = true;
	recorder->note.recorder_ended = true;
	save(recorder);
	finish_if_due(recorder);
	return true;
}

bool vault_recorders_find_gone(const struct vault_recorders *recorders, uint64_t *ret_key)
{
	const struct vault_recorder *recorder;

	LIST_FOREACH(recorder, &recorders->all, link) {
		*ret_key = recorder->note.recorder;
		if (!recorder->has_ended &&
		    (recorder->note.recorder_ended ||
		     (kill((pid_t)recorder->note.recorder_pid, 0) < 0 && errno == ESRCH)))
			return true;
	}
	return false;
}

void recorder_debt_incur(struct recorder_debt *debt, struct vault_recorders *recorders, uint64_t key,
                         uint64_t since_ns)
{
	*debt = (struct recorder_debt){.recorder = find_recorder(recorders, key), .since_ns = since_ns};
	if (!debt->recorder)
		return;
	LIST_INSERT_HEAD(&debt->recorder->debts, debt, link);
	/* A file is of no use under a recorder whose events a crash has lost. */
	flush_run(debt->recorder);
}

void recorder_debt_pay(struct recorder_debt *debt)
{
	struct vault_recorder *recorder = TAKE_PTR(debt->recorder);

	if (!recorder)
		return;
	LIST_REMOVE(debt, link);
	finish_if_due(recorder);
}

void vault_recorders_open_gap(struct vault_recorders *recorders, const uint64_t *key, int64_t payer)
{
	struct vault_recorder *recorder;

	LIST_FOREACH(recorder, &recorders->all, link)
		if (key ? recorder->note.recorder == *key : !recorder->note.recorder_ended)
			open_gap(recorder, payer);
}

void vault_recorders_close_gaps(struct vault_recorders *recorders)
{
	struct vault_recorder *recorder;

	LIST_FOREACH(recorder, &recorders->all, link)
		close_gap(recorder);
}

void vault_recorders_vouch(struct vault_recorders *recorders, uint32_t uid, uint64_t until_ns)
{
	struct vault_recorder *recorder;

	LIST_FOREACH(recorder, &recorders->all, link) {
		const struct recorder_debt *debt;
		uint64_t paid_ns = until_ns;

		if (uid != 0 && uid != recorder->note.uid)
			continue;
		LIST_FOREACH(debt, &recorder->debts, link)
			paid_ns = MIN(paid_ns, MAX(debt->since_ns, 1) - 1);
		tell(recorder, paid_ns, false);
	}
}

void vault_recorders_flush(struct vault_recorders *recorders, bool again)
{
	struct vault_recorder *recorder;

	LIST_FOREACH(recorder, &recorders->all, link) {
		recorder->run_is_stored &= !again;
		flush_run(recorder);
	}
}

void vault_recorders_done(struct vault_recorders *recorders)
{
	for (struct vault_recorder *recorder = LIST_FIRST(&recorders->all), *next; recorder;
	     recorder = next) {
		next = LIST_NEXT(recorder, link);
		recorder->note.late = recorder->has_gap;
		save(recorder);
		free(recorder);
	}
}
