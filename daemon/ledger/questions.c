/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/ledger/questions.h"

#include "lib/clock.h"

#define PATIENCE_USEC (10 * USEC_PER_SECOND)

struct question {
	TAILQ_ENTRY(question) link;
	struct questions *questions;
	struct ledger_query query;
	question_answered answered;
	void *userdata;
	uint64_t time_ns;
	sd_event_source *patience; /* while it is there, the question waits for the pool */
};

void question_free(struct question *question)
{
	struct questions *questions = question->questions;

	if (questions->answering == question)
		questions->answering = NULL;
	TAILQ_REMOVE(&questions->waiting, question, link);
	sd_event_source_disable_unref(question->patience);
	free(question);
}

static void answer(struct question *question, int error, const struct ledger_page *page)
{
	struct question copy = *question;

	question_free(question);
	copy.answered(copy.userdata, &copy.query, error, page);
}

static bool is_awaited(const struct sighting_note *note, const void *userdata)
{
	const struct question *question = userdata;
	const struct ledger_query *query = &question->query;

	return note->time_ns <= question->time_ns && (query->uid == 0 || query->uid == note->key.uid) &&
	       note->event_id >= query->after.event_id && note->event_id <= query->last_event_id;
}

void questions_proceed(struct questions *questions)
{
	struct question *question;

	if (questions->thread_busy)
		return;
	TAILQ_FOREACH(question, &questions->waiting, link) {
		if (question->patience && pool_has(questions->pool, is_awaited, question))
			continue;
		questions->answering = question;
		questions->thread_busy = true;
		ledger_thread_ask(questions->thread, &question->query);
		return;
	}
}

static int on_patience_over(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct question *question = userdata;

	question->patience = sd_event_source_disable_unref(question->patience);
	questions_proceed(question->questions);
	return 0;
}

struct question *question_ask(struct questions *questions, const struct ledger_query *query, bool patient,
                              question_answered answered, void *userdata)
{
	struct question *question = malloc(sizeof(*question));

	if (!question)
		return NULL;
	*question = (struct question){{}, questions, *query, answered, userdata, now_ns(CLOCK_MONOTONIC)};
	/* Without the timer it is answered with what there is. */
	if (patient)
		(void)sd_event_add_time_relative(questions->event, &question->patience, CLOCK_MONOTONIC,
		                                 PATIENCE_USEC, 0, on_patience_over, question);
	TAILQ_INSERT_TAIL(&questions->waiting, question, link);
	questions_proceed(questions);
	return question;
}

void questions_take_answer(void *userdata, int error, const struct ledger_page *page)
{
	struct questions *questions = userdata;

	if (questions->answering)
		answer(questions->answering, error, page);
	questions->thread_busy = false;
	questions_proceed(questions);
}

void questions_cancel(struct questions *questions)
{
	for (struct question *question = TAILQ_FIRST(&questions->waiting), *next; question; question = next) {
		next = TAILQ_NEXT(question, link);
		answer(question, -ESHUTDOWN, NULL);
	}
}
