/* SPDX-License-Identifier: GPL-2.0-only */
/* Learns the build ID of each file version while it exists, and keeps it in the ledger. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <systemd/sd-event.h>

#include "daemon/ledger/questions.h"

struct recovery;

struct recovery_config {
	const char *state_directory; /* NULL keeps the ledger in memory */
	const char *worker_path;     /* NULL for the usual one */
	uint64_t max_bytes;
	uint64_t max_age_days;
	uint64_t queue_size;
	uint64_t read_timeout_seconds;
	/* CLOCK_MONOTONIC time since which the kernel has counted without a gap, restarts included. */
	uint64_t counting_since_ns;
};

struct recovery_hooks {
	/* Once for each recovery_submit(), maybe before that returns. */
	void (*done)(void *userdata, const struct sighting_key *key, const struct id_result *result);
	/* Brings in all that the kernel has counted so far, by the three calls below. It may fail. */
	int (*sync)(void *userdata);
	void *userdata;
};

/* A ledger that cannot be used is logged and is no error: the counting goes on. */
int recovery_new(sd_event *event, const struct recovery_config *config, const struct recovery_hooks *hooks,
                 struct recovery **ret);
void recovery_free(struct recovery *recovery);

/* A new sighting. After a restart, one whose result had not come yet is submitted again. */
void recovery_submit(struct recovery *recovery, const struct sighting_note *note);

/*
 * The counts of a sighting, over all CPUs, have changed. If its notification was missed, this comes
 * without a recovery_submit(). After a restart it comes for every sighting that the kernel still holds.
 * `result` is what is known so far: the ledger may have dropped the row that had it.
 */
void recovery_seen(struct recovery *recovery, const struct sighting_key *key,
                   const struct sighting_counts *counts, const struct id_result *result);

/* Within this time, records without an ID went by whose file is not known. */
void recovery_blind(struct recovery *recovery, uint64_t from_ns, uint64_t to_ns);

/* Syncs and, if that works, notes that the ledger is complete up to now. Call it before an orderly exit. */
void recovery_flush(struct recovery *recovery);

/* Says why the ledger does not keep what it is given; or returns NULL. */
const char *recovery_ledger_problem(const struct recovery *recovery);

/* See question_ask(). With `fresh`, the answer takes in all that the kernel has counted so far. */
struct question *recovery_ask(struct recovery *recovery, const struct ledger_query *query, bool fresh,
                              question_answered answered, void *userdata);
