/* SPDX-License-Identifier: GPL-2.0-only */
/* A bounded queue of files to find and read, served by worker processes under a time limit. */
#pragma once

#include <systemd/sd-event.h>

#include "include/worker.h"
#include "lib/descriptors.h"

struct pool;

struct pool_config {
	const char *worker_path; /* NULL for the installed worker */
	uint64_t queue_size;
	uint64_t timeout_usec;
	/* Once for each pool_submit(), maybe before that returns. `note` ends with its path. */
	void (*done)(void *userdata, const struct sighting_note *note, const struct id_result *reply);
	void *userdata;
};

struct pool_request {
	enum sought_file sought;
	struct mapping_process process;
	int64_t ended_ns;
	/* They stay the caller's, and must stay open until the answer. */
	int fds[MAX_PASSED_FDS];
	size_t n_fds;

	/* A request that hangs costs only those that seek the same, on the same device, for the same payer.
	 */
	uint32_t device;
	uint32_t payer;
	bool can_wait; /* its payer's other requests go first */
	/* Is called once, maybe before pool_ask() returns. The descriptors that it leaves in `fds` are
	 * closed. */
	void (*answered)(void *userdata, const struct worker_reply *reply, int fds[MAX_PASSED_FDS]);
	void *userdata;
};

int pool_new(sd_event *event, const struct pool_config *config, struct pool **ret);

/* Drops what is queued, with no answer. */
void pool_free(struct pool *pool);

/* Asks for the ID of the note's file. */
void pool_submit(struct pool *pool, const struct sighting_note *note);

void pool_ask(struct pool *pool, const struct sighting_note *note, const struct pool_request *request);

typedef bool (*note_filter)(const struct sighting_note *note, const void *userdata);

/* Is a note for which `matches` holds still queued or being read? */
bool pool_has(const struct pool *pool, note_filter matches, const void *userdata);
