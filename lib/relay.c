/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/relay.h"

void relay_init(struct relay *relay, int (*work)(uint64_t job, void *userdata), void *userdata)
{
	*relay = (struct relay){
		.work = work,
		.userdata = userdata,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};
}

/* The caller holds the lock. Only one thread ever gets here, so it alone changes `finished` and `error`. */
static void do_next_job(struct relay *relay)
{
	int r;

	pthread_mutex_unlock(&relay->lock);
	r = relay->error < 0 ? relay->error : relay->work(relay->finished, relay->userdata);
	pthread_mutex_lock(&relay->lock);
	relay->error = r;
	relay->finished++;
	pthread_cond_signal(&relay->changed);
}

static void *serve(void *userdata)
{
	struct relay *relay = userdata;

	pthread_mutex_lock(&relay->lock);
	while (!relay->closing) {
		if (relay->finished < relay->submitted)
			do_next_job(relay);
		else
			pthread_cond_wait(&relay->changed, &relay->lock);
	}
	pthread_mutex_unlock(&relay->lock);
	return NULL;
}

int relay_submit(struct relay *relay, bool wait)
{
	int r;

	/* A caller that waits gains nothing by a thread, and one that cannot have it does the work itself. */
	if (!relay->has_thread && !wait)
		relay->has_thread = pthread_create(&relay->thread, NULL, serve, relay) == 0;

	pthread_mutex_lock(&relay->lock);
	relay->submitted++;
	pthread_cond_signal(&relay->changed);
	if (!relay->has_thread)
		do_next_job(relay);
	while (relay->submitted - relay->finished >= (wait ? 1 : RELAY_DEPTH))
		pthread_cond_wait(&relay->changed, &relay->lock);
	r = relay->error;
	pthread_mutex_unlock(&relay->lock);
	return r;
}

void relay_done(struct relay *relay)
{
	if (!relay->has_thread)
		return;
	pthread_mutex_lock(&relay->lock);
	relay->closing = true;
	pthread_cond_signal(&relay->changed);
	pthread_mutex_unlock(&relay->lock);
	pthread_join(relay->thread, NULL);
	relay->has_thread = false;
}
