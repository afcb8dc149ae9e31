/* SPDX-License-Identifier: GPL-2.0-only */
/* A bounded queue of files to read, served by worker processes under a time limit. */
#pragma once

#include <systemd/sd-event.h>

#include "include/worker.h"

struct pool;

struct pool_config {
	const char *worker_path; /* see worker_process_start() */
	uint64_t queue_size;
	uint64_t timeout_usec;
	/* Once for each pool_submit(), maybe before that returns. `note` ends with its path. */
	void (*done)(void *userdata, const struct sighting_note *note, const struct id_result *reply);
	void *userdata;
	/* A pool has either `done` or this, which is called once for each pool_open(). It takes over `fd`. */
	void (*opened)(void *userdata, const struct worker_reply *reply, int fd);
};

int pool_new(sd_event *event, const struct pool_config *config, struct pool **ret);

/* Drops what is queued, without calling `done`. */
void pool_free(struct pool *pool);

void pool_submit(struct pool *pool, const struct sighting_note *note);

/* The same, but the file stays open. `userdata` is for `opened`, which gets -1 unless the file is ELF. */
void pool_open(struct pool *pool, const struct sighting_note *note, void *userdata);

typedef bool (*note_filter)(const struct sighting_note *note, const void *userdata);

/* Is a note for which `matches` holds still queued or being read? */
bool pool_has(const struct pool *pool, note_filter matches, const void *userdata);
