/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * perf opens its events, then lists the running processes, and only then lets the kernel report new
 * mappings. What starts in between is known to perf but not to the record hook. So a target is swept at
 * once, and again a little later or when its recorder ends. A recorder that watches every process is also
 * swept each hour, so that the files of long-lived processes stay the newest in the vault.
 */
#include "daemon/vault/sweep.h"

#include <search.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "bpf/running.h"
#include "daemon/vault/worker.h"
#include "include/vault-worker.h"
#include "lib/clock.h"
#include "lib/log.h"

#define SECOND_SWEEP_USEC (2 * USEC_PER_SECOND)
#define LATER_SWEEP_USEC (3600 * USEC_PER_SECOND)
#define TIMEOUT_USEC (30 * USEC_PER_SECOND)
#define MAX_TARGETS 4096
#define MAX_TARGETS_OF_OTHERS 1024

struct target {
	LIST_ENTRY(target) link;
	TAILQ_ENTRY(target) queue_link;
	struct sweeper *sweeper;
	struct sweep_target what;
	int64_t start_wall_ns;
	uint64_t due_ns; /* 0 unless it is queued or being swept */
	bool wants_another;
	bool ended;
	sd_event_source *timer;
	void *reported; /* a tree of struct reported */
};

struct reported {
	struct file_version version;
	uint64_t mount_namespace;
};

struct sweeper {
	struct sweeper_config config;
	LIST_HEAD(, target) targets;
	size_t n_targets;
	TAILQ_HEAD(, target) queue; /* the worker has the first */
	bool busy;
	bool paused;
	struct vault_worker worker;
};

static void advance(struct sweeper *sweeper);

static void forget_reported(struct target *target)
{
	tdestroy(TAKE_PTR(target->reported), free);
}

static void target_free(struct target *target)
{
	LIST_REMOVE(target, link);
	target->sweeper->n_targets--;
	sd_event_source_disable_unref(target->timer);
	forget_reported(target);
	free(target);
}

static void enqueue(struct target *target)
{
	target->timer = sd_event_source_disable_unref(target->timer);
	target->due_ns = (uint64_t)now_ns(CLOCK_MONOTONIC);
	TAILQ_INSERT_TAIL(&target->sweeper->queue, target, queue_link);
}

static int on_due(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct target *target = userdata;

	target->wants_another = false;
	enqueue(target);
	advance(target->sweeper);
	return 0;
}

static void schedule(struct target *target, uint64_t usec)
{
	int r;

	target->timer = sd_event_source_disable_unref(target->timer);
	r = sd_event_add_time_relative(target->sweeper->worker.event, &target->timer, CLOCK_MONOTONIC, usec,
	                               0, on_due, target);
	if (r < 0)
		log_debug_errno(r, "Cannot plan a sweep: %m");
}

static void plan_next(struct target *target)
{
	if (target->wants_another && target->ended) {
		uint64_t due_ns = target->due_ns;

		/* Whoever waits for the last sweep waits for this one too. */
		target->wants_another = false;
		enqueue(target);
		target->due_ns = due_ns ?: target->due_ns;
		return;
	}
	target->due_ns = 0;
	if (target->wants_another) {
		schedule(target, SECOND_SWEEP_USEC);
	} else if (target->what.pid == 0 && !target->ended) {
		forget_reported(target);
		schedule(target, LATER_SWEEP_USEC);
	} else {
		target_free(target);
	}
}

static void end_sweep(struct sweeper *sweeper)
{
	struct target *target = TAILQ_FIRST(&sweeper->queue);

	TAILQ_REMOVE(&sweeper->queue, target, queue_link);
	sweeper->busy = false;
	plan_next(target);
}

static int start_sweep(struct sweeper *sweeper, const struct target *target)
{
	_cleanup_close_ int iterator = running_iterate(sweeper->config.program, target->what.pid);
	const struct sweep_request request = {target->what.uid};

	if (iterator < 0)
		return log_warning_errno(iterator, "Cannot list the running programs: %m");
	return vault_worker_send(&sweeper->worker, SWEEP_PROTOCOL, &request, sizeof(request), &iterator, 1);
}

static void advance(struct sweeper *sweeper)
{
	while (!sweeper->busy && !TAILQ_EMPTY(&sweeper->queue)) {
		if (start_sweep(sweeper, TAILQ_FIRST(&sweeper->queue)) < 0) {
			end_sweep(sweeper);
			continue;
		}
		sweeper->busy = true;
		vault_worker_allow(&sweeper->worker, TIMEOUT_USEC);
		vault_worker_pause(&sweeper->worker, sweeper->paused);
	}
	if (!sweeper->busy)
		vault_worker_stop(&sweeper->worker);
}

static void go_on(struct sweeper *sweeper)
{
	end_sweep(sweeper);
	advance(sweeper);
	sweeper->config.finished(sweeper->config.userdata);
}

static int compare_reported(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct reported));
}

static bool is_news(struct target *target, const struct sighting_note *note)
{
	struct reported *file = malloc(sizeof(*file)), **found;

	if (!file)
		return true;
	*file = (struct reported){note->key.version, note->mount_namespace};
	found = tsearch(file, &target->reported, compare_reported);
	if (found && *found == file)
		return true;
	free(file);
	return !found;
}

static int on_readable(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	struct sweeper *sweeper = userdata;
	struct target *target = TAILQ_FIRST(&sweeper->queue);
	struct sighting_note note = {};
	ssize_t size = recv(fd, &note, NOTE_HEADER_SIZE + sizeof(note.path) - 1, MSG_DONTWAIT);

	if (size < 0 && errno == EAGAIN)
		return 0;
	if (size < (ssize_t)NOTE_HEADER_SIZE) {
		if (size != 1) {
			log_warning("The worker failed while listing the running programs");
			vault_worker_stop(&sweeper->worker);
		}
		go_on(sweeper);
		return 0;
	}

	vault_worker_allow(&sweeper->worker, TIMEOUT_USEC);
	note.key.recorder = target->what.recorder;
	note.key.uid = target->what.uid;
	note.event_id = target->what.event_id;
	if (is_news(target, &note))
		sweeper->config.found(sweeper->config.userdata, &note, target->due_ns, target->start_wall_ns);
	return 0;
}

static int on_timed_out(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct sweeper *sweeper = userdata;

	log_warning("The worker ran out of time while listing the running programs");
	vault_worker_stop(&sweeper->worker);
	go_on(sweeper);
	return 0;
}

static void add_target(struct sweeper *sweeper, const struct sweep_target *what)
{
	bool has_room = sweeper->n_targets < (what->uid == 0 ? MAX_TARGETS : MAX_TARGETS_OF_OTHERS);
	struct target *target = has_room ? malloc(sizeof(*target)) : NULL;

	if (!target) {
		log_debug("No room to sweep process %u", what->pid);
		return;
	}
	*target = (struct target){
		.sweeper = sweeper,
		.what = *what,
		.start_wall_ns =
			now_ns(CLOCK_REALTIME) - (now_ns(CLOCK_MONOTONIC) - (int64_t)what->recorder_start_ns),
		.wants_another = true,
	};
	LIST_INSERT_HEAD(&sweeper->targets, target, link);
	sweeper->n_targets++;
	enqueue(target);
	advance(sweeper);
}

void sweeper_watch(struct sweeper *sweeper, const struct sweep_target *what)
{
	struct target *target;

	if (sweeper->config.program < 0)
		return;
	LIST_FOREACH(target, &sweeper->targets, link)
	{
		if (target->what.recorder != what->recorder || target->what.pid != what->pid || target->ended)
			continue;
		if (!TAKE_VALUE(target->wants_another, true) && target->due_ns == 0)
			plan_next(target);
		return;
	}
	add_target(sweeper, what);
}

void sweeper_forget(struct sweeper *sweeper, uint64_t recorder)
{
	for (struct target *target = LIST_FIRST(&sweeper->targets), *next; target; target = next) {
		next = LIST_NEXT(target, link);
		if (target->what.recorder != recorder)
			continue;
		target->ended = true;
		if (target->due_ns == 0)
			plan_next(target);
	}
	advance(sweeper);
}

void sweeper_pause(struct sweeper *sweeper, bool paused)
{
	if (TAKE_VALUE(sweeper->paused, paused) == paused)
		return;
	vault_worker_allow(&sweeper->worker, TIMEOUT_USEC);
	vault_worker_pause(&sweeper->worker, paused);
}

size_t sweeper_pending(const struct sweeper *sweeper, uint32_t uid, uint64_t by_ns)
{
	const struct target *target;
	size_t count = 0;

	TAILQ_FOREACH(target, &sweeper->queue, queue_link)
		count += target->due_ns <= by_ns && (uid == 0 || uid == target->what.uid);
	return count;
}

struct sweeper *sweeper_new(sd_event *event, const struct sweeper_config *config)
{
	struct sweeper *sweeper = calloc(1, sizeof(*sweeper));

	if (!sweeper)
		return NULL;
	sweeper->config = *config;
	sweeper->worker =
		(struct vault_worker){event, config->worker_path, on_readable, on_timed_out, sweeper};
	TAILQ_INIT(&sweeper->queue);
	return sweeper;
}

void sweeper_free(struct sweeper *sweeper)
{
	if (!sweeper)
		return;
	vault_worker_stop(&sweeper->worker);
	for (struct target *target = LIST_FIRST(&sweeper->targets), *next; target; target = next) {
		next = LIST_NEXT(target, link);
		target_free(target);
	}
	free(sweeper);
}
