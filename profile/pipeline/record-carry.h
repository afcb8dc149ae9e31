/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The processes that perf leaves out when it lists what runs: in a rotated part, the children of the command,
 * and anywhere, a process whose first thread has ended. We add them as perf would have. perf also remembers
 * the ID that a path and an inode had in an earlier part, and we put that right.
 */
#pragma once

#include "profile/capture/sideband.h"
#include "profile/recording/perfdata/writer.h"
#include "profile/recording/scan.h"

/* Zero it to begin. Errors are returned silently, unless a function says otherwise. */
struct carry {
	struct carried_process *processes; /* sorted by pid */
	size_t n_processes, room;

	/* While a recording is read or written with it. */
	struct perfdata *perfdata;
	bool added, corrects;
};

/* Reads those of perf's target whose first thread has ended. */
int carry_add_leaderless(struct carry *carry, const struct perf_target *target);

/* Replaces the processes by those that run at the end of the scan, which is resolved. Logs its error. */
int carry_take_over(struct carry *carry, struct scan *scan);

/* Whether the editor would change the recording, which is not compressed. Returns 1, 0 or a logged error. */
int carry_is_needed(struct carry *carry, struct recording *recording);

/* The editor adds the processes after perf's own list. It sets `added`, unless nothing follows that list. */
struct record_editor carry_make_editor(struct carry *carry, struct perfdata *perfdata);

void carry_done(struct carry *carry);
