/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Does the store's work in a thread, so that the loop never waits for the disk. It also commits what the
 * tasks have changed, tidies the store, and tries it again after a failure. Only the loop calls these.
 */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/vault/store.h"
#include "lib/work-queue.h"

struct vault_thread;

struct vault_thread_config {
	struct store_config store;
	const char *worker_path; /* NULL for the usual one */

	/* These run in the loop, and may be NULL. */
	/* The copy of this file was damaged, or the disk was full. The file may still be there. */
	void (*copy_again)(void *userdata, const struct store_entry *entry);
	/* A new index, perhaps the first of this daemon, has begun. It knows nothing of open recorders. */
	void (*index_is_new)(void *userdata, bool is_first);
	void *userdata;
};

/* The loop must leave a task alone from vault_thread_add() until `done` is called. */
struct vault_task {
	void (*run)(void *userdata, struct store *store); /* in the thread; may be NULL */
	void (*done)(void *userdata);                     /* afterwards, in the loop */
	void *userdata;
	uint32_t payer; /* for the thread's time. See `account` in struct work_item. */
	bool durable;   /* `done` waits for the next commit, which is at most 50 ms away */

	/* The thread's own. */
	struct vault_thread *thread;
	struct work_item item;
	STAILQ_ENTRY(vault_task) link;
	struct store_usage usage;
	bool left_dirty;
};

/* Returns 0, or an error that it has logged. */
int vault_thread_new(sd_event *event, const struct vault_thread_config *config, struct vault_thread **ret);

/* Runs the tasks that wait, and those that their `done` adds, and then ends the thread. */
void vault_thread_free(struct vault_thread *thread);

void vault_thread_add(struct vault_thread *thread, struct vault_task *task);

/* Takes a task back, with no `done`. Returns false if it has begun to run. */
bool vault_task_cancel(struct vault_task *task);

/* The number of tasks that have yet to run. */
size_t vault_thread_backlog(const struct vault_thread *thread);

/* As it was after the last task. */
struct store_usage vault_thread_usage(struct vault_thread *thread);
