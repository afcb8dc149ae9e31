/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Mends perf's list of the running processes, with which each of its files begins. It lacks the command's
 * children in a rotated part, and a process whose first thread has ended. It can have the ID that a file had
 * in an earlier part, and shows text that was moved for huge pages as anonymous memory.
 */
#pragma once

#include "profile/capture/sideband.h"
#include "profile/recording/perfdata/writer.h"
#include "profile/recording/scan.h"
#include "profile/recording/spaces.h"

struct carried_region {
	struct mmap mmap; /* owns its path */
	bool inherited;   /* a JIT's memory that comes with the fork */
	bool certain;     /* the ID, or that there is none */
};

struct carried_thread {
	uint32_t tid;
	char comm[COMM_SIZE];
};

struct carried_process {
	uint32_t pid;
	struct carried_region *regions;
	size_t n_regions, regions_room;
	struct carried_thread *threads;
	size_t n_threads, threads_room;

	/* The process whose map names this one's inherited code, or 0. perf needs a FORK record. */
	uint32_t jit_parent;
	bool parent_ended;
	bool was_gone; /* already when it was taken over, so the next part has all of its samples */
	bool leaves;   /* it execs or ends so soon that perf may list what came after */

	bool listed, written; /* by perf, and by us */
};

/* Zero it to begin. Errors are returned silently, unless a function says otherwise. */
struct carry {
	struct carried_process *processes; /* sorted by pid */
	size_t n_processes, room;

	/* While a recording is read or written with it. */
	struct perfdata *perfdata;
	bool added, corrects;
};

/* Reads those of perf's target which it will list wrongly. */
int carry_add_running(struct carry *carry, const struct perf_target *target);

/* Replaces the processes by those that run at the end of the scan, which is resolved. Logs its error. */
int carry_take_over(struct carry *carry, struct scan *scan);

void carry_note_leaving(struct carry *carry, const uint32_t *pids, size_t count);

/* Whether the editor would change the recording, which is not compressed. Returns 1, 0 or a logged error. */
int carry_is_needed(struct carry *carry, struct recording *recording);

/* The editor adds the processes after perf's own list. It sets `added`, unless nothing follows that list. */
struct record_editor carry_make_editor(struct carry *carry, struct perfdata *perfdata);

/* Returns NULL if the process is not carried. */
struct carried_process *carry_find(const struct carry *carry, uint32_t pid);

void carry_done(struct carry *carry);
