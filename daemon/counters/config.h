/* SPDX-License-Identifier: GPL-2.0-only */
/* What the collector works on, and whom it tells. */
#pragma once

#include "daemon/counters/saved.h"
#include "daemon/ledger/recovery.h"

struct collector_config {
	struct saved *saved;
	struct model *model;
	struct recovery *recovery;
	uint64_t max_files;
	uint64_t keep_events;

	/* What is worth telling. The journal is only handed back. */
	struct journal *journal;
	void (*file_read)(struct journal *journal, const struct sighting *sighting);
	void (*recorder_ended)(struct journal *journal, const struct recorder *recorder,
	                       const struct counts *counts);
	void (*kernel_disagrees)(struct journal *journal, const struct event *event);

	void (*synced)(void *userdata);
	void *userdata;
};
