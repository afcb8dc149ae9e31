/* SPDX-License-Identifier: GPL-2.0-only */
/* Has workers copy the files that the vault holds open, unless the store has them already. */
#pragma once

#include "daemon/vault/thread.h"
#include "include/vault-worker.h"

struct vault_copier;

struct vault_copy {
	/* Opened with O_PATH. It stays the owner's, and is not looked at if the entry has a reason. */
	int source;
	struct copy_request request;
	struct store_entry entry;
	/* By now the store has been given the entry, with its hash or its reason. */
	void (*done)(void *userdata);
	void *userdata;
	bool was_copied;

	/* The copier's own. */
	struct vault_copier *copier;
	TAILQ_ENTRY(vault_copy) link;
	struct vault_task task;
	bool was_reused;
	bool was_compared;
	uint64_t turn;
};

/* `timeout_usec` is for each step of a copy. Returns NULL when out of memory. */
struct vault_copier *vault_copier_new(sd_event *event, struct vault_thread *thread, const char *worker_path,
                                      uint64_t timeout_usec);

/* Starts no further copy, and calls off those that run, with no `done`. Free it only after the thread. */
void vault_copier_stop(struct vault_copier *copier);
void vault_copier_free(struct vault_copier *copier);

/* `done` is always called later. */
void vault_copier_add(struct vault_copier *copier, struct vault_copy *copy);
