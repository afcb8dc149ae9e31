/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/recover/vault-thread.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "lib/log.h"
#include "lib/thread.h"

STAILQ_HEAD(tasks, vault_task);

struct vault_thread {
	struct store store; /* the thread's */
	char *directory;
	int finished_fd;
	sd_event_source *on_finished;
	size_t backlog;
	pthread_t handle;
	bool started;

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t has_work;
	struct tasks waiting;
	struct tasks finished;
	struct store_usage usage;
	bool stopping;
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

	pthread_mutex_lock(&thread->lock);
	while (!thread->stopping) {
		struct vault_task *task = take_first(&thread->waiting);

		if (!task) {
			pthread_cond_wait(&thread->has_work, &thread->lock);
			continue;
		}
		pthread_mutex_unlock(&thread->lock);
		task->run(task->userdata, &thread->store);
		pthread_mutex_lock(&thread->lock);
		thread->usage = thread->store.usage;
		STAILQ_INSERT_TAIL(&thread->finished, task, link);
		eventfd_write(thread->finished_fd, 1);
	}
	pthread_mutex_unlock(&thread->lock);
	store_done(&thread->store);
	return NULL;
}

static void take_finished(struct vault_thread *thread)
{
	struct tasks finished = STAILQ_HEAD_INITIALIZER(finished);
	struct vault_task *task;
	eventfd_t count;

	if (eventfd_read(thread->finished_fd, &count) < 0)
		return;
	pthread_mutex_lock(&thread->lock);
	STAILQ_CONCAT(&finished, &thread->finished);
	pthread_mutex_unlock(&thread->lock);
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
	pthread_mutex_lock(&thread->lock);
	STAILQ_INSERT_TAIL(&thread->waiting, task, link);
	pthread_cond_signal(&thread->has_work);
	pthread_mutex_unlock(&thread->lock);
}

size_t vault_thread_backlog(const struct vault_thread *thread)
{
	return thread->backlog;
}

struct store_usage vault_thread_usage(struct vault_thread *thread)
{
	struct store_usage usage;

	pthread_mutex_lock(&thread->lock);
	usage = thread->usage;
	pthread_mutex_unlock(&thread->lock);
	return usage;
}

static int start(struct vault_thread *thread, sd_event *event)
{
	int r;

	thread->finished_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (thread->finished_fd < 0)
		return -errno;
	r = sd_event_add_io(event, &thread->on_finished, thread->finished_fd, EPOLLIN, on_finished, thread);
	if (r < 0)
		return r;

	r = thread_start(&thread->handle, run_thread, thread);
	thread->started = r == 0;
	return -r;
}

int vault_thread_new(sd_event *event, const struct store_config *config, struct vault_thread **ret)
{
	struct vault_thread *thread = calloc(1, sizeof(*thread));
	int r;

	if (!thread)
		return log_oom();
	thread->store = (struct store){.config = *config, .directory = -1};
	thread->store.config.directory = thread->directory = strdup(config->directory);
	thread->finished_fd = -1;
	STAILQ_INIT(&thread->waiting);
	STAILQ_INIT(&thread->finished);
	pthread_mutex_init(&thread->lock, NULL);
	pthread_cond_init(&thread->has_work, NULL);

	r = thread->directory ? start(thread, event) : -ENOMEM;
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
		if (poll(&(struct pollfd){thread->finished_fd, POLLIN}, 1, -1) > 0)
			take_finished(thread);
	if (thread->started) {
		pthread_mutex_lock(&thread->lock);
		thread->stopping = true;
		pthread_cond_signal(&thread->has_work);
		pthread_mutex_unlock(&thread->lock);
		pthread_join(thread->handle, NULL);
	}
	sd_event_source_disable_unref(thread->on_finished);
	closep(&thread->finished_fd);
	free(thread->directory);
	free(thread);
}
