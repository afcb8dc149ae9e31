/* SPDX-License-Identifier: GPL-2.0-only */
#include "worker/hold/jobs.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "lib/clock.h"
#include "lib/log.h"

/* After this long a job no longer keeps other lanes waiting. */
#define SLOW_MS 50
/* After this long the other jobs of its lane are turned away. */
#define STUCK_NS NS_PER_SECOND
#define CPU_SHARE_DIVISOR 50
#define MAX_CREDIT_NS (2 * NS_PER_SECOND)
#define MAX_THREADS 64
#define THREAD_STACK_SIZE (256U << 10)

TAILQ_HEAD(job_list, hold_job);

static struct {
	pthread_mutex_t lock;
	pthread_cond_t work;
	struct job_list queued, running, ended;
	unsigned int threads, idle_threads;
	int bell;
	int64_t credit_ns, credited_ns;
} jobs = {
	.lock = PTHREAD_MUTEX_INITIALIZER,
	.credit_ns = MAX_CREDIT_NS,
	.work = PTHREAD_COND_INITIALIZER,
	.queued = TAILQ_HEAD_INITIALIZER(jobs.queued),
	.running = TAILQ_HEAD_INITIALIZER(jobs.running),
	.ended = TAILQ_HEAD_INITIALIZER(jobs.ended),
};

static const struct hold_job *running_in(uint64_t lane)
{
	const struct hold_job *job;

	TAILQ_FOREACH(job, &jobs.running, link)
		if (lane != LANE_NONE && job->lane == lane)
			return job;
	return NULL;
}

static bool is_stuck(uint64_t lane)
{
	const struct hold_job *job = running_in(lane);

	return job && now_ns(CLOCK_MONOTONIC) - job->started_ns > STUCK_NS;
}

static struct hold_job *first_runnable(void)
{
	struct hold_job *job;

	TAILQ_FOREACH(job, &jobs.queued, link)
		if (!running_in(job->lane))
			return job;
	return NULL;
}

/* Is called with the lock held, and drops it meanwhile. */
static void run_job(struct hold_job *job)
{
	int64_t cpu_ns = job->is_charged ? now_ns(CLOCK_THREAD_CPUTIME_ID) : 0;

	TAILQ_REMOVE(&jobs.queued, job, link);
	job->started_ns = now_ns(CLOCK_MONOTONIC);
	TAILQ_INSERT_TAIL(&jobs.running, job, link);

	pthread_mutex_unlock(&jobs.lock);
	job->run(job);
	pthread_mutex_lock(&jobs.lock);

	if (job->is_charged)
		jobs.credit_ns -= now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	TAILQ_REMOVE(&jobs.running, job, link);
	TAILQ_INSERT_TAIL(&jobs.ended, job, link);
	/* While more jobs wait the loop comes by anyway, and takes their results in one go. */
	if (!first_runnable())
		eventfd_write(jobs.bell, 1);
}

static void *run_thread(void *unused)
{
	pthread_mutex_lock(&jobs.lock);
	for (;;) {
		struct hold_job *job = first_runnable();

		if (job) {
			run_job(job);
			continue;
		}
		if (jobs.idle_threads > 0)
			break;
		jobs.idle_threads++;
		pthread_cond_wait(&jobs.work, &jobs.lock);
		jobs.idle_threads--;
	}
	jobs.threads--;
	pthread_mutex_unlock(&jobs.lock);
	return NULL;
}

static void start_thread(void)
{
	pthread_attr_t attributes;
	pthread_t thread;
	int r;

	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
	r = pthread_create(&thread, &attributes, run_thread, NULL);
	pthread_attr_destroy(&attributes);
	if (r == 0)
		jobs.threads++;
	else
		log_debug_errno(r, "Cannot start a thread, will try again: %m");
}

static bool all_threads_are_blocked(void)
{
	int64_t slow_if_before = now_ns(CLOCK_MONOTONIC) - SLOW_MS * NS_PER_MS;
	unsigned int blocked = 0;
	const struct hold_job *job;

	TAILQ_FOREACH(job, &jobs.running, link)
		blocked += job->started_ns < slow_if_before;
	return blocked == jobs.threads;
}

static void find_thread(void)
{
	if (!first_runnable())
		return;
	if (jobs.idle_threads > 0)
		pthread_cond_signal(&jobs.work);
	else if (jobs.threads < MAX_THREADS && all_threads_are_blocked())
		start_thread();
}

static void skip_stuck_lanes(void)
{
	for (struct hold_job *job = TAILQ_FIRST(&jobs.queued), *next; job; job = next) {
		next = TAILQ_NEXT(job, link);
		if (!is_stuck(job->lane))
			continue;
		job->skipped = true;
		TAILQ_REMOVE(&jobs.queued, job, link);
		TAILQ_INSERT_TAIL(&jobs.ended, job, link);
	}
}

int jobs_init(void)
{
	jobs.bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return jobs.bell < 0 ? -errno : jobs.bell;
}

void job_submit(struct hold_job *job)
{
	pthread_mutex_lock(&jobs.lock);
	TAILQ_INSERT_TAIL(&jobs.queued, job, link);
	pthread_mutex_unlock(&jobs.lock);
}

void jobs_dispatch(void)
{
	struct job_list ended = TAILQ_HEAD_INITIALIZER(ended);
	eventfd_t rings;

	pthread_mutex_lock(&jobs.lock);
	eventfd_read(jobs.bell, &rings);
	skip_stuck_lanes();
	TAILQ_CONCAT(&ended, &jobs.ended, link);
	pthread_mutex_unlock(&jobs.lock);

	for (struct hold_job *job = TAILQ_FIRST(&ended), *next; job; job = next) {
		next = TAILQ_NEXT(job, link);
		job->done(job);
		free(job);
	}
}

int jobs_start(void)
{
	bool pending;

	pthread_mutex_lock(&jobs.lock);
	find_thread();
	pending = !TAILQ_EMPTY(&jobs.queued) || !TAILQ_EMPTY(&jobs.ended);
	pthread_mutex_unlock(&jobs.lock);
	return pending ? SLOW_MS : -1;
}

bool lane_is_stuck(uint64_t lane)
{
	bool stuck;

	pthread_mutex_lock(&jobs.lock);
	stuck = is_stuck(lane);
	pthread_mutex_unlock(&jobs.lock);
	return stuck;
}

bool jobs_have_credit(enum credit wanted)
{
	int64_t now = now_ns(CLOCK_MONOTONIC), credit_ns;

	pthread_mutex_lock(&jobs.lock);
	credit_ns = MIN(jobs.credit_ns + (now - jobs.credited_ns) / CPU_SHARE_DIVISOR, MAX_CREDIT_NS);
	jobs.credit_ns = credit_ns;
	jobs.credited_ns = now;
	pthread_mutex_unlock(&jobs.lock);
	return credit_ns > (wanted == CREDIT_PLENTY ? MAX_CREDIT_NS / 2 : 0);
}

void *hold_allocate(size_t size)
{
	void *memory = calloc(1, size);

	if (!memory) {
		log_oom();
		_exit(EXIT_FAILURE);
	}
	return memory;
}
