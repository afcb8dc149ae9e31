/* SPDX-License-Identifier: GPL-2.0-only */
/* Loads and attaches the programs. The result is only descriptors, so a later daemon can take it over. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "bpf/probe.h"

enum source {
	SOURCE_AUTO,
	SOURCE_PARSE,
	SOURCE_PAGECACHE,
};

const char *source_name(enum source source);

enum hook {
	/* In the order of attaching: no event may get a slot that nothing would close. */
	HOOK_CLOSE,
	HOOK_CLOSE_SPARE,
	HOOK_OPEN,
	HOOK_OPEN_SPARE,
	HOOK_RECORD,
	/* Only with the parse source. */
	HOOK_MAPPING,
	HOOK_PARSED,
	HOOK_PARSED_SPARE,
	HOOK_COUNT,
};

enum counter_fd {
	FD_CPUS,
	FD_EVENTS,
	FD_SIGHTINGS,
	FD_CGROUPS,
	FD_NOTES,
	FD_WATCHING,
	FD_WATCH_NOTES,
	FD_WATCH_SKIPPED,
	FD_VAULT_NOTES,
	FD_VAULT_CONTROL,
	FD_LIST_RUNNING,
	FD_REFRESH,
	FD_PROGRAMS,
	FD_LINKS = FD_PROGRAMS + HOOK_COUNT,
	COUNTER_FD_COUNT = FD_LINKS + HOOK_COUNT,
};

struct counter_config {
	enum source source;
	uint32_t max_events;
	uint32_t max_files;
};

struct counter_info {
	enum source source;
	bool kernel_counter;
	struct problem source_reason;
};

/* On failure nothing stays attached, and `problem` says why. Unused descriptors are -1. */
int counter_attach(const struct counter_config *config, int fds[COUNTER_FD_COUNT], struct counter_info *ret,
                   struct problem *problem);
void counter_close(int fds[COUNTER_FD_COUNT]);

/* Differs between builds and settings that cannot share their programs and maps. */
uint64_t counter_fingerprint(const struct counter_config *config);
uint64_t fnv1a(uint64_t hash, const void *data, size_t size);

/* Links the calls of bpf_rdonly_cast() in a program that is not loaded yet. Returns 0 or a negative errno. */
struct bpf_program;
int enable_direct_loads(struct bpf_program *program, int rdonly_cast_id);

/* libbpf's messages, the verifier's log among them, are hidden until this is called. */
void counter_show_libbpf_log(void);
/* Each loader calls this first. */
void counter_route_libbpf_log(void);
