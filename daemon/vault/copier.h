/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Has workers copy the files that the vault holds open. Small and large files have a lane each, so that no
 * large one keeps the small ones waiting.
 */
#pragma once

#include "daemon/vault/thread.h"
#include "include/vault-worker.h"

struct copier;

struct copy {
	TAILQ_ENTRY(copy) link;
	int source; /* opened with O_PATH, or -1 */
	struct copy_request request;
	struct store_entry entry;
	bool was_copied;
	void *userdata;
};

struct copier_config {
	const char *worker_path;
	uint64_t timeout_usec; /* for each step of a copy */
	/* By now the source is closed, and the store has the entry with its hash or its reason. */
	void (*done)(void *userdata);
};

/* Returns NULL when out of memory. */
struct copier *copier_new(sd_event *event, struct vault_thread *thread, const struct copier_config *config);

/* Starts no further copy, and calls off those that run. Free the copier only after the thread. */
void copier_stop(struct copier *copier);
void copier_free(struct copier *copier);

void copier_add(struct copier *copier, struct copy *copy);

/* Only for the thread, since letting go of a deleted file or a detached mount waits for the disk. */
static inline void copy_release_source(struct copy *copy)
{
	closep(&(int){TAKE_FD(copy->source)});
}
