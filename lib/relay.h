/* SPDX-License-Identifier: GPL-2.0-only */
/* Hands numbered jobs to a second thread, which does them in order while the caller prepares the next. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Job N may use the memory of job N - RELAY_DEPTH. */
#define RELAY_DEPTH 4

struct relay {
	int (*work)(uint64_t job, void *userdata); /* returns 0 or a negative errno */
	void *userdata;
	uint64_t submitted; /* which is also the number of the job that is being prepared */

	pthread_t thread;
	bool has_thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	uint64_t finished;
	int error;
	bool closing;
};

void relay_init(struct relay *relay, int (*work)(uint64_t job, void *userdata), void *userdata);
void relay_done(struct relay *relay);

/*
 * Submits a job and waits until there is room for the next, or with `wait` until all are finished. Returns 0,
 * or the first error so far. Jobs that follow an error are skipped.
 */
int relay_submit(struct relay *relay, bool wait);
