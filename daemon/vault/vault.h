/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps a copy of each binary that a recorder sees. docs/vault.md says what a user can rely on. */
#pragma once

#include "daemon/vault/thread.h"
#include "include/worker.h"

/* The descriptors that the vault may have open at once. */
#define VAULT_MAX_HELD 256
#define VAULT_DESCRIPTORS (VAULT_MAX_HELD + 64)

struct vault;
struct vault_waiter;

struct vault_config {
	const char *state_directory;
	const char *worker_path; /* NULL for the usual one */
	uint64_t max_bytes;
	uint64_t max_age_days;
	struct disk_reserve keep_free;
	uint64_t read_timeout_seconds;
	int running_program; /* for running_iterate(), or negative */

	/* Brings in all that the kernel has seen so far. */
	void (*sync)(void *userdata);
	void *userdata;
};

struct vault_event {
	uint64_t id;
	uint64_t recorder;
	uint32_t uid;
	uint64_t recorder_start_ns; /* CLOCK_MONOTONIC */
	bool sees_running;          /* it reports mappings, and does not wait for an exec to begin */
	bool late;                  /* it may have had records before it was reported */
	uint32_t target_pid;        /* 0 for every process */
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

/* These three do nothing if `vault` is NULL. `id` is the one in the record, and may be empty. */
void vault_submit(struct vault *vault, const struct sighting_note *note, const struct build_id *id);
void vault_event_opened(struct vault *vault, const struct vault_event *event);
void vault_recorder_ended(struct vault *vault, uint64_t recorder);

/* The kernel had no room to tell of this many binaries. */
void vault_count_missed(struct vault *vault, uint64_t count);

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
