/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps the ledger on a thread of its own, so that the event loop does not wait for the disk. */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/ledger/ledger.h"

struct ledger_thread;

/* Runs in the event loop. `page` is NULL after an error, and valid until the next ledger_thread_ask(). */
typedef void (*ledger_thread_answer)(void *userdata, int error, const struct ledger_page *page);

int ledger_thread_new(sd_event *event, const struct ledger_config *config, ledger_thread_answer answer,
                      void *userdata, struct ledger_thread **ret);

/* Writes what is left. */
void ledger_thread_free(struct ledger_thread *thread);

/* Never waits. An entry that finds the backlog full is dropped, and leaves a gap. */
void ledger_thread_put(struct ledger_thread *thread, const struct ledger_entry *entry);

void ledger_thread_put_span(struct ledger_thread *thread, const struct ledger_span *span);

/* Gives what ledger_problem() last said, in `buffer`, or NULL. */
const char *ledger_thread_problem(struct ledger_thread *thread, char buffer[LEDGER_PROBLEM_SIZE]);

/* One at a time. The answer takes in all that was put before. */
void ledger_thread_ask(struct ledger_thread *thread, const struct ledger_query *query);
