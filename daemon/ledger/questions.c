/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/ledger/questions.h"

#include "lib/clock.h"

#define PATIENCE_USEC (10 * USEC_PER_SECOND)

struct question {
	TAILQ_ENTRY(question) link;
	struct questions *questions;
	question_answered answered; /* NULL once it is withdrawn */
	void *userdata;
	uint64_t time_ns;
	sd_event_source *patience; /* while it is there, the question waits for the pool */
	struct ledger_request request;
};

static void stop_waiting(struct question *question)
{
	TAILQ_REMOVE(&question->questions->waiting, question, link);
	question->patience = sd_event_source_disable_unref(question->patience);
}

void question_free(struct question *question)
{
	if (question->patience) {
		stop_waiting(question);
	} else if (!ledger_thread_cancel(question->questions->thread, &question->request)) {
		question->answered = NULL;
		return;
	}
	free(question);
}

static void answer(void *userdata)
{
	_cleanup_free_ struct question *question = userdata;
	const struct ledger_request *request = &question->request;

	if (question->answered)
		question->answered(question->userdata, &request->query, request->error,
		                   request->error < 0 ? NULL : &request->page);
}

static bool is_awaited(const struct sighting_note *note, const void *userdata)
{
	const struct question *question = userdata;
	const struct ledger_query *query = &question->request.query;

	return note->time_ns <= question->time_ns && (query->uid == 0 || query->uid == note->key.uid) &&
	       note->event_id >= query->after.event_id && note->event_id <= query->last_event_id;
}

static int on_patience_over(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct question *question = userdata;

	stop_waiting(question);
	ledger_thread_ask(question->questions->thread, &question->request);
	return 0;
}

void questions_proceed(struct questions *questions)
{
	for (struct question *question = TAILQ_FIRST(&questions->waiting), *next; question; question = next) {
		next = TAILQ_NEXT(question, link);
		if (!pool_has(questions->pool, is_awaited, question))
			on_patience_over(NULL, 0, question);
	}
}

struct question *question_ask(struct questions *questions, const struct ledger_query *query, bool patient,
                              question_answered answered, void *userdata)
{
	struct question *question = malloc(sizeof(*question));

	if (!question)
		return NULL;
	*question = (struct question){
		.questions = questions,
		.answered = answered,
		.userdata = userdata,
		.time_ns = (uint64_t)now_ns(CLOCK_MONOTONIC),
		.request = {.query = *query, .done = answer, .userdata = question},
	};
	/* Without the timer it is answered with what there is. */
	if (patient && pool_has(questions->pool, is_awaited, question) &&
	    sd_event_add_time_relative(questions->event, &question->patience, CLOCK_MONOTONIC, PATIENCE_USEC,
	                               0, on_patience_over, question) >= 0)
		TAILQ_INSERT_TAIL(&questions->waiting, question, link);
	else
		ledger_thread_ask(questions->thread, &question->request);
	return question;
}

void questions_cancel(struct questions *questions)
{
	for (struct question *question = TAILQ_FIRST(&questions->waiting), *next; question; question = next) {
		next = TAILQ_NEXT(question, link);
		stop_waiting(question);
		question->request.error = -ESHUTDOWN;
		answer(question);
	}
}
