/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Whatever touches another process's files may hang on their mount. So it runs in a lane: a work queue for
 * one device or mount namespace, which exists while it has work. A lane that hangs holds up only its own
 * jobs.
 *
 * The watcher's thread calls these functions and gets the `done` calls.
 */
#pragma once

#include <stdatomic.h>

#include "lib/work-queue.h"

#define MAX_LANES 96

/* Each kind has its own lanes, so that no quick job waits for a slow one. */
enum lane_kind {
	LANE_LOOK,     /* by device: what must happen before a short process is gone */
	LANE_SEARCH,   /* by device */
	LANE_COPY,     /* by device */
	LANE_PROCESS,  /* by mount namespace */
	LANE_JIT_COPY, /* by mount namespace */
	LANE_KIND_COUNT,
};

struct lane_job {
	void (*run)(void *userdata);  /* in the lane's thread, which has the job to itself */
	void (*done)(void *userdata); /* may free the job, or add it again */
	void *userdata;
	uint64_t round;  /* in which the work came up; see lanes_begin_round() */
	bool background; /* it shares the lane's time with the other jobs, and does not keep them waiting */

	/* The lanes' own. */
	struct work_item item;
	struct lane *lane;
};

struct lanes;

/* Returns 0 or a negative errno. The lanes last as long as the process, since a thread may never return. */
int lanes_new(struct lanes **ret);

void lanes_add(struct lanes *lanes, enum lane_kind kind, uint32_t number, struct lane_job *job);

/* For a job that runs: shows that it does not hang. It fits `advance` in struct file_copy_options. */
int lane_job_advance(uint64_t bytes, void *job);

/* Readable while lanes_collect() has `done` calls to make. */
int lanes_fd(const struct lanes *lanes);
void lanes_collect(struct lanes *lanes);

/* Call it ten times a second. Hanging is counted in these, so that Ctrl-Z makes no lane look hung. */
void lanes_tick(struct lanes *lanes);

bool lanes_device_hangs(const struct lanes *lanes, uint32_t device);

/* A busy host is never idle. So we wait only for the jobs from before the present round. */
uint64_t lanes_round(const struct lanes *lanes);
void lanes_begin_round(struct lanes *lanes);
bool lanes_have_earlier_jobs(const struct lanes *lanes);

/* The sum of what all jobs have given to lane_job_advance(). */
uint64_t lanes_bytes_done(const struct lanes *lanes);

/* The number of the process's mount namespace, or 0 if that is not known. It cannot hang. */
uint32_t mount_namespace_of(uint32_t pid);
