/* SPDX-License-Identifier: GPL-2.0-only */
/* Sets up the vault as the settings ask, and feeds it from the BPF programs. */
#pragma once

#include "bpf/loader.h"
#include "daemon/shared/descriptor-store.h"
#include "daemon/shared/settings.h"
#include "daemon/vault/vault.h"

/* It starts as all zeros but for the first group, which is as in struct vault_config. */
struct vault_feed {
	void (*sync)(void *userdata);
	void *userdata;
	size_t descriptors;

	struct vault *vault;           /* NULL if it is off */
	struct vault_control *control; /* shared with the hook */
	int backlog;
	struct ring_buffer *notes;
	sd_event_source *on_notes;
	unsigned int allowance;
	struct vault_waiter *last_wait;
};

/* Returns 0, or an error that it has logged. */
int vault_feed_start(struct vault_feed *feed, sd_event *event, const struct settings *settings,
                     const int fds[COUNTER_FD_COUNT], const struct inherited_fds *inherited);
void vault_feed_done(struct vault_feed *feed);

/* Ends the event loop once the copies that are due are made, or after some seconds. A second call does at
 * once. */
int vault_feed_finish_and_exit(struct vault_feed *feed, sd_event *event);

/* As vault_recorder_ended(), for a vault that may be off. */
void vault_feed_recorder_ended(struct vault_feed *feed, uint64_t recorder, uint64_t last_event_id);
