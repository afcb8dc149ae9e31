/* SPDX-License-Identifier: GPL-2.0-only */
/* What the parts that bring files to the store have in common. All of it belongs to the loop's thread. */
#pragma once

#include "daemon/shared/pool.h"
#include "daemon/vault/backlog.h"
#include "daemon/vault/copier.h"
#include "daemon/vault/recorders.h"

struct vault_intake {
	sd_event *event;
	struct vault_thread *thread;
	struct pool *pool; /* NULL once the daemon is stopping, and nothing new is begun then */
	struct vault_copier *copier;
	struct vault_backlog backlog;
	struct vault_recorders recorders;
	size_t descriptors; /* that all of it may have open */

	uint64_t copied_files;
	uint64_t copied_bytes;
	uint64_t not_kept[REASON_COUNT];

	void (*progressed)(void *userdata); /* something that can be waited for is finished */
	void *userdata;
};

static inline size_t vault_note_size(const struct vault_binary_note *note)
{
	return offsetof(struct vault_binary_note, sighting.path) +
	       strnlen(note->sighting.path, PATH_SIZE - 1);
}

/* The entry for the note's own file, before anything has been found. Its path points into the note. */
struct store_entry vault_entry_for(struct vault_binary_note *note);

/* Makes `copy` one of the file that the worker has found. If the reply has a path, it is another file. */
void vault_copy_prepare(struct vault_copy *copy, const struct worker_reply *reply);

void vault_intake_count(struct vault_intake *intake, const struct vault_copy *copy);
