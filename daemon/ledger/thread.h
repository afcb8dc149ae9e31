/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Keeps the ledger on a thread of its own, so that the event loop does not wait for the disk. Only the loop
 * calls these.
 */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/ledger/ledger.h"
#include "lib/work-queue.h"

struct ledger_thread;

/* The loop must leave it alone from ledger_thread_ask() until `done` is called. */
struct ledger_request {
	struct ledger_query query;
	void (*done)(void *userdata);
	void *userdata;

	int error;
	struct ledger_page page;

	/* The thread's own. */
	struct ledger *ledger;
	struct work_item item;
};

int ledger_thread_new(sd_event *event, const struct ledger_config *config, struct ledger_thread **ret);

/* Writes what is left. */
void ledger_thread_free(struct ledger_thread *thread);

/* Never waits. An entry that finds the backlog full is dropped, and leaves a gap. */
void ledger_thread_put(struct ledger_thread *thread, const struct ledger_entry *entry);

void ledger_thread_put_span(struct ledger_thread *thread, const struct ledger_span *span);

/* Gives what ledger_problem() said after the last write, or NULL. */
const char *ledger_thread_problem(const struct ledger_thread *thread);

/* The answer takes in all that was put before. The thread's time is shared out by the query's user. */
void ledger_thread_ask(struct ledger_thread *thread, struct ledger_request *request);

/* Takes a request back, with no `done`. Returns false if it has begun to run. */
bool ledger_thread_cancel(struct ledger_thread *thread, struct ledger_request *request);
