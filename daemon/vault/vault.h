/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps a copy of each binary that a recorder sees. docs/vault.md says what a user can rely on. */
#pragma once

#include "daemon/vault/thread.h"
#include "include/vault-notes.h"

struct vault;
struct vault_waiter;

struct vault_config {
	const char *state_directory;
	const char *worker_path; /* NULL for the installed worker */
	uint64_t max_bytes;
	uint64_t max_age_days;
	struct disk_reserve keep_free;
	uint64_t read_timeout_seconds;
	int running_program; /* for running_iterate(), or negative */
	int backlog;         /* see vault_backlog_create(), or negative; it stays the caller's */
	size_t descriptors;  /* that it may have open for files and processes */

	/* Brings in all that the kernel has seen so far. */
	void (*sync)(void *userdata);
	/* Has the kernel tell of all events and files again. May be NULL. */
	void (*retell)(void *userdata);
	void *userdata;
};

struct vault_status {
	struct store_usage usage;
	uint64_t max_bytes;
	uint64_t pending;
	uint64_t copied_files;
	uint64_t copied_bytes;
	uint64_t not_kept[REASON_COUNT];
};

/* Returns 0, or an error that it has logged. A directory that cannot be used is no error. */
int vault_new(sd_event *event, const struct vault_config *config, struct vault **ret);
void vault_free(struct vault *vault);

void vault_submit(struct vault *vault, const struct vault_binary_note *note);
void vault_event_opened(struct vault *vault, const struct vault_event_note *event);

/* Its events up to that one are closed. It has not ended if it has opened another since. */
void vault_recorder_ended(struct vault *vault, uint64_t recorder, uint64_t last_event_id);

/* The kernel had no room to tell of this many binaries: this payer's, or those of STORE_ANY_PAYER. */
void vault_count_missed(struct vault *vault, int64_t payer, uint64_t count);

/* Call it once, after the notes that came while no daemon ran. `unwatched` says that some may be lacking. */
void vault_caught_up(struct vault *vault, bool unwatched);

void vault_get_status(struct vault *vault, struct vault_status *ret);

/* Runs a task on the store, after all that has been noted so far. */
void vault_ask(struct vault *vault, struct vault_task *task);

/*
 * Calls `over`, always later, once the files that this user's recorders have seen so far are dealt with,
 * or after some seconds. Root waits for everyone's. Returns NULL when out of memory.
 */
struct vault_waiter *vault_wait(struct vault *vault, uint32_t uid,
                                void (*over)(void *userdata, size_t pending), void *userdata);

/* Withdraws a waiter. One whose `over` has been called is freed already. */
void vault_waiter_free(struct vault_waiter *waiter);
