/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One worker does it all, a batch from one lane at a time, and the payers take turns. If a batch takes long,
 * another worker starts on the other lanes, so that a file system that hangs delays only its own files. A
 * lane is one payer's too, since a path can lead from any device to a file system of that user's making.
 */
#include "daemon/shared/pool.h"

#include "daemon/shared/worker-process.h"
#include "lib/clock.h"
#include "lib/log.h"

#define MAX_WORKERS 16
#define MAX_HELD_UP_BY_USER 4
#define SLOW_USEC UINT64_C(250000)
#define IDLE_USEC UINT64_C(5000000)
#define RESPAWN_PAUSE_NS NS_PER_SECOND

struct pool_job {
	TAILQ_ENTRY(pool_job) link;
	struct pool_request request;
	size_t size;
	struct file_request *message; /* allocated up to the end of its path */
};

TAILQ_HEAD(pool_jobs, pool_job);

enum pool_worker_state {
	WORKER_FREE,
	WORKER_BUSY,
	WORKER_SLOW,
	WORKER_STUCK, /* killed, but held by a file system */
};

struct pool_worker {
	struct pool *pool;
	enum pool_worker_state state;
	struct worker_client client;
	struct pool_jobs jobs; /* sent to it */
	size_t n_jobs;
	struct pool_request lane; /* of those, or of the last ones */
};

struct pool {
	struct pool_config config;
	struct pool_jobs queue;
	size_t unfinished; /* queued or sent */
	bool overflowed;
	int64_t no_spawn_before_ns;
	struct pool_worker workers[MAX_WORKERS];
};

static bool same_lane(const struct pool_request *a, const struct pool_request *b)
{
	return a->sought == b->sought && a->device == b->device && a->payer == b->payer;
}

static void answer(struct pool *pool, const struct sighting_note *note, const struct pool_request *request,
                   const struct worker_reply *reply, int fds[MAX_PASSED_FDS])
{
	if (request->answered)
		request->answered(request->userdata, reply, fds ?: (int[MAX_PASSED_FDS]){-1, -1});
	else
		pool->config.done(pool->config.userdata, note, &reply->result);
}

static void finish(struct pool *pool, struct pool_job *job, const struct worker_reply *reply,
                   int fds[MAX_PASSED_FDS])
{
	if (--pool->unfinished == 0)
		pool->overflowed = false;
	answer(pool, &job->message->note, &job->request, reply, fds);
	free(job);
}

static struct pool_job *take_out(struct pool_jobs *jobs, struct pool_job *job)
{
	TAILQ_REMOVE(jobs, job, link);
	return job;
}

static void move_job(struct pool_jobs *from, struct pool_job *job, struct pool_jobs *to)
{
	TAILQ_REMOVE(from, job, link);
	TAILQ_INSERT_TAIL(to, job, link);
}

/* The jobs are out of the queue by now, since an answer may ask again. */
static void give_up(struct pool *pool, struct pool_jobs *jobs)
{
	for (struct pool_job *job = TAILQ_FIRST(jobs), *next; job; job = next) {
		next = TAILQ_NEXT(job, link);
		finish(pool, job, &(struct worker_reply){.result.reason = REASON_UNREADABLE}, NULL);
	}
}

static void enter(struct pool_worker *worker, enum pool_worker_state state, uint64_t for_usec)
{
	worker->state = state;
	worker_client_allow(&worker->client, for_usec);
}

enum lane_outlook {
	LANE_READY,
	LANE_HELD_UP,
	LANE_HOPELESS,
};

static enum lane_outlook outlook_of(const struct pool *pool, const struct pool_request *request)
{
	unsigned int slow = 0, stuck = 0, own_slow = 0, own_stuck = 0;
	bool device_is_stuck = false;

	for (const struct pool_worker *worker = pool->workers; worker < pool->workers + MAX_WORKERS;
	     worker++) {
		const bool is_own = request->payer != 0 && worker->lane.payer == request->payer;

		if (worker->state == WORKER_FREE)
			continue;
		if (same_lane(&worker->lane, request))
			return worker->state == WORKER_STUCK ? LANE_HOPELESS : LANE_HELD_UP;
		if (worker->state == WORKER_STUCK) {
			stuck++;
			own_stuck += is_own;
			device_is_stuck |= worker->lane.device == request->device;
		} else {
			slow++;
			own_slow += is_own;
		}
	}
	/* Neither one file system's users nor one user's file systems may use up the workers. */
	if (device_is_stuck && stuck >= MAX_WORKERS / 2)
		return LANE_HOPELESS;
	if (own_slow + own_stuck >= MAX_HELD_UP_BY_USER)
		return own_slow > 0 ? LANE_HELD_UP : LANE_HOPELESS;
	if (slow + stuck == MAX_WORKERS)
		return slow > 0 ? LANE_HELD_UP : LANE_HOPELESS;
	return LANE_READY;
}

/* Sends the job, and those behind it in its lane. Returns false if the worker takes none. */
static bool send_batch(struct pool_worker *worker, struct pool_job *first)
{
	struct pool *pool = worker->pool;

	if (!worker_client_runs(&worker->client) && now_ns(CLOCK_MONOTONIC) < pool->no_spawn_before_ns)
		return false;
	worker->lane = first->request;
	for (struct pool_job *job = first, *next; job && worker->n_jobs < WORKER_MAX_JOBS; job = next) {
		next = TAILQ_NEXT(job, link);
		if (!same_lane(&job->request, &worker->lane))
			continue;
		if (worker_client_send(&worker->client, job->message, job->size, job->request.fds,
		                       job->request.n_fds) < 0)
			break;
		move_job(&pool->queue, job, &worker->jobs);
		worker->n_jobs++;
	}
	if (worker->n_jobs > 0)
		enter(worker, WORKER_BUSY, SLOW_USEC);
	else
		pool->no_spawn_before_ns = now_ns(CLOCK_MONOTONIC) + RESPAWN_PAUSE_NS;
	return worker->n_jobs > 0;
}

static void dispatch(struct pool *pool)
{
	struct pool_jobs hopeless = TAILQ_HEAD_INITIALIZER(hopeless);
	struct pool_worker *spare = NULL;

	for (struct pool_worker *worker = pool->workers; worker < pool->workers + MAX_WORKERS; worker++) {
		if (worker->state == WORKER_BUSY)
			return;
		if (worker->state == WORKER_FREE && (!spare || worker_client_runs(&worker->client)))
			spare = worker;
	}
	for (struct pool_job *job = TAILQ_FIRST(&pool->queue), *next; job; job = next) {
		enum lane_outlook outlook = outlook_of(pool, &job->request);

		next = TAILQ_NEXT(job, link);
		if (outlook == LANE_READY && spare && send_batch(spare, job))
			break;
		if (outlook != LANE_HELD_UP)
			move_job(&pool->queue, job, &hopeless);
	}
	give_up(pool, &hopeless);
}

static void end_turn(struct pool *pool, uint32_t payer)
{
	struct pool_jobs own = TAILQ_HEAD_INITIALIZER(own);

	for (struct pool_job *job = TAILQ_FIRST(&pool->queue), *next; job; job = next) {
		next = TAILQ_NEXT(job, link);
		if (job->request.payer == payer)
			move_job(&pool->queue, job, &own);
	}
	TAILQ_CONCAT(&pool->queue, &own, link);
}

/* The first job takes the blame, and the others go back into the queue. */
static void abandon(struct pool_worker *worker, enum pool_worker_state state, const char *why)
{
	struct pool_jobs blamed = TAILQ_HEAD_INITIALIZER(blamed);
	struct pool_job *first = TAILQ_FIRST(&worker->jobs);
	struct pool *pool = worker->pool;

	worker_client_stop(&worker->client);
	worker->state = state;
	worker->n_jobs = 0;
	if (first) {
		log_warning("The worker %s while reading %s", why, first->message->note.path);
		move_job(&worker->jobs, first, &blamed);
	}
	TAILQ_CONCAT(&worker->jobs, &pool->queue, link);
	TAILQ_CONCAT(&pool->queue, &worker->jobs, link);
	give_up(pool, &blamed);
	dispatch(pool);
}

static int on_reply(void *userdata, const void *message, size_t size, int fds[MAX_PASSED_FDS])
{
	const struct worker_reply *reply = message;
	struct pool_worker *worker = userdata;

	if (size < offsetof(struct worker_reply, path) ||
	    size >= offsetof(struct worker_reply, path) + PATH_SIZE || worker->n_jobs == 0 ||
	    reply->result.reason < COUNTED_REASONS_BEGIN || reply->result.reason >= COUNTED_REASONS_END ||
	    reply->result.id.size > BUILD_ID_MAX)
		return -EBADMSG;
	if (--worker->n_jobs == 0) {
		enter(worker, WORKER_FREE, IDLE_USEC);
		end_turn(worker->pool, worker->lane.payer);
	} else if (worker->state == WORKER_SLOW) {
		enter(worker, WORKER_SLOW, worker->pool->config.timeout_usec);
	}
	finish(worker->pool, take_out(&worker->jobs, TAILQ_FIRST(&worker->jobs)), reply, fds);
	dispatch(worker->pool);
	return 0;
}

static void on_lost(void *worker, int error)
{
	abandon(worker, WORKER_FREE, error == -EPIPE ? "died" : "failed");
}

static void on_timed_out(void *userdata)
{
	struct pool_worker *worker = userdata;

	if (worker->state == WORKER_FREE) {
		worker_client_stop(&worker->client);
	} else if (worker->state == WORKER_BUSY) {
		enter(worker, WORKER_SLOW, MAX(worker->pool->config.timeout_usec, SLOW_USEC) - SLOW_USEC);
		dispatch(worker->pool);
	} else {
		/* Each of the files that wait behind one that hung would take the whole time limit too. */
		abandon(worker, WORKER_STUCK, "ran out of time");
	}
}

static void on_reaped(void *userdata)
{
	struct pool_worker *worker = userdata;

	if (worker->state != WORKER_STUCK || worker->client.n_killed > 0)
		return;
	worker->state = WORKER_FREE;
	dispatch(worker->pool);
}

static bool has_at_least(const struct pool *pool, size_t count, note_filter matches, const void *userdata)
{
	for (size_t i = 0; i <= MAX_WORKERS; i++) {
		const struct pool_job *job;

		TAILQ_FOREACH(job, i < MAX_WORKERS ? &pool->workers[i].jobs : &pool->queue, link)
			if (matches(&job->message->note, userdata) && --count == 0)
				return true;
	}
	return false;
}

static bool is_of_user(const struct sighting_note *note, const void *uid)
{
	return note->key.uid == *(const uint32_t *)uid;
}

/* The second half of the queue is kept for users who hold little of it. */
static bool has_room(const struct pool *pool, uint32_t uid)
{
	size_t size = pool->config.queue_size;

	if (pool->unfinished >= size)
		return false;
	return uid == 0 || pool->unfinished <= size / 2 ||
	       !has_at_least(pool, size / 8 + 1, is_of_user, &uid);
}

static struct pool_job *job_new(const struct sighting_note *note, const struct pool_request *request)
{
	size_t note_size = NOTE_HEADER_SIZE + strnlen(note->path, sizeof(note->path) - 1);
	size_t size = offsetof(struct file_request, note) + note_size;
	struct pool_job *job = calloc(1, sizeof(*job) + size + 1);

	if (!job)
		return NULL;
	*job = (struct pool_job){.request = *request, .size = size, .message = (void *)(job + 1)};
	job->message->sought = request->sought;
	job->message->process = request->process;
	job->message->ended_ns = request->ended_ns;
	memcpy(&job->message->note, note, note_size);
	return job;
}

static void enqueue(struct pool *pool, struct pool_job *job)
{
	struct pool_job *other;

	if (!job->request.can_wait)
		TAILQ_FOREACH(other, &pool->queue, link)
			if (other->request.can_wait && other->request.payer == job->request.payer) {
				TAILQ_INSERT_BEFORE(other, job, link);
				return;
			}
	TAILQ_INSERT_TAIL(&pool->queue, job, link);
}

void pool_ask(struct pool *pool, const struct sighting_note *note, const struct pool_request *request)
{
	struct pool_job *job = has_room(pool, note->key.uid) ? job_new(note, request) : NULL;

	if (!job) {
		if (!TAKE_VALUE(pool->overflowed, true))
			log_warning("Files come faster than the worker reads them. Some IDs stay unknown.");
		answer(pool, note, request, &(struct worker_reply){.result.reason = REASON_UNKNOWN}, NULL);
		return;
	}
	pool->unfinished++;
	enqueue(pool, job);
	dispatch(pool);
}

void pool_submit(struct pool *pool, const struct sighting_note *note)
{
	pool_ask(pool, note,
	         &(struct pool_request){.sought = SOUGHT_ID,
	                                .device = note->key.version.backing.device,
	                                .payer = note->key.uid});
}

bool pool_has(const struct pool *pool, note_filter matches, const void *userdata)
{
	return has_at_least(pool, 1, matches, userdata);
}

int pool_new(sd_event *event, const struct pool_config *config, struct pool **ret)
{
	struct pool *pool = calloc(1, sizeof(*pool));

	if (!pool)
		return log_oom();
	pool->config = *config;
	TAILQ_INIT(&pool->queue);
	for (struct pool_worker *worker = pool->workers; worker < pool->workers + MAX_WORKERS; worker++) {
		worker->pool = pool;
		worker->client = (struct worker_client){
			.event = event,
			.path = config->worker_path,
			.protocol = FIND_PROTOCOL,
			.received = on_reply,
			.lost = on_lost,
			.timed_out = on_timed_out,
			.reaped = on_reaped,
			.userdata = worker,
		};
		TAILQ_INIT(&worker->jobs);
	}
	*ret = pool;
	return 0;
}

void pool_free(struct pool *pool)
{
	if (!pool)
		return;
	for (struct pool_worker *worker = pool->workers; worker < pool->workers + MAX_WORKERS; worker++) {
		worker_client_done(&worker->client);
		TAILQ_CONCAT(&pool->queue, &worker->jobs, link);
	}
	while (!TAILQ_EMPTY(&pool->queue))
		free(take_out(&pool->queue, TAILQ_FIRST(&pool->queue)));
	free(pool);
}
