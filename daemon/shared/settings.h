/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "bpf/loader.h"
#include "daemon/shared/disk-reserve.h"

#define EXIT_USAGE 2

struct settings {
	const char *socket;
	const char *state_directory;
	enum source source;
	uint64_t max_events;
	uint64_t max_files;
	uint64_t keep_events;
	uint64_t summary_interval;
	uint64_t journal_burst;
	uint64_t max_clients;
	uint64_t max_clients_per_user;
	uint64_t ledger_max_size;
	uint64_t ledger_max_age;
	uint64_t vault_max_size;
	uint64_t vault_max_age;
	struct disk_reserve vault_keep_free;
	uint64_t read_queue;
	uint64_t read_timeout;
	bool stacks;
	uint64_t hold_files;
	uint64_t hold_idle;
};

/* Returns 1 to run, 0 after --help or --version, or -EINVAL, which it has logged. */
int settings_parse(int argc, char **argv, struct settings *ret);
