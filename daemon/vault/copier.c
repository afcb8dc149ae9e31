/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A lane takes one file at a time through three steps:
 *
 *   begin (thread: an empty file)  -->  copy (worker)  -->  finish (thread: take it in, or note why not)
 *
 * If the store has a copy that looks the same, the steps first compare the file with that.
 *
 * One lane works on small files and one on large ones, and the payers take turns. A lane whose file takes
 * long holds up only that payer's files on that device: another lane takes the rest.
 *
 * The worker runs at idle priority. A host that is being profiled often has no idle time at all, and the
 * files would then keep their mounts busy until they were overwritten. So a worker that gets nowhere is
 * replaced by one at ordinary priority, until the lane has nothing more to do.
 */
#include "daemon/vault/copier.h"

#include "daemon/shared/worker-process.h"
#include "lib/clock.h"
#include "lib/log.h"

#define MAX_LANES 12
#define MAX_HELD_UP_BY_USER 3
#define LARGE_BYTES (8 << 20)
#define STARVED_USEC UINT64_C(500000)
#define SLOW_USEC UINT64_C(1000000)
#define LINGER_USEC UINT64_C(1000000)
/* One step may wait for a slow disk under the copy, besides the one under the file. */
#define TIMEOUT_FACTOR 4

struct copy_lane {
	struct vault_copier *copier;
	struct vault_copy *current;
	struct incoming incoming; /* its fd is -1 unless the copy has begun */
	struct worker_client worker;
	int64_t began_ns;
	bool is_copying; /* the worker has the file, and not the thread */
	bool is_hurried;
	bool is_slow;
	bool is_stuck; /* its worker ran out of time, and has yet to end */
	bool again;    /* the current file is begun anew */

	/* Of the current file, or the last. */
	uint32_t payer, device;
	bool is_large;
};

struct vault_copier {
	struct vault_thread *thread;
	uint64_t timeout_usec;
	bool stopped;
	TAILQ_HEAD(, vault_copy) queue;
	uint64_t turns;
	struct copy_lane lanes[MAX_LANES];
};

static void advance(struct vault_copier *copier);
static void begin(struct copy_lane *lane);

static uint32_t device_of(const struct vault_copy *copy)
{
	return copy->entry.key.version.backing.device;
}

static bool is_large(const struct vault_copy *copy)
{
	return copy->request.size >= LARGE_BYTES;
}

static void hand_to_thread(struct vault_copy *copy, void (*run)(void *, struct store *), void (*done)(void *),
                           void *userdata)
{
	copy->task = (struct vault_task){
		.run = run, .done = done, .userdata = userdata, .payer = copy->entry.payer};
	vault_thread_add(copy->copier->thread, &copy->task);
}

static void finish_in_thread(void *userdata, struct store *store)
{
	struct copy_lane *lane = userdata;
	struct vault_copy *copy = lane->current;
	struct store_entry *entry = &copy->entry;

	if (copy->was_copied && copy->request.compares) {
		copy->was_copied = store_accept_equal(store, entry, &lane->incoming);
		lane->again = !copy->was_copied;
	} else if (copy->was_copied) {
		entry->binary.reason = store_accept(store, entry, &lane->incoming);
	}
	store_end(store, &lane->incoming);
	if (entry->binary.reason != REASON_NONE)
		store_note_loss(store, entry);
}

static void release(struct copy_lane *lane)
{
	struct vault_copy *copy = TAKE_PTR(lane->current);

	lane->is_slow = false;
	worker_client_allow(&lane->worker, LINGER_USEC);
	copy->done(copy->userdata);
	advance(lane->copier);
}

static void on_finished(void *userdata)
{
	struct copy_lane *lane = userdata;

	if (!TAKE_VALUE(lane->again, false))
		release(lane);
	else if (!lane->copier->stopped)
		begin(lane);
}

static void finish(struct copy_lane *lane, enum reason reason)
{
	lane->is_copying = false;
	lane->current->entry.binary.reason = reason;
	worker_client_allow(&lane->worker, LINGER_USEC);
	hand_to_thread(lane->current, finish_in_thread, on_finished, lane);
}

/* The worker that is killed may still write, so the next one gets another file. */
static void call_off(struct copy_lane *lane)
{
	worker_client_stop(&lane->worker);
	lane->again = true;
	finish(lane, REASON_NONE);
}

static void allow_a_step(struct copy_lane *lane)
{
	worker_client_allow(&lane->worker, !lane->is_hurried ? STARVED_USEC
	                                   : lane->is_slow   ? TIMEOUT_FACTOR * lane->copier->timeout_usec
	                                                     : SLOW_USEC);
}

static void go_on(struct copy_lane *lane, bool is_slow)
{
	bool was_slow = TAKE_VALUE(lane->is_slow, is_slow);

	allow_a_step(lane);
	if (is_slow && !was_slow)
		advance(lane->copier);
}

static int on_reply(void *userdata, const void *message, size_t size, int fds[MAX_PASSED_FDS])
{
	const struct copy_reply *reply = message;
	struct copy_lane *lane = userdata;
	struct vault_copy *copy = lane->current;

	if (size != sizeof(*reply) || reply->reason >= REASON_COUNT || !lane->is_copying)
		return -EBADMSG;
	if (!reply->done) {
		go_on(lane, (uint64_t)(now_ns(CLOCK_MONOTONIC) - lane->began_ns) / NS_PER_USEC > SLOW_USEC);
		return 0;
	}
	copy->was_compared |= copy->request.compares;
	if (copy->request.compares && reply->reason != REASON_NONE) {
		lane->again = true;
		finish(lane, REASON_NONE);
		return 0;
	}
	copy->was_copied = reply->reason == REASON_NONE;
	copy->entry.binary.hash = reply->hash;
	if (copy->was_copied && !reply->exact)
		copy->entry.doubt = copy->entry.seen_usec;
	finish(lane, reply->reason);
	return 0;
}

static void on_lost(void *userdata, int error)
{
	struct copy_lane *lane = userdata;

	if (!lane->is_copying)
		return;
	log_warning("The worker failed while copying %s", lane->current->entry.binary.path);
	finish(lane, REASON_UNREADABLE);
}

static void on_timed_out(void *userdata)
{
	struct copy_lane *lane = userdata;

	if (!lane->is_copying) {
		worker_client_stop(&lane->worker);
	} else if (!TAKE_VALUE(lane->is_hurried, true)) {
		call_off(lane);
	} else if (!lane->is_slow) {
		go_on(lane, true);
	} else {
		log_warning("The worker ran out of time while copying %s", lane->current->entry.binary.path);
		worker_client_stop(&lane->worker);
		lane->is_stuck = true;
		finish(lane, REASON_UNREADABLE);
		advance(lane->copier);
	}
}

static void on_reaped(void *userdata)
{
	struct copy_lane *lane = userdata;

	lane->is_stuck &= lane->worker.n_killed > 0;
	advance(lane->copier);
}

/* Another recorder's sighting of the same version may have been copied while this one waited. */
static void begin_in_thread(void *userdata, struct store *store)
{
	struct copy_lane *lane = userdata;
	struct vault_copy *copy = lane->current;
	struct store_entry *entry = &copy->entry;

	if (store_reuse(store, entry))
		return;
	copy->request.compares = !copy->was_compared && store_begin_comparing(store, entry, &lane->incoming);
	if (copy->request.compares)
		return;
	entry->binary.reason = store_begin(store, entry, &lane->incoming);
	if (entry->binary.reason != REASON_NONE)
		store_note_loss(store, entry);
}

static void on_begun(void *userdata)
{
	struct copy_lane *lane = userdata;
	struct vault_copy *copy = lane->current;
	const int fds[] = {copy->source, lane->incoming.fd};

	lane->worker.protocol = lane->is_hurried ? COPY_HURRIED_PROTOCOL : COPY_IDLE_PROTOCOL;
	if (lane->incoming.fd < 0) {
		release(lane);
	} else if (lane->copier->stopped) {
		call_off(lane);
	} else if (worker_client_send(&lane->worker, &copy->request, sizeof(copy->request), fds,
	                              ARRAY_SIZE(fds)) < 0) {
		finish(lane, REASON_UNREADABLE);
	} else {
		lane->is_copying = true;
		allow_a_step(lane);
	}
}

static void begin(struct copy_lane *lane)
{
	lane->incoming.fd = -1;
	hand_to_thread(lane->current, begin_in_thread, on_begun, lane);
}

static void take_up(struct copy_lane *lane, struct vault_copy *copy)
{
	struct vault_copier *copier = lane->copier;
	struct vault_copy *other;

	TAILQ_REMOVE(&copier->queue, copy, link);
	copier->turns++;
	TAILQ_FOREACH(other, &copier->queue, link)
		if (other->entry.payer == copy->entry.payer)
			other->turn = copier->turns;

	lane->current = copy;
	lane->payer = copy->entry.payer;
	lane->device = device_of(copy);
	lane->is_large = is_large(copy);
	lane->began_ns = now_ns(CLOCK_MONOTONIC);
	lane->is_hurried &= worker_client_runs(&lane->worker);
	begin(lane);
}

/* Even a file that was not found may be there from an earlier sighting. */
static void look_up(void *userdata, struct store *store)
{
	struct vault_copy *copy = userdata;

	copy->was_reused = store_reuse(store, &copy->entry);
	if (copy->entry.binary.reason != REASON_NONE)
		store_note_loss(store, &copy->entry);
}

static void on_looked_up(void *userdata)
{
	struct vault_copy *copy = userdata;

	if (copy->was_reused || copy->entry.binary.reason != REASON_NONE) {
		copy->done(copy->userdata);
		return;
	}
	copy->turn = copy->copier->turns;
	TAILQ_INSERT_TAIL(&copy->copier->queue, copy, link);
	advance(copy->copier);
}

void vault_copier_add(struct vault_copier *copier, struct vault_copy *copy)
{
	copy->copier = copier;
	hand_to_thread(copy, look_up, on_looked_up, copy);
}

enum copy_outlook {
	OUTLOOK_READY,
	OUTLOOK_HELD_UP,
	OUTLOOK_HOPELESS,
};

static enum copy_outlook outlook_of(const struct vault_copier *copier, const struct vault_copy *copy)
{
	unsigned int slow = 0, stuck = 0;

	for (const struct copy_lane *lane = copier->lanes; lane < copier->lanes + MAX_LANES; lane++) {
		if ((!lane->is_slow && !lane->is_stuck) || lane->payer != copy->entry.payer)
			continue;
		if (lane->device == device_of(copy) && (lane->is_stuck || lane->is_large == is_large(copy)))
			return lane->is_stuck ? OUTLOOK_HOPELESS : OUTLOOK_HELD_UP;
		stuck += lane->is_stuck;
		slow += !lane->is_stuck;
	}
	if (copy->entry.payer == 0 || slow + stuck < MAX_HELD_UP_BY_USER)
		return OUTLOOK_READY;
	return slow > 0 ? OUTLOOK_HELD_UP : OUTLOOK_HOPELESS;
}

/* The payer who has waited longest goes first, with the smallest file. */
static struct vault_copy *choose_copy(struct vault_copier *copier, bool large)
{
	struct vault_copy *best = NULL;

	for (struct vault_copy *copy = TAILQ_FIRST(&copier->queue), *next; copy; copy = next) {
		enum copy_outlook outlook;

		next = TAILQ_NEXT(copy, link);
		if (is_large(copy) != large ||
		    (best && (COMPARE(copy->turn, best->turn)
		                      ?: COMPARE(copy->request.size, best->request.size)) >= 0))
			continue;
		outlook = outlook_of(copier, copy);
		if (outlook == OUTLOOK_READY)
			best = copy;
		if (outlook == OUTLOOK_HOPELESS) {
			TAILQ_REMOVE(&copier->queue, copy, link);
			copy->entry.binary.reason = REASON_UNREADABLE;
			vault_copier_add(copier, copy);
		}
	}
	return best;
}

/* Returns NULL if a lane is getting on with such files already, or none is free. */
static struct copy_lane *choose_lane(struct vault_copier *copier, bool large)
{
	struct copy_lane *best = NULL;

	for (struct copy_lane *lane = copier->lanes; lane < copier->lanes + MAX_LANES; lane++) {
		if (lane->current && !lane->is_slow && lane->is_large == large)
			return NULL;
		if (lane->current || lane->is_stuck)
			continue;
		if (!best ||
		    (!worker_client_runs(&best->worker) &&
		     (worker_client_runs(&lane->worker) || lane->worker.n_killed < best->worker.n_killed)))
			best = lane;
	}
	return best;
}

static void advance(struct vault_copier *copier)
{
	for (int large = 0; large < 2 && !copier->stopped; large++) {
		struct copy_lane *lane = choose_lane(copier, large);
		struct vault_copy *copy = lane ? choose_copy(copier, large) : NULL;

		if (copy)
			take_up(lane, copy);
	}
}

struct vault_copier *vault_copier_new(sd_event *event, struct vault_thread *thread, const char *worker_path,
                                      uint64_t timeout_usec)
{
	struct vault_copier *copier = calloc(1, sizeof(*copier));

	if (!copier)
		return NULL;
	copier->thread = thread;
	copier->timeout_usec = timeout_usec;
	TAILQ_INIT(&copier->queue);
	for (struct copy_lane *lane = copier->lanes; lane < copier->lanes + MAX_LANES; lane++) {
		lane->copier = copier;
		lane->worker = (struct worker_client){
			.event = event,
			.path = worker_path,
			.received = on_reply,
			.lost = on_lost,
			.timed_out = on_timed_out,
			.reaped = on_reaped,
			.userdata = lane,
		};
	}
	return copier;
}

void vault_copier_stop(struct vault_copier *copier)
{
	if (!copier)
		return;
	copier->stopped = true;
	for (struct copy_lane *lane = copier->lanes; lane < copier->lanes + MAX_LANES; lane++)
		if (lane->is_copying)
			call_off(lane);
}

void vault_copier_free(struct vault_copier *copier)
{
	if (!copier)
		return;
	for (struct copy_lane *lane = copier->lanes; lane < copier->lanes + MAX_LANES; lane++)
		worker_client_done(&lane->worker);
	free(copier);
}
