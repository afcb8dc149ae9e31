/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Perf events of our own, beside perf's. perf writes its records out when a buffer is half full, which can
 * be long after a container is gone. These tell us of each mapping at once, and of the processes that run.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "include/file-id.h"

/* What perf was told to record. With neither, it is the command that perf starts. */
struct perf_target {
	bool everything;
	const char *tasks; /* the value of --pid or --tid */
};

struct sideband_record {
	uint32_t pid;
	const char *path; /* NULL if it only says that the process runs */
	uint64_t start, end;
	struct file_id file;
	int64_t time_ns; /* on the wall clock */
};

typedef void (*sideband_handler)(const struct sideband_record *record, void *userdata);

struct sideband;

/* Call it before perf starts. Returns 0 or -ENOMEM: without the right to an event, it just tells less. */
int sideband_open(const struct perf_target *target, struct sideband **ret);
void sideband_free(struct sideband *sideband);

/* Returns when there may be records, or after `timeout_ms`, or once sideband_wake() has been called. */
void sideband_wait(struct sideband *sideband, int timeout_ms);
void sideband_wake(struct sideband *sideband);

void sideband_drain(struct sideband *sideband, sideband_handler handler, void *userdata);

/* Whether it has handed on every mapping that perf can have seen up to the last drain. */
bool sideband_is_complete(const struct sideband *sideband);
