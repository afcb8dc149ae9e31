/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tells the store which events are whose, and up to when it has been given all that a recorder saw. A
 * recording names only its events, and a recorder may open thousands, so consecutive IDs are gathered into
 * runs.
 */
#pragma once

#include "daemon/vault/backlog.h"
#include "daemon/vault/thread.h"
#include "include/vault-notes.h"

struct vault_recorder;

/* It starts as all zeros but for the first group. */
struct vault_recorders {
	struct vault_thread *thread;
	struct vault_backlog *backlog;

	LIST_HEAD(, vault_recorder) all;
};

/* Something that a recorder saw, or may have, and that has yet to reach the store. */
struct recorder_debt {
	LIST_ENTRY(recorder_debt) link;
	struct vault_recorder *recorder; /* NULL if that is not known, or the debt is paid */
	uint64_t since_ns;               /* CLOCK_MONOTONIC */
};

void vault_recorders_add_event(struct vault_recorders *recorders, const struct vault_event_note *event);

/* Returns false, and does nothing, if the recorder has opened an event since the one with that ID. */
bool vault_recorders_end(struct vault_recorders *recorders, uint64_t key, uint64_t last_event_id);

/* Gives a recorder that had ended before this daemon began, or whose process is gone. */
bool vault_recorders_find_gone(const struct vault_recorders *recorders, uint64_t *ret_key);

void recorder_debt_incur(struct recorder_debt *debt, struct vault_recorders *recorders, uint64_t key,
                         uint64_t since_ns);
void recorder_debt_pay(struct recorder_debt *debt);

/*
 * Files of this payer, or of STORE_ANY_PAYER, get no entry. A NULL `key` stands for every open recorder. The
 * hook does not tell of a file twice, so the gap lasts until it has begun anew and the gaps are closed.
 */
void vault_recorders_open_gap(struct vault_recorders *recorders, const uint64_t *key, int64_t payer);
void vault_recorders_close_gaps(struct vault_recorders *recorders);

/* All notes up to then have come in. Root stands for every user. */
void vault_recorders_vouch(struct vault_recorders *recorders, uint32_t uid, uint64_t until_ns);

/* A task that is added to the thread after this sees every event so far, and `again` those told before too.
 */
void vault_recorders_flush(struct vault_recorders *recorders, bool again);

/* Call it after the thread has ended, and before the backlog is closed. */
void vault_recorders_done(struct vault_recorders *recorders);
