/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * perf opens its events, then lists the running processes, and only then lets the kernel report new
 * mappings. What starts in between is known to perf but not to the record hook. So a target is swept at
 * once, and again a little later or when its recorder ends. It is also swept each hour, so that the files of
 * long-lived processes stay the newest in the vault.
 */
#include "daemon/vault/sweep.h"

#include <search.h>

#include "bpf/running.h"
#include "daemon/shared/worker-process.h"
#include "lib/clock.h"
#include "lib/fair-share.h"
#include "lib/fileid/proc.h"
#include "lib/log.h"

#define SECOND_SWEEP_USEC (2 * USEC_PER_SECOND)
#define LATER_SWEEP_USEC (3600 * USEC_PER_SECOND)
#define LINGER_USEC (2 * SECOND_SWEEP_USEC)
#define TIMEOUT_USEC (30 * USEC_PER_SECOND)
#define MAX_TARGETS 8192

struct sweep_target {
	LIST_ENTRY(sweep_target) link;
	TAILQ_ENTRY(sweep_target) queue_link;
	struct sweeper *sweeper;
	struct vault_event_note event;
	uint32_t slot;
	int64_t start_wall_ns;
	bool is_queued;            /* or being swept */
	struct recorder_debt debt; /* while it is */
	bool wants_another;
	bool ended;
	sd_event_source *timer;
	void *reported; /* a tree of struct swept_file */
};

struct swept_file {
	struct file_version version;
	uint64_t mount_namespace;
};

struct sweeper {
	struct vault_intake *intake;
	struct sweeper_config config;
	LIST_HEAD(, sweep_target) targets;
	size_t n_targets;
	TAILQ_HEAD(, sweep_target) queue; /* the worker has the first */
	bool busy;
	bool paused;
	struct worker_client worker;
};

static void advance(struct sweeper *sweeper);

static void forget_reported(struct sweep_target *target)
{
	tdestroy(TAKE_PTR(target->reported), free);
}

static void target_free(struct sweep_target *target)
{
	LIST_REMOVE(target, link);
	target->sweeper->n_targets--;
	vault_backlog_remove(&target->sweeper->intake->backlog, target->slot);
	sd_event_source_disable_unref(target->timer);
	forget_reported(target);
	free(target);
}

static void enqueue(struct sweep_target *target)
{
	target->timer = sd_event_source_disable_unref(target->timer);
	if (!TAKE_VALUE(target->is_queued, true))
		recorder_debt_incur(&target->debt, &target->sweeper->intake->recorders,
		                    target->event.recorder, (uint64_t)now_ns(CLOCK_MONOTONIC));
	TAILQ_INSERT_TAIL(&target->sweeper->queue, target, queue_link);
}

static int on_due(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct sweep_target *target = userdata;

	target->wants_another = false;
	enqueue(target);
	advance(target->sweeper);
	return 0;
}

static void schedule(struct sweep_target *target, uint64_t usec)
{
	int r;

	target->timer = sd_event_source_disable_unref(target->timer);
	r = sd_event_add_time_relative(target->sweeper->intake->event, &target->timer, CLOCK_MONOTONIC, usec,
	                               0, on_due, target);
	if (r < 0)
		log_debug_errno(r, "Cannot plan a sweep: %m");
}

static void plan_next(struct sweep_target *target)
{
	/* Whoever waits for the last sweep waits for this one too. */
	if (target->wants_another && target->ended) {
		target->wants_another = false;
		enqueue(target);
		return;
	}
	target->is_queued = false;
	recorder_debt_pay(&target->debt);
	if (target->wants_another) {
		schedule(target, SECOND_SWEEP_USEC);
	} else if (!target->ended) {
		forget_reported(target);
		schedule(target, LATER_SWEEP_USEC);
	} else {
		target_free(target);
	}
}

static void end_sweep(struct sweeper *sweeper, bool is_whole)
{
	struct sweep_target *target = TAILQ_FIRST(&sweeper->queue);

	if (!is_whole)
		sweeper->config.failed(sweeper->intake->userdata, target->event.recorder);
	TAILQ_REMOVE(&sweeper->queue, target, queue_link);
	sweeper->busy = false;
	plan_next(target);
}

static int start_sweep(struct sweeper *sweeper, const struct vault_event_note *event)
{
	_cleanup_close_ int iterator =
		running_iterate(sweeper->config.program, proc_live_thread(event->target_pid));
	const struct sweep_request request = {.uid = event->uid, .pid_namespace = event->pid_namespace};

	if (iterator < 0)
		return log_warning_errno(iterator, "Cannot list the running programs: %m");
	return worker_client_send(&sweeper->worker, &request, sizeof(request), &iterator, 1);
}

static void advance(struct sweeper *sweeper)
{
	if (sweeper->busy)
		return;
	while (!sweeper->busy && !TAILQ_EMPTY(&sweeper->queue)) {
		sweeper->busy = true;
		if (start_sweep(sweeper, &TAILQ_FIRST(&sweeper->queue)->event) < 0)
			end_sweep(sweeper, false);
	}
	worker_client_pause(&sweeper->worker, sweeper->busy && sweeper->paused);
	worker_client_allow(&sweeper->worker, sweeper->busy ? TIMEOUT_USEC : LINGER_USEC);
}

static void go_on(struct sweeper *sweeper, bool is_whole)
{
	end_sweep(sweeper, is_whole);
	advance(sweeper);
	sweeper->intake->progressed(sweeper->intake->userdata);
}

static int compare_swept_files(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct swept_file));
}

static bool is_news(struct sweep_target *target, const struct sighting_note *note)
{
	struct swept_file *file = malloc(sizeof(*file)), **found;

	if (!file)
		return true;
	*file = (struct swept_file){.version = note->key.version, .mount_namespace = note->mount_namespace};
	found = tsearch(file, &target->reported, compare_swept_files);
	if (found && *found == file)
		return true;
	free(file);
	return !found;
}

static int on_found(void *userdata, const void *message, size_t size, int fds[MAX_PASSED_FDS])
{
	struct sweeper *sweeper = userdata;
	struct sweep_target *target = TAILQ_FIRST(&sweeper->queue);
	struct vault_binary_note note;

	if (sweeper->busy && size == 1) {
		go_on(sweeper, true);
		return 0;
	}
	if (!sweeper->busy || size < offsetof(struct vault_binary_note, sighting.path) ||
	    size >= sizeof(note))
		return -EBADMSG;
	worker_client_allow(&sweeper->worker, TIMEOUT_USEC);
	memcpy(&note, message, size + 1);
	if (note.kind != VAULT_NOTE_JIT && !is_news(target, &note.sighting))
		return 0;

	if (note.kind != VAULT_NOTE_JIT)
		note.kind = note.sighting.key.version.ctime_ns < target->start_wall_ns
		                    ? VAULT_NOTE_RUNNING
		                    : VAULT_NOTE_RUNNING_CHANGED;
	note.id_size = 0;
	note.sighting.key.recorder = target->event.recorder;
	note.sighting.key.uid = target->event.uid;
	note.sighting.event_id = target->event.id;
	sweeper->config.found(sweeper->intake->userdata, &note, target->debt.since_ns);
	return 0;
}

static void on_lost(void *userdata, int error)
{
	struct sweeper *sweeper = userdata;

	if (!sweeper->busy)
		return;
	log_warning_errno(error, "The worker failed while listing the running programs: %m");
	go_on(sweeper, false);
}

static void on_timed_out(void *userdata)
{
	struct sweeper *sweeper = userdata;

	worker_client_stop(&sweeper->worker);
	on_lost(sweeper, -ETIMEDOUT);
}

static void add_target(struct sweeper *sweeper, const struct vault_event_note *event, size_t of_user)
{
	struct sweep_target *target = fair_share_has_room(of_user, sweeper->n_targets, MAX_TARGETS)
	                                      ? malloc(sizeof(*target))
	                                      : NULL;

	if (!target) {
		log_debug("No room to sweep process %u", event->target_pid);
		return;
	}
	*target = (struct sweep_target){
		.sweeper = sweeper,
		.event = *event,
		.start_wall_ns = now_ns(CLOCK_REALTIME) -
	                         (now_ns(CLOCK_MONOTONIC) - (int64_t)event->recorder_start_ns),
		.wants_another = true,
	};
	/* The recorder keeps a note of its own, which says whether files were missed. */
	target->event.late = target->event.retold = false;
	target->slot = vault_backlog_add(&sweeper->intake->backlog, &target->event, sizeof(target->event));
	LIST_INSERT_HEAD(&sweeper->targets, target, link);
	sweeper->n_targets++;
	enqueue(target);
	advance(sweeper);
}

static void want_another(struct sweep_target *target)
{
	if (!TAKE_VALUE(target->wants_another, true) && !target->is_queued)
		plan_next(target);
}

void sweeper_watch(struct sweeper *sweeper, const struct vault_event_note *event)
{
	struct sweep_target *target;
	size_t of_user = 0;

	if (sweeper->config.program < 0)
		return;
	LIST_FOREACH(target, &sweeper->targets, link) {
		of_user += target->event.uid == event->uid;
		if (target->event.recorder != event->recorder ||
		    target->event.target_pid != event->target_pid || target->ended)
			continue;
		if (!event->retold)
			want_another(target);
		return;
	}
	add_target(sweeper, event, of_user);
}

void sweeper_forget(struct sweeper *sweeper, uint64_t recorder)
{
	for (struct sweep_target *target = LIST_FIRST(&sweeper->targets), *next; target; target = next) {
		next = LIST_NEXT(target, link);
		if (target->event.recorder != recorder)
			continue;
		target->ended = true;
		if (!target->is_queued)
			plan_next(target);
	}
	advance(sweeper);
}

void sweeper_begin_anew(struct sweeper *sweeper)
{
	struct sweep_target *target;

	LIST_FOREACH(target, &sweeper->targets, link) {
		if (target->ended)
			continue;
		forget_reported(target);
		if (target->is_queued)
			target->wants_another = true;
		else
			enqueue(target);
	}
	advance(sweeper);
}

void sweeper_pause(struct sweeper *sweeper, bool paused)
{
	if (TAKE_VALUE(sweeper->paused, paused) == paused || !sweeper->busy)
		return;
	worker_client_pause(&sweeper->worker, paused);
	worker_client_allow(&sweeper->worker, TIMEOUT_USEC);
}

size_t sweeper_pending(const struct sweeper *sweeper, uint32_t uid, uint64_t by_ns)
{
	const struct sweep_target *target;
	size_t count = 0;

	TAILQ_FOREACH(target, &sweeper->queue, queue_link)
		count += target->debt.since_ns <= by_ns && (uid == 0 || uid == target->event.uid);
	return count;
}

struct sweeper *sweeper_new(struct vault_intake *intake, const struct sweeper_config *config)
{
	struct sweeper *sweeper = calloc(1, sizeof(*sweeper));

	if (!sweeper)
		return NULL;
	sweeper->intake = intake;
	sweeper->config = *config;
	sweeper->worker = (struct worker_client){
		.event = intake->event,
		.path = config->worker_path,
		.protocol = SWEEP_PROTOCOL,
		.received = on_found,
		.lost = on_lost,
		.timed_out = on_timed_out,
		.userdata = sweeper,
	};
	TAILQ_INIT(&sweeper->queue);
	return sweeper;
}

void sweeper_free(struct sweeper *sweeper)
{
	if (!sweeper)
		return;
	worker_client_done(&sweeper->worker);
	for (struct sweep_target *target = LIST_FIRST(&sweeper->targets), *next; target; target = next) {
		next = LIST_NEXT(target, link);
		target_free(target);
	}
	free(sweeper);
}
