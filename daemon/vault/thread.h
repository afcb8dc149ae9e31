/* SPDX-License-Identifier: GPL-2.0-only */
/* Does the store's work in a thread, one task after the other, so that the loop never waits for the disk. */
#pragma once

#include <sys/queue.h>
#include <systemd/sd-event.h>

#include "daemon/vault/store.h"

struct vault_thread;

/* The loop must leave a task alone from vault_thread_add() until `done` is called. */
struct vault_task {
	STAILQ_ENTRY(vault_task) link;
	void (*run)(void *userdata, struct store *store); /* in the thread */
	void (*done)(void *userdata);                     /* afterwards, in the loop */
	void *userdata;
};

/* Returns 0, or an error that it has logged. */
int vault_thread_new(sd_event *event, const struct store_config *config, struct vault_thread **ret);

/* Runs the tasks that wait, and those that their `done` adds, and then ends the thread. */
void vault_thread_free(struct vault_thread *thread);

void vault_thread_add(struct vault_thread *thread, struct vault_task *task);

/* The number of tasks whose `done` has not been called. */
size_t vault_thread_backlog(const struct vault_thread *thread);

/* As it was after the last task. */
struct store_usage vault_thread_usage(struct vault_thread *thread);
