/* SPDX-License-Identifier: GPL-2.0-only */
/* Sets up the vault as the settings ask, and feeds it from the BPF programs. */
#pragma once

#include "bpf/loader.h"
#include "daemon/shared/settings.h"
#include "daemon/vault/vault.h"

/* It starts as all zeros but for the first group, which is as in struct vault_config. */
struct vault_feed {
	void (*sync)(void *userdata);
	void *userdata;

	struct vault *vault; /* NULL if it is off */
	int control;         /* the map that holds a struct vault_control */
	struct ring_buffer *notes;
	sd_event_source *on_notes;
	unsigned int allowance;
	uint64_t missed;
};

/* Returns 0, or an error that it has logged.  */
int vault_feed_start(struct vault_feed *feed, sd_event *event, const struct settings *settings,
                     const int fds[COUNTER_FD_COUNT]);
void vault_feed_done(struct vault_feed *feed);

/* The last event of this process has been closed. */
void vault_feed_recorder_ended(struct vault_feed *feed, uint64_t start_ns, uint32_t pid);
