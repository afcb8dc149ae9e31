/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Runs work that may block in a thread of its own, one item after the other.
 *
 * One thread, the owner, calls all these functions and gets the `done` calls. From work_queue_add() until
 * `done`, an item and what it points to belong to the queue's thread. So users need no lock of their own.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "lib/macro.h"

struct work_queue;

struct work_item {
	void (*run)(void *userdata);  /* in the queue's thread */
	void (*done)(void *userdata); /* afterwards, in the owner's. It may free or add the item. */
	void *userdata;

	/*
	 * Who pays for the thread's time. The items of one account run in order, and the account that has
	 * used the least goes next. No item overtakes one of account 0.
	 */
	uint32_t account;

	/* The queue's own. */
	TAILQ_ENTRY(work_item) link;
	struct work_lane *lane; /* while it waits */
	uint64_t number;
};

/* Returns 0 or a negative errno. */
int work_queue_new(struct work_queue **ret);

/* Runs the items that wait, and those that their `done` adds, and then ends the thread. */
void work_queue_free(struct work_queue *queue);
DEFINE_CLEANUP(struct work_queue *, work_queue_free)

void work_queue_add(struct work_queue *queue, struct work_item *item);

/* Takes an item back, with no `done`. Returns false if it has begun to run, and then changes nothing. */
bool work_queue_cancel(struct work_queue *queue, struct work_item *item);

/* The number of items whose `done` has not been called. */
size_t work_queue_backlog(const struct work_queue *queue);

/* Readable while work_queue_collect() has something to do. For poll() or an event loop. */
int work_queue_fd(const struct work_queue *queue);

/* Waits up to `timeout_ms`, as poll() does, for an item to finish. Calls `done` for all that have. */
void work_queue_collect(struct work_queue *queue, int timeout_ms);
