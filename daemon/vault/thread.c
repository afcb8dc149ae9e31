/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/vault/thread.h"

#include <poll.h>

#include "daemon/shared/side-thread.h"
#include "lib/log.h"

STAILQ_HEAD(tasks, vault_task);

struct vault_thread {
	struct store store; /* the thread's */
	char *directory;
	size_t backlog;

	struct side_thread side; /* its lock guards the rest */
	struct tasks waiting;
	struct tasks finished;
	struct store_usage usage;
};

static struct vault_task *take_first(struct tasks *tasks)
{
	struct vault_task *task = STAILQ_FIRST(tasks);

	if (task)
		STAILQ_REMOVE_HEAD(tasks, link);
	return task;
}

static void *run_thread(void *userdata)
{
	struct vault_thread *thread = userdata;

	pthread_mutex_lock(&thread->side.lock);
	while (!thread->side.stopping) {
		struct vault_task *task = take_first(&thread->waiting);

		if (!task) {
			pthread_cond_wait(&thread->side.has_work, &thread->side.lock);
			continue;
		}
		pthread_mutex_unlock(&thread->side.lock);
		task->run(task->userdata, &thread->store);
		pthread_mutex_lock(&thread->side.lock);
		thread->usage = thread->store.usage;
		STAILQ_INSERT_TAIL(&thread->finished, task, link);
		side_thread_call(&thread->side);
	}
	pthread_mutex_unlock(&thread->side.lock);
	store_done(&thread->store);
	return NULL;
}

static void take_finished(struct vault_thread *thread)
{
	struct tasks finished = STAILQ_HEAD_INITIALIZER(finished);
	struct vault_task *task;

	if (!side_thread_has_called(&thread->side))
		return;
	pthread_mutex_lock(&thread->side.lock);
	STAILQ_CONCAT(&finished, &thread->finished);
	pthread_mutex_unlock(&thread->side.lock);
	while ((task = take_first(&finished))) {
		thread->backlog--;
		task->done(task->userdata);
	}
}

static int on_finished(sd_event_source *source, int fd, uint32_t events, void *thread)
{
	take_finished(thread);
	return 0;
}

void vault_thread_add(struct vault_thread *thread, struct vault_task *task)
{
	thread->backlog++;
	pthread_mutex_lock(&thread->side.lock);
	STAILQ_INSERT_TAIL(&thread->waiting, task, link);
	pthread_cond_signal(&thread->side.has_work);
	pthread_mutex_unlock(&thread->side.lock);
}

size_t vault_thread_backlog(const struct vault_thread *thread)
{
	return thread->backlog;
}

struct store_usage vault_thread_usage(struct vault_thread *thread)
{
	struct store_usage usage;

	pthread_mutex_lock(&thread->side.lock);
	usage = thread->usage;
	pthread_mutex_unlock(&thread->side.lock);
	return usage;
}

int vault_thread_new(sd_event *event, const struct store_config *config, struct vault_thread **ret)
{
	struct vault_thread *thread = calloc(1, sizeof(*thread));
	int r;

	if (!thread)
		return log_oom();
	thread->store = (struct store){.config = *config, .directory = -1};
	thread->store.config.directory = thread->directory = strdup(config->directory);
	thread->side = (struct side_thread)SIDE_THREAD_INIT;
	STAILQ_INIT(&thread->waiting);
	STAILQ_INIT(&thread->finished);

	r = thread->directory ? side_thread_start(&thread->side, event, run_thread, on_finished, thread)
	                      : -ENOMEM;
	if (r < 0) {
		vault_thread_free(thread);
		return log_error_errno(r, "Cannot start the vault's thread: %m");
	}
	*ret = thread;
	return 0;
}

void vault_thread_free(struct vault_thread *thread)
{
	if (!thread)
		return;
	while (thread->backlog > 0)
		if (poll(&(struct pollfd){thread->side.calls_fd, POLLIN}, 1, -1) > 0)
			take_finished(thread);
	side_thread_stop(&thread->side);
	free(thread->directory);
	free(thread);
}
