/* SPDX-License-Identifier: GPL-2.0-only */
/* Questions to the ledger, which wait for the files that are being read and then for the ledger's thread. */
#pragma once

#include <sys/queue.h>

#include "daemon/ledger/thread.h"
#include "daemon/shared/pool.h"

struct question;

/* Gets one page, or NULL and -EUCLEAN (the ledger was corrupt), -ESHUTDOWN or another negative errno. */
typedef void (*question_answered)(void *userdata, const struct ledger_query *query, int error,
                                  const struct ledger_page *page);

struct questions {
	sd_event *event;
	struct pool *pool;
	struct ledger_thread *thread;
	TAILQ_HEAD(, question) waiting; /* for the pool */
};

/* With `patient`, it waits some seconds for the files that concern it. Returns NULL when out of memory. */
struct question *question_ask(struct questions *questions, const struct ledger_query *query, bool patient,
                              question_answered answered, void *userdata);
/* Withdraws a question. One that has been answered is freed already. */
void question_free(struct question *question);

/* Hands the thread the questions that need wait no longer. */
void questions_proceed(struct questions *questions);

/* Answers those that still wait for the pool with -ESHUTDOWN. */
void questions_cancel(struct questions *questions);
