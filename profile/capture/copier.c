/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/capture/copier.h"

#include <pthread.h>
#include <sys/queue.h>
#include <sys/statvfs.h>

#include "lib/clock.h"
#include "lib/log.h"
#include "lib/staging.h"
#include "profile/recording/recording.h"

/* Nobody knows yet whether these files have samples, so they must not take the room that perf needs. */
#define KEEP_FREE_BYTES (UINT64_C(512) << 20)

struct job {
	STAILQ_ENTRY(job) queue;
	int fd;
	struct stat status; /* when it was queued */
	int *ret_spool;
	struct build_id id;
	enum cache_role role;
	char path[];
};

struct copier {
	const char *cache;
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	STAILQ_HEAD(, job) jobs;
	uint64_t queued, finished;
	bool stopping;
};

int copy_to_spool(int fd)
{
	_cleanup_close_ int copy = spool_open();
	int r = copy < 0 ? copy : copy_content(fd, copy);

	return r < 0 ? r : TAKE_FD(copy);
}

static int run_spool_job(const struct job *job)
{
	_cleanup_close_ int copy = copy_to_spool(job->fd);
	struct stat status;

	if (copy < 0)
		return copy;
	if (fstat(job->fd, &status) < 0)
		return -errno;
	if (status.st_size != job->status.st_size ||
	    timespec_ns(&status.st_mtim) != timespec_ns(&job->status.st_mtim))
		return -ESTALE;
	__atomic_store_n(job->ret_spool, TAKE_FD(copy), __ATOMIC_RELEASE);
	return 0;
}

static int run_job(const struct copier *copier, const struct job *job)
{
	struct statvfs disk;

	if (statvfs(copier->cache, &disk) == 0 &&
	    (uint64_t)disk.f_bavail * disk.f_frsize <
	            (uint64_t)job->status.st_size +
	                    MIN(KEEP_FREE_BYTES, (uint64_t)disk.f_blocks * disk.f_frsize / 10))
		return -ENOSPC;
	if (job->ret_spool)
		return run_spool_job(job);
	if (perf_cache_has_copy(copier->cache, &job->id, job->role))
		return 0;
	return perf_cache_add(copier->cache, &job->id, job->role, job->path, job->fd);
}

static void *work(void *userdata)
{
	struct copier *copier = userdata;

	pthread_mutex_lock(&copier->lock);
	while (!copier->stopping || !STAILQ_EMPTY(&copier->jobs)) {
		struct job *job = STAILQ_FIRST(&copier->jobs);
		int r;

		if (!job) {
			pthread_cond_wait(&copier->changed, &copier->lock);
			continue;
		}
		STAILQ_REMOVE_HEAD(&copier->jobs, queue);
		pthread_mutex_unlock(&copier->lock);

		r = run_job(copier, job);
		if (r < 0)
			log_debug_errno(r, "Cannot copy %s while perf records: %m", job->path);
		close(job->fd);
		free(job);

		pthread_mutex_lock(&copier->lock);
		copier->finished++;
		pthread_cond_broadcast(&copier->changed);
	}
	pthread_mutex_unlock(&copier->lock);
	return NULL;
}

int copier_start(const char *cache, struct copier **ret)
{
	_cleanup_free_ struct copier *copier = malloc(sizeof(*copier));
	int r;

	if (!copier)
		return -ENOMEM;
	*copier = (struct copier){
		.cache = cache,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
		.jobs = STAILQ_HEAD_INITIALIZER(copier->jobs),
	};
	r = pthread_create(&copier->thread, NULL, work, copier);
	if (r != 0)
		return -r;
	*ret = TAKE_PTR(copier);
	return 0;
}

void copier_free(struct copier *copier)
{
	if (!copier)
		return;
	pthread_mutex_lock(&copier->lock);
	copier->stopping = true;
	pthread_cond_broadcast(&copier->changed);
	pthread_mutex_unlock(&copier->lock);
	pthread_join(copier->thread, NULL);
	free(copier);
}

static void enqueue(struct copier *copier, const struct job *model, const char *path)
{
	size_t path_size = strlen(path) + 1;
	struct job *job = malloc(sizeof(*job) + path_size);

	if (job)
		*job = *model;
	if (!job || fstat(job->fd, &job->status) < 0) {
		log_debug_errno(errno, "Cannot queue a copy of %s: %m", path);
		close(model->fd);
		free(job);
		return;
	}
	memcpy(job->path, path, path_size);

	pthread_mutex_lock(&copier->lock);
	STAILQ_INSERT_TAIL(&copier->jobs, job, queue);
	copier->queued++;
	pthread_cond_broadcast(&copier->changed);
	pthread_mutex_unlock(&copier->lock);
}

void copier_to_cache(struct copier *copier, int fd, const struct build_id *id, enum cache_role role,
                     const char *path)
{
	enqueue(copier, &(struct job){.fd = fd, .id = *id, .role = role}, path);
}

void copier_to_spool(struct copier *copier, int fd, int *ret)
{
	enqueue(copier, &(struct job){.fd = fd, .ret_spool = ret}, "a file with no ID");
}

void copier_wait(struct copier *copier)
{
	pthread_mutex_lock(&copier->lock);
	for (uint64_t goal = copier->queued; copier->finished < goal;)
		pthread_cond_wait(&copier->changed, &copier->lock);
	pthread_mutex_unlock(&copier->lock);
}
