/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Runs the calls that may block for ever, away from the holder's loop. One thread does all jobs while they
 * are quick. When a job blocks, another thread takes over the rest.
 *
 * A job names the process or file system that it touches as its lane. A lane runs one job at a time, so a
 * hung file system costs one thread, however many of its files are asked for.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

#define LANE_NONE 0
#define LANE_OF_PROCESS(pid) ((uint64_t)(pid) << 1)
#define LANE_OF_DEVICE(device) ((uint64_t)(device) << 1 | 1)

struct hold_job {
	uint64_t lane;
	/* Runs in another thread, and may touch nothing but the job. */
	void (*run)(struct hold_job *job);
	/* Runs in jobs_dispatch(). The job is freed afterwards. */
	void (*done)(struct hold_job *job);
	bool is_charged; /* its CPU time is taken from the credit */
	bool skipped;    /* it did not run, because its lane is stuck */

	TAILQ_ENTRY(hold_job) link;
	int64_t started_ns;
};

/* Returns a descriptor that is readable when jobs_dispatch() has work, or a negative errno. */
int jobs_init(void);

/* `job` is the start of a block from malloc(), which this takes over. */
void job_submit(struct hold_job *job);

/* Gives the submitted jobs a thread. Returns the milliseconds within which to dispatch, or -1. */
int jobs_start(void);

/* Finishes the jobs that have ended. */
void jobs_dispatch(void);

bool lane_is_stuck(uint64_t lane);

/* Charged jobs get a fiftieth of one CPU, and may save up two seconds. */
enum credit {
	CREDIT_ANY,
	CREDIT_PLENTY, /* for work that can wait, which leaves half of the savings to the rest */
};

bool jobs_have_credit(enum credit wanted);

/* Returns zeroed memory, or ends the process. The daemon then starts another holder. */
void *hold_allocate(size_t size);
