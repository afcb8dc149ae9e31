/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A lane takes one file at a time through three steps:
 *
 *   begin (thread: make room)  -->  copy (worker)  -->  finish (thread: take it in, or note why not)
 *
 * The worker runs at idle priority. A host that is being profiled often has no idle time at all, and the
 * files would then keep their mounts busy until they were overwritten. So a worker that gets nowhere is
 * replaced by one at ordinary priority, until the lane is empty.
 */
#include "daemon/vault/copier.h"

#include <sys/socket.h>

#include "daemon/vault/worker.h"
#include "lib/log.h"

#define LARGE_BYTES (8 << 20)
#define STARVED_USEC UINT64_C(500000)
#define LINGER_USEC UINT64_C(1000000)
/* One step may wait for a slow disk under the copy, besides the one under the file. */
#define TIMEOUT_FACTOR 4

enum lane_state {
	LANE_EMPTY,
	LANE_IN_THREAD,
	LANE_COPYING,
};

struct lane {
	struct copier *copier;
	TAILQ_HEAD(, copy) queue;
	enum lane_state state;
	struct copy *current;
	struct incoming incoming; /* its fd is -1 unless room has been made */
	bool again;               /* the current file goes back into the queue */
	bool hurried;
	uint32_t last_owner;
	uint32_t hung_device; /* its files are given up until the lane is empty */
	struct vault_task task;
	struct vault_worker worker;
};

struct copier {
	struct copier_config config;
	struct vault_thread *thread;
	bool stopped;
	struct lane lanes[2];
};

static void advance(struct lane *lane);

static void hand_to_thread(struct lane *lane, void (*run)(void *, struct store *), void (*done)(void *))
{
	lane->state = LANE_IN_THREAD;
	lane->task = (struct vault_task){.run = run, .done = done, .userdata = lane};
	vault_thread_add(lane->copier->thread, &lane->task);
}

static void finish_in_thread(void *userdata, struct store *store)
{
	struct lane *lane = userdata;
	struct copy *copy = lane->current;
	struct store_entry *entry = &copy->entry;

	if (!lane->again)
		copy_release_source(copy);
	if (copy->was_copied)
		entry->binary.reason = store_accept(store, entry, &lane->incoming);
	if (lane->incoming.fd >= 0)
		store_end(store, &lane->incoming);
	lane->incoming.fd = -1;
	if (entry->binary.reason != REASON_NONE)
		store_note_loss(store, entry);
}

static void on_finished(void *userdata)
{
	struct lane *lane = userdata;
	struct copy *copy = TAKE_PTR(lane->current);

	lane->state = LANE_EMPTY;
	if (TAKE_VALUE(lane->again, false))
		TAILQ_INSERT_HEAD(&lane->queue, copy, link);
	else
		lane->copier->config.done(copy->userdata);
	advance(lane);
}

static void finish(struct lane *lane, enum reason reason)
{
	lane->current->entry.binary.reason = reason;
	vault_worker_allow(&lane->worker, LINGER_USEC);
	hand_to_thread(lane, finish_in_thread, on_finished);
}

static void put_back(struct lane *lane)
{
	vault_worker_stop(&lane->worker);
	lane->again = true;
	finish(lane, REASON_NONE);
}

static void allow_a_step(struct lane *lane)
{
	vault_worker_allow(&lane->worker,
	                   lane->hurried ? TIMEOUT_FACTOR * lane->copier->config.timeout_usec : STARVED_USEC);
}

static void take_reply(struct lane *lane, const struct copy_reply *reply)
{
	struct copy *copy = lane->current;

	copy->was_copied = reply->reason == REASON_NONE;
	copy->entry.binary.hash = reply->hash;
	if (copy->was_copied && !reply->exact)
		copy->entry.doubt = copy->entry.seen_usec;
	finish(lane, reply->reason);
}

static int on_readable(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	struct lane *lane = userdata;
	struct copy_reply reply;
	ssize_t size = recv(fd, &reply, sizeof(reply), MSG_DONTWAIT | MSG_TRUNC);

	if (size < 0 && errno == EAGAIN)
		return 0;
	if (size != sizeof(reply) || reply.reason >= REASON_COUNT || lane->state != LANE_COPYING) {
		vault_worker_stop(&lane->worker);
		if (lane->state != LANE_COPYING)
			return 0;
		log_warning("The worker failed while copying %s", lane->current->entry.binary.path);
		finish(lane, REASON_UNREADABLE);
	} else if (reply.done) {
		take_reply(lane, &reply);
	} else {
		allow_a_step(lane);
	}
	return 0;
}

static int on_timed_out(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct lane *lane = userdata;

	vault_worker_stop(&lane->worker);
	if (lane->state != LANE_COPYING)
		return 0;
	if (!TAKE_VALUE(lane->hurried, true)) {
		put_back(lane);
		return 0;
	}
	log_warning("The worker ran out of time while copying %s", lane->current->entry.binary.path);
	lane->hung_device = lane->current->entry.key.version.backing.device;
	finish(lane, REASON_UNREADABLE);
	return 0;
}

/* Another recorder's sighting of the same version may have been copied while this one waited. */
static void begin_in_thread(void *userdata, struct store *store)
{
	struct lane *lane = userdata;
	struct store_entry *entry = &lane->current->entry;

	if (!store_reuse(store, entry))
		entry->binary.reason = store_begin(store, entry, &lane->incoming);
}

static void on_begun(void *userdata)
{
	struct lane *lane = userdata;
	struct copy *copy = lane->current;
	const int fds[] = {copy->source, lane->incoming.fd};

	if (lane->incoming.fd < 0) {
		finish(lane, copy->entry.binary.reason);
	} else if (lane->copier->stopped) {
		put_back(lane);
	} else if (vault_worker_send(&lane->worker,
	                             lane->hurried ? COPY_HURRIED_PROTOCOL : COPY_IDLE_PROTOCOL,
	                             &copy->request, sizeof(copy->request), fds, ARRAY_SIZE(fds)) < 0) {
		finish(lane, REASON_UNREADABLE);
	} else {
		lane->state = LANE_COPYING;
		allow_a_step(lane);
	}
}

/* The smallest file goes first, but no owner has two turns in a row while another waits. */
static bool goes_before(const struct lane *lane, const struct copy *a, const struct copy *b)
{
	bool a_had_turn = a->entry.binary.owner == lane->last_owner;
	bool b_had_turn = b->entry.binary.owner == lane->last_owner;

	return a_had_turn != b_had_turn ? b_had_turn : a->request.size < b->request.size;
}

static void advance(struct lane *lane)
{
	struct copy *next = TAILQ_FIRST(&lane->queue), *copy;

	if (lane->state != LANE_EMPTY || lane->copier->stopped || !next)
		return;
	TAILQ_FOREACH(copy, &lane->queue, link)
		if (goes_before(lane, copy, next))
			next = copy;
	TAILQ_REMOVE(&lane->queue, next, link);
	lane->current = next;
	lane->last_owner = next->entry.binary.owner;
	if (next->entry.key.version.backing.device == lane->hung_device)
		finish(lane, REASON_UNREADABLE);
	else
		hand_to_thread(lane, begin_in_thread, on_begun);
}

void copier_add(struct copier *copier, struct copy *copy)
{
	struct lane *lane = &copier->lanes[copy->request.size >= LARGE_BYTES];

	if (lane->state == LANE_EMPTY) {
		lane->hung_device = 0;
		lane->hurried &= vault_worker_runs(&lane->worker);
	}
	TAILQ_INSERT_TAIL(&lane->queue, copy, link);
	advance(lane);
}

struct copier *copier_new(sd_event *event, struct vault_thread *thread, const struct copier_config *config)
{
	struct copier *copier = calloc(1, sizeof(*copier));

	if (!copier)
		return NULL;
	copier->config = *config;
	copier->thread = thread;
	for (struct lane *lane = copier->lanes; lane < copier->lanes + ARRAY_SIZE(copier->lanes); lane++) {
		lane->copier = copier;
		lane->incoming.fd = -1;
		lane->worker =
			(struct vault_worker){event, config->worker_path, on_readable, on_timed_out, lane};
		TAILQ_INIT(&lane->queue);
	}
	return copier;
}

void copier_stop(struct copier *copier)
{
	if (!copier)
		return;
	copier->stopped = true;
	for (struct lane *lane = copier->lanes; lane < copier->lanes + ARRAY_SIZE(copier->lanes); lane++) {
		vault_worker_stop(&lane->worker);
		if (lane->state == LANE_COPYING)
			put_back(lane);
	}
}

void copier_free(struct copier *copier)
{
	free(copier);
}
