/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/vault/events.h"

#include "lib/clock.h"
#include "lib/log.h"

#define MAX_BACKLOG 4096

struct event_run {
	LIST_ENTRY(event_run) link;
	struct vault_task task;
	struct recorder_id recorder;
	uint64_t first;
	uint64_t last;
	uint64_t binaries;
	bool spoiled;
	bool stored;
	bool ended;
};

static void store_run(void *userdata, struct store *store)
{
	const struct event_run *run = userdata;
	uint64_t time_ns = (uint64_t)now_ns(CLOCK_MONOTONIC);

	store_add_events(store, run->recorder, run->first, run->last);
	if (run->spoiled)
		store_add_gap(store, run->recorder, STORE_ANY_PAYER, time_ns);
	if (run->ended)
		store_vouch(store, run->recorder, time_ns, true);
}

/* The last quarter of the backlog is root's. */
static void flush_run(struct event_runs *runs, struct event_run *run)
{
	size_t limit = run->recorder.uid == 0 ? MAX_BACKLOG : MAX_BACKLOG / 4 * 3;
	struct event_run *copy;

	if (run->stored && !run->ended)
		return;
	copy = vault_thread_backlog(runs->thread) < limit ? malloc(sizeof(*copy)) : NULL;
	if (!copy) {
		log_debug("Events come faster than the vault notes them");
		return;
	}
	run->stored = true;
	*copy = *run;
	copy->task = (struct vault_task){.run = store_run, .done = free, .userdata = copy};
	vault_thread_add(runs->thread, &copy->task);
}

static struct event_run *find_run(const struct event_runs *runs, uint64_t recorder)
{
	struct event_run *run;

	LIST_FOREACH(run, &runs->last_runs, link)
	if (run->recorder.key == recorder)
		break;
	return run;
}

void event_runs_add(struct event_runs *runs, struct recorder_id recorder, uint64_t event_id)
{
	struct event_run *run = find_run(runs, recorder.key);

	if (!run) {
		run = calloc(1, sizeof(*run));
		if (!run) {
			log_oom();
			return;
		}
		run->first = event_id;
		LIST_INSERT_HEAD(&runs->last_runs, run, link);
	} else if (event_id != run->last + 1 || event_id - run->first >= STORE_MAX_RUN ||
	           recorder.uid != run->recorder.uid) {
		flush_run(runs, run);
		run->first = event_id;
	}
	run->recorder = recorder;
	run->last = event_id;
	run->stored = false;
}

void event_runs_count(struct event_runs *runs, uint64_t recorder)
{
	struct event_run *run = find_run(runs, recorder);

	if (run)
		run->binaries++;
}

void event_runs_spoil(struct event_runs *runs, uint64_t recorder)
{
	struct event_run *run = find_run(runs, recorder);

	if (run)
		run->spoiled = true;
}

void event_runs_spoil_all(struct event_runs *runs)
{
	struct event_run *run;

	LIST_FOREACH(run, &runs->last_runs, link)
	run->spoiled = true;
}

void event_runs_end(struct event_runs *runs, uint64_t recorder)
{
	struct event_run *run = find_run(runs, recorder);

	if (!run)
		return;
	run->ended = true;
	flush_run(runs, run);
	LIST_REMOVE(run, link);
	free(run);
}

void event_runs_flush(struct event_runs *runs)
{
	struct event_run *run;

	LIST_FOREACH(run, &runs->last_runs, link)
	flush_run(runs, run);
}

void event_runs_done(struct event_runs *runs)
{
	for (struct event_run *run = LIST_FIRST(&runs->last_runs), *next; run; run = next) {
		next = LIST_NEXT(run, link);
		flush_run(runs, run);
		free(run);
	}
	LIST_INIT(&runs->last_runs);
}
