/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One worker does it all, unless a file takes long. Then another starts on the files of the other
 * devices, so that a file system that hangs delays only its own.
 */
#include "daemon/shared/pool.h"

#include <signal.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "daemon/shared/worker-process.h"
#include "lib/clock.h"
#include "lib/descriptors.h"
#include "lib/log.h"

#define MAX_WORKERS 4
#define SLOW_USEC UINT64_C(250000)
#define IDLE_USEC UINT64_C(5000000)
#define RESPAWN_PAUSE_NS NS_PER_SECOND

struct job {
	TAILQ_ENTRY(job) link;
	void *userdata;
	size_t size;
	struct sighting_note *note; /* allocated up to the end of its path */
};

TAILQ_HEAD(jobs, job);

enum worker_state {
	WORKER_ABSENT,
	WORKER_IDLE,
	WORKER_BUSY,
	WORKER_SLOW,
	WORKER_LEAVING, /* told to exit */
	WORKER_STUCK,   /* killed, but held by the file system of `device` */
};

struct worker {
	struct pool *pool;
	enum worker_state state;
	struct worker_process process;
	sd_event_source *on_reply;
	sd_event_source *on_exit;
	sd_event_source *timer;
	struct jobs jobs; /* sent to it, all on `device` */
	size_t n_jobs;
	uint32_t device;
};

struct pool {
	sd_event *event;
	struct pool_config config;
	struct jobs queue;
	size_t unfinished; /* queued or sent */
	bool overflowed;
	int64_t no_spawn_before_ns;
	struct worker workers[MAX_WORKERS];
};

static void dispatch(struct pool *pool);

static uint32_t job_device(const struct job *job)
{
	return job->note->key.version.backing.device;
}

static void report(struct pool *pool, const struct sighting_note *note, void *userdata,
                   const struct worker_reply *reply, int fd)
{
	if (pool->config.opened)
		pool->config.opened(userdata, reply, fd);
	else
		pool->config.done(pool->config.userdata, note, &reply->result);
}

static void finish(struct pool *pool, struct job *job, const struct worker_reply *reply, int fd)
{
	if (--pool->unfinished == 0)
		pool->overflowed = false;
	report(pool, job->note, job->userdata, reply, fd);
	free(job);
}

static void give_up(struct pool *pool, struct job *job)
{
	finish(pool, job, &(struct worker_reply){.result.reason = REASON_UNREADABLE}, -1);
}

static struct job *dequeue(struct pool *pool, struct job *job)
{
	TAILQ_REMOVE(&pool->queue, job, link);
	return job;
}

static struct job *take_back(struct worker *worker, struct job *job)
{
	TAILQ_REMOVE(&worker->jobs, job, link);
	worker->n_jobs--;
	return job;
}

static struct worker *find_worker(struct pool *pool, enum worker_state state, const uint32_t *device)
{
	for (struct worker *worker = pool->workers; worker < pool->workers + MAX_WORKERS; worker++)
		if (worker->state == state && (!device || worker->device == *device))
			return worker;
	return NULL;
}

static void enter(struct worker *worker, enum worker_state state, uint64_t for_usec)
{
	worker->state = state;
	sd_event_source_set_time(worker->timer, (uint64_t)now_ns(CLOCK_MONOTONIC) / NS_PER_USEC + for_usec);
	sd_event_source_set_enabled(worker->timer, SD_EVENT_ONESHOT);
}

static void dismiss(struct worker *worker, enum worker_state state)
{
	worker->state = state;
	worker->timer = sd_event_source_disable_unref(worker->timer);
	worker->on_reply = sd_event_source_disable_unref(worker->on_reply);
	closep(&worker->process.socket);
	worker->process.socket = -1;
	kill(worker->process.pid, SIGKILL);
}

static void forget(struct worker *worker)
{
	dismiss(worker, WORKER_ABSENT);
	worker->on_exit = sd_event_source_disable_unref(worker->on_exit);
	close(worker->process.pidfd);
	waitpid(worker->process.pid, NULL, WNOHANG);
}

static void abandon(struct worker *worker, const char *why)
{
	struct job *job;

	dismiss(worker, WORKER_LEAVING);
	while (worker->n_jobs > 1) {
		job = take_back(worker, TAILQ_LAST(&worker->jobs, jobs));
		TAILQ_INSERT_HEAD(&worker->pool->queue, job, link);
	}
	if (worker->n_jobs == 1) {
		job = take_back(worker, TAILQ_FIRST(&worker->jobs));
		log_warning("The worker %s while reading %s", why, job->note->path);
		give_up(worker->pool, job);
	}
}

static bool reply_is_valid(const struct id_result *reply)
{
	return reply->reason >= COUNTED_REASONS_BEGIN && reply->reason < COUNTED_REASONS_END &&
	       reply->id.size <= BUILD_ID_MAX;
}

static void take_replies(struct worker *worker)
{
	while (worker->process.socket >= 0) {
		_cleanup_close_ int fd = -1;
		struct worker_reply reply;
		ssize_t size = receive_with_fds(worker->process.socket, &reply, sizeof(reply), &fd,
		                                worker->pool->config.opened ? 1 : 0, MSG_DONTWAIT);

		if (size == -EAGAIN)
			return;
		if (size != sizeof(reply) || worker->n_jobs == 0 || !reply_is_valid(&reply.result)) {
			abandon(worker, "failed");
			return;
		}
		if (worker->n_jobs > 1)
			enter(worker, WORKER_BUSY, SLOW_USEC);
		else
			enter(worker, WORKER_IDLE, IDLE_USEC);
		finish(worker->pool, take_back(worker, TAILQ_FIRST(&worker->jobs)), &reply, TAKE_FD(fd));
	}
}

static int on_reply(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	struct worker *worker = userdata;

	take_replies(worker);
	dispatch(worker->pool);
	return 0;
}

static int on_worker_exit(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	struct worker *worker = userdata;

	take_replies(worker);
	abandon(worker, "died");
	forget(worker);
	dispatch(worker->pool);
	return 0;
}

/* Each of the files that wait behind one that hung would take the whole time limit too. */
static void give_up_device(struct pool *pool, uint32_t device)
{
	for (struct job *job = TAILQ_FIRST(&pool->queue), *next; job; job = next) {
		next = TAILQ_NEXT(job, link);
		if (job_device(job) == device)
			give_up(pool, dequeue(pool, job));
	}
}

static int on_timer(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct worker *worker = userdata;
	struct pool *pool = worker->pool;

	if (worker->state == WORKER_IDLE) {
		dismiss(worker, WORKER_LEAVING);
	} else if (worker->state == WORKER_BUSY) {
		enter(worker, WORKER_SLOW, MAX(pool->config.timeout_usec, SLOW_USEC) - SLOW_USEC);
	} else {
		abandon(worker, "ran out of time");
		worker->state = WORKER_STUCK;
		give_up_device(pool, worker->device);
	}
	dispatch(pool);
	return 0;
}

static int start(struct worker *worker)
{
	struct pool *pool = worker->pool;
	int r = worker_process_start(pool->config.worker_path,
	                             pool->config.opened ? OPEN_PROTOCOL : READ_PROTOCOL, &worker->process);

	if (r < 0)
		return r;
	r = sd_event_add_io(pool->event, &worker->on_reply, worker->process.socket, EPOLLIN, on_reply,
	                    worker);
	if (r >= 0)
		r = sd_event_add_io(pool->event, &worker->on_exit, worker->process.pidfd, EPOLLIN,
		                    on_worker_exit, worker);
	if (r >= 0)
		r = sd_event_add_time(pool->event, &worker->timer, CLOCK_MONOTONIC, UINT64_MAX,
		                      SLOW_USEC / 10, on_timer, worker);
	/* If the daemon was held up, the reply that came meanwhile counts. */
	if (r >= 0)
		r = sd_event_source_set_priority(worker->timer, SD_EVENT_PRIORITY_NORMAL + 1);
	if (r < 0) {
		forget(worker);
		return log_warning_errno(r, "Cannot watch the worker: %m");
	}
	worker->state = WORKER_IDLE;
	return 0;
}

static struct worker *get_idle_worker(struct pool *pool)
{
	struct worker *worker = find_worker(pool, WORKER_IDLE, NULL);

	if (worker || now_ns(CLOCK_MONOTONIC) < pool->no_spawn_before_ns)
		return worker;
	worker = find_worker(pool, WORKER_ABSENT, NULL);
	if (worker && start(worker) < 0) {
		pool->no_spawn_before_ns = now_ns(CLOCK_MONOTONIC) + RESPAWN_PAUSE_NS;
		return NULL;
	}
	return worker;
}

/* Returns false if the worker has no room for it now. */
static bool assign(struct worker *worker, struct job *job)
{
	if (send(worker->process.socket, job->note, job->size, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
		if (worker->n_jobs > 0)
			return false;
		/* Its end is then noticed like any other. */
		shutdown(worker->process.socket, SHUT_RDWR);
	}
	dequeue(worker->pool, job);
	TAILQ_INSERT_TAIL(&worker->jobs, job, link);
	worker->device = job_device(job);
	if (worker->n_jobs++ == 0)
		enter(worker, WORKER_BUSY, SLOW_USEC);
	return true;
}

static bool one_will_be_free(struct pool *pool)
{
	return find_worker(pool, WORKER_SLOW, NULL) || find_worker(pool, WORKER_LEAVING, NULL);
}

static void dispatch(struct pool *pool)
{
	for (struct job *job = TAILQ_FIRST(&pool->queue), *next; job; job = next) {
		uint32_t device = job_device(job);
		struct worker *worker = find_worker(pool, WORKER_BUSY, NULL);

		next = TAILQ_NEXT(job, link);
		if (find_worker(pool, WORKER_SLOW, &device))
			continue;
		if (worker && (worker->device != device || worker->n_jobs == WORKER_MAX_JOBS))
			return;

		worker = worker ?: get_idle_worker(pool);
		if (worker ? !assign(worker, job) : one_will_be_free(pool))
			return;
		if (!worker)
			give_up(pool, dequeue(pool, job));
	}
}

static bool has_at_least(const struct pool *pool, size_t count, note_filter matches, const void *userdata)
{
	for (size_t i = 0; i <= MAX_WORKERS; i++) {
		const struct job *job;

		TAILQ_FOREACH(job, i < MAX_WORKERS ? &pool->workers[i].jobs : &pool->queue, link)
			if (matches(job->note, userdata) && --count == 0)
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

static struct job *job_new(const struct sighting_note *note, void *userdata)
{
	size_t size = NOTE_HEADER_SIZE + strnlen(note->path, sizeof(note->path) - 1);
	struct job *job = calloc(1, sizeof(*job) + size + 1);

	if (job)
		*job = (struct job){.userdata = userdata, .size = size, .note = memcpy(job + 1, note, size)};
	return job;
}

void pool_open(struct pool *pool, const struct sighting_note *note, void *userdata)
{
	struct job *job = has_room(pool, note->key.uid) ? job_new(note, userdata) : NULL;

	if (!job) {
		if (!TAKE_VALUE(pool->overflowed, true))
			log_warning("Files come faster than the worker reads them. Some IDs stay unknown.");
		report(pool, note, userdata, &(struct worker_reply){.result.reason = REASON_UNKNOWN}, -1);
		return;
	}
	pool->unfinished++;
	if (find_worker(pool, WORKER_STUCK, &note->key.version.backing.device)) {
		give_up(pool, job);
	} else {
		TAILQ_INSERT_TAIL(&pool->queue, job, link);
		dispatch(pool);
	}
}

void pool_submit(struct pool *pool, const struct sighting_note *note)
{
	pool_open(pool, note, NULL);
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
	pool->event = event;
	pool->config = *config;
	TAILQ_INIT(&pool->queue);
	for (size_t i = 0; i < MAX_WORKERS; i++) {
		pool->workers[i].pool = pool;
		TAILQ_INIT(&pool->workers[i].jobs);
	}
	*ret = pool;
	return 0;
}

void pool_free(struct pool *pool)
{
	if (!pool)
		return;
	for (struct worker *worker = pool->workers; worker < pool->workers + MAX_WORKERS; worker++) {
		if (worker->state != WORKER_ABSENT)
			forget(worker);
		TAILQ_CONCAT(&pool->queue, &worker->jobs, link);
	}
	while (!TAILQ_EMPTY(&pool->queue))
		free(dequeue(pool, TAILQ_FIRST(&pool->queue)));
	free(pool);
}
