/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The processes that perf records, and the files that each has mapped. A recording, and each part of one,
 * begins with records for mappings that are older than it. This tells the index what those stand for. For the
 * watcher's thread.
 */
#pragma once

#include "profile/capture/jit-maps.h"
#include "profile/capture/seen-files.h"
#include "profile/capture/sideband.h"

struct watched_process;

struct watched_processes {
	struct capture_context *context;
	struct seen_files seen;
	struct jit_maps jits;
	uint32_t recorder_pid, perf_pid;
	uint64_t start; /* of the run */

	htab_t running;
	TAILQ_HEAD(, watched_process) all; /* also those that have just ended */
};

/* Returns 0 or -ENOMEM. */
int processes_init(struct watched_processes *processes, struct capture_context *context, uint64_t start);

/* Reads the mappings of a process that was there before perf. Its files are copied only if it `runs`. */
void processes_list(struct watched_processes *processes, uint32_t pid, bool runs);

/* A sideband_handler. */
void processes_take_record(const struct sideband_record *record, void *processes);

/* perf may be listing the processes that run now, and with `ended_too` those that have just ended. */
void processes_mark(struct watched_processes *processes, bool ended_too);

/* Writes what is known of the marked processes, and lets go of those that have ended. */
void processes_tick(struct watched_processes *processes, uint64_t now);

/* Copies may have left the cache, so each file is checked when it next runs. */
void processes_copy_again(struct watched_processes *processes);

/* Records were lost, so nothing is sure about any process until it has been listed again. */
void processes_doubt(struct watched_processes *processes);
