/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/vault/thread.h"

#include "daemon/shared/work-source.h"
#include "daemon/vault/tidy.h"
#include "lib/log.h"

#define COMMIT_USEC 50000
#define TIDY_SOON_USEC (2 * USEC_PER_SECOND)
#define TIDY_RETRY_USEC (5 * USEC_PER_SECOND)
#define TIDY_IDLE_USEC (3600 * USEC_PER_SECOND)
/* Housekeeping takes its turn as if it were a user. No user has this ID. */
#define TIDY_PAYER (UINT32_MAX - 1)

/* A task that the thread gives itself. */
struct chore {
	struct vault_task task;
	sd_event_source *timer;
	bool is_queued;
};

struct vault_thread {
	/* The queue's thread has these while a task runs. */
	struct store store;
	bool has_more_to_tidy;
	struct store_retries retries;

	/* The loop has the rest. */
	struct vault_thread_config config;
	char *directory;
	struct work_queue *queue;
	sd_event_source *on_done;
	struct chore commit, tidy;
	STAILQ_HEAD(, vault_task) uncommitted;
	struct store_usage usage;
	bool had_index;
	bool stopping;
};

static void start_chore(struct vault_thread *thread, struct chore *chore)
{
	if (!TAKE_VALUE(chore->is_queued, true))
		vault_thread_add(thread, &chore->task);
}

static int on_chore_due(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct chore *chore = userdata;

	start_chore(chore->task.userdata, chore);
	return 0;
}

/* It may be due sooner already. */
static void plan_chore(struct chore *chore, uint64_t delay_usec)
{
	uint64_t due_usec = (uint64_t)(now_ns(CLOCK_MONOTONIC) / NS_PER_USEC) + delay_usec, planned_usec = 0;

	if (sd_event_source_get_enabled(chore->timer, NULL) > 0 &&
	    sd_event_source_get_time(chore->timer, &planned_usec) >= 0 && planned_usec <= due_usec)
		return;
	sd_event_source_set_time(chore->timer, due_usec);
	sd_event_source_set_enabled(chore->timer, SD_EVENT_ONESHOT);
}

static void commit_in_thread(void *userdata, struct store *store)
{
	if (store_is_dirty(store))
		(void)store_commit(store);
}

static void on_committed(void *userdata)
{
	((struct vault_thread *)userdata)->commit.is_queued = false;
}

static void tidy_in_thread(void *userdata, struct store *store)
{
	struct vault_thread *thread = userdata;

	thread->has_more_to_tidy = store_tidy(store);
	store_take_retries(store, &thread->retries);
}

static void on_tidied(void *userdata)
{
	struct vault_thread *thread = userdata;
	struct store_retries *retries = &thread->retries;

	for (size_t i = 0; i < retries->count && thread->config.copy_again && !thread->stopping; i++)
		thread->config.copy_again(thread->config.userdata, &retries->entries[i]);
	if (thread->has_more_to_tidy)
		plan_chore(&thread->tidy, 0);
	plan_chore(&thread->tidy, retries->await_room ? TIDY_RETRY_USEC : TIDY_IDLE_USEC);
	store_retries_done(retries);
	thread->tidy.is_queued = false;
}

static void run_task(void *userdata)
{
	struct vault_task *task = userdata;
	struct store *store = &task->thread->store;

	if (task->run)
		task->run(task->userdata, store);
	task->usage = store->usage;
	task->left_dirty = store_is_dirty(store);
}

static void take_usage(struct vault_thread *thread, const struct store_usage *usage)
{
	const struct store_usage before = TAKE_VALUE(thread->usage, *usage);

	if (usage->error < 0 && usage->error != -EPROTO)
		plan_chore(&thread->tidy, TIDY_RETRY_USEC);
	if (usage->error != before.error ||
	    memcmp(usage->removed, before.removed, sizeof(before.removed)) != 0)
		plan_chore(&thread->tidy, TIDY_SOON_USEC);
	if (usage->new_indexes != before.new_indexes && thread->config.index_is_new && !thread->stopping)
		thread->config.index_is_new(thread->config.userdata, !thread->had_index);
	thread->had_index |= usage->known;
}

static void finish_task(void *userdata)
{
	struct vault_task *task = userdata, *earlier;
	struct vault_thread *thread = task->thread;

	take_usage(thread, &task->usage);
	if (task->left_dirty) {
		plan_chore(&thread->commit, COMMIT_USEC);
		plan_chore(&thread->tidy, TIDY_SOON_USEC);
	}
	while (!task->left_dirty && (earlier = STAILQ_FIRST(&thread->uncommitted))) {
		STAILQ_REMOVE_HEAD(&thread->uncommitted, link);
		earlier->done(earlier->userdata);
	}
	if (task->left_dirty && task->durable)
		STAILQ_INSERT_TAIL(&thread->uncommitted, task, link);
	else
		task->done(task->userdata);
}

void vault_thread_add(struct vault_thread *thread, struct vault_task *task)
{
	task->thread = thread;
	task->item = (struct work_item){
		.run = run_task, .done = finish_task, .userdata = task, .account = task->payer};
	work_queue_add(thread->queue, &task->item);
}

bool vault_task_cancel(struct vault_task *task)
{
	return work_queue_cancel(task->thread->queue, &task->item);
}

size_t vault_thread_backlog(const struct vault_thread *thread)
{
	return work_queue_backlog(thread->queue);
}

struct store_usage vault_thread_usage(struct vault_thread *thread)
{
	return thread->usage;
}

static int start(struct vault_thread *thread, sd_event *event)
{
	int r = work_queue_new(&thread->queue);

	thread->commit.task =
		(struct vault_task){.run = commit_in_thread, .done = on_committed, .userdata = thread};
	thread->tidy.task = (struct vault_task){
		.run = tidy_in_thread, .done = on_tidied, .userdata = thread, .payer = TIDY_PAYER};
	if (r >= 0)
		r = work_source_new(event, thread->queue, &thread->on_done);
	if (r >= 0)
		r = sd_event_add_time(event, &thread->commit.timer, CLOCK_MONOTONIC, UINT64_MAX, 1,
		                      on_chore_due, &thread->commit);
	if (r >= 0)
		r = sd_event_add_time(event, &thread->tidy.timer, CLOCK_MONOTONIC, UINT64_MAX, 1,
		                      on_chore_due, &thread->tidy);
	if (r >= 0)
		start_chore(thread, &thread->tidy);
	return r;
}

int vault_thread_new(sd_event *event, const struct vault_thread_config *config, struct vault_thread **ret)
{
	struct vault_thread *thread = calloc(1, sizeof(*thread));
	int r;

	if (!thread)
		return log_oom();
	thread->config = *config;
	thread->config.store.directory = thread->directory = strdup(config->store.directory);
	STAILQ_INIT(&thread->uncommitted);
	store_init(&thread->store, &thread->config.store, config->worker_path);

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
	thread->stopping = true;
	while (thread->queue &&
	       (work_queue_backlog(thread->queue) > 0 || !STAILQ_EMPTY(&thread->uncommitted))) {
		if (work_queue_backlog(thread->queue) == 0)
			start_chore(thread, &thread->commit);
		work_queue_collect(thread->queue, -1);
	}
	work_queue_free(thread->queue);

	/* With the thread gone, the store is the loop's. What waits gets a last try. */
	if (!STAILQ_EMPTY(&thread->store.changes) || thread->store.caught_up)
		(void)store_commit(&thread->store);
	store_done(&thread->store);
	sd_event_source_disable_unref(thread->on_done);
	sd_event_source_disable_unref(thread->commit.timer);
	sd_event_source_disable_unref(thread->tidy.timer);
	free(thread->directory);
	free(thread);
}
