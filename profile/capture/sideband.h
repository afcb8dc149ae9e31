/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Perf events of our own, beside perf's. perf writes its records out when a buffer is half full, which can
 * be long after a container is gone. These tell us of each mapping at once, and of the processes that run.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "include/file-id.h"

/* What perf was told to record. With neither, it is the command that perf starts. */
struct perf_target {
	bool everything;
	const char *tasks; /* the value of --pid or --tid */
	int clock;         /* of -k, or -1 for perf's own */
};

/* Calls `visit` for each process that perf will find running. With `everything`, none is `named`. */
void perf_target_visit(const struct perf_target *target,
                       void (*visit)(uint32_t pid, bool named, void *userdata), void *userdata);

enum sideband_type {
	SIDEBAND_SAMPLE, /* it only says that the process runs */
	SIDEBAND_MAPPING,
	SIDEBAND_FORK, /* of a process, or of a thread if `parent` is `pid` */
	SIDEBAND_EXEC,
	SIDEBAND_EXIT, /* of a thread */
};

struct sideband_record {
	enum sideband_type type;
	uint32_t pid, tid, parent;
	uint64_t time; /* on the recording's clock */

	const char *path;
	uint64_t start, end;
	struct file_id file;
	uint64_t epoch; /* two records have the same one only if none between them was missed */
};

typedef void (*sideband_handler)(const struct sideband_record *record, void *userdata);

struct sideband;

/*
 * Call it before `recorder` starts perf. Returns 0 or a negative errno. Without the right to an event, it
 * just tells less.
 */
int sideband_open(const struct perf_target *target, pid_t recorder, struct sideband **ret);
void sideband_free(struct sideband *sideband);

/* Readable when there may be records. */
int sideband_fd(const struct sideband *sideband);
size_t sideband_count_descriptors(const struct sideband *sideband);

/* Hands on the records in the order of their times. Returns whether some were lost since the last call. */
bool sideband_drain(struct sideband *sideband, sideband_handler handler, void *userdata);

/* Whether its events cover all that perf's do. */
bool sideband_is_complete(const struct sideband *sideband);
