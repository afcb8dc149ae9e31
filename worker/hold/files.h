/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The files that the holder knows. A held file has a witness: one mapping of one process, which is checked
 * twice a second. When the witness is gone the file is an orphan, and is let go unless another one turns up.
 *
 *            header was not cached          witness is gone            no process runs it
 *   KNOWN --------------------------> HELD -----------------> ORPHAN ----------------------> KNOWN
 *                                       ^                        |
 *                                       +---- a new witness -----+
 */
#pragma once

#include <bsd/sys/tree.h>

#include "worker/hold/header.h"
#include "worker/hold/process.h"

#define FILES_TICK_MS 250

struct hold_files {
	struct hold_settings settings;
	/* Is told when a file has been locked or let go. */
	void (*changed)(const struct hold_files *files, const struct hold_finding *finding);
	uint32_t held;

	RB_HEAD(file_tree, known_file) tree;
	uint32_t locking; /* examinations that may add to `held` */
	uint32_t orphans;
	uint64_t ticks;
	bool has_warned;
};

/*
 * Why did a frame in `region` fail at `time_ns`? Returns NULL if the file is being examined: ask again
 * after the next job has ended.
 */
const struct hold_finding *files_explain(struct hold_files *files, const struct hold_key *key,
                                         const struct region *region, int64_t time_ns);

/* Makes the file an orphan, so that it is held if a process still runs it. */
void files_resume(struct hold_files *files, const struct hold_key *key);

/* Is called every FILES_TICK_MS while the tree is not empty. */
void files_tick(struct hold_files *files);

/* Gives the sorted inodes of the orphans as /proc/PID/maps shows them. Returns how many; free `*ret`. */
size_t files_list_orphans(struct hold_files *files, uint64_t **ret);

/* Gives an orphan a new witness. Any other file is left alone. */
void files_adopt(struct hold_files *files, const struct mapped_file *witness);

/* Gives up the orphans that a search of all processes, begun at `since_ns`, has not found. */
void files_drop_orphans(struct hold_files *files, int64_t since_ns);

/* Lets go of everything. This may block. */
void files_release_all(struct hold_files *files);
