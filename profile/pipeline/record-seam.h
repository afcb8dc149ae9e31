/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Cuts two parts apart at one instant. perf reads its rings one after the other, so the first round of a
 * part holds records that are older than the last ones of the part before. A process that changed CPUs just
 * then would have its samples in one part and its mappings in the other. Those records are moved back.
 */
#pragma once

#include "profile/recording/perfdata/unpacker.h"
#include "profile/recording/perfdata/writer.h"

/* What has been read of a file while the one before it was finished. */
struct first_round {
	ino_t inode;
	uint64_t end;    /* of its records in the file; 0 if it has not been read */
	uint64_t latest; /* of their times */
	uint64_t cut;    /* those up to this time have been moved back; 0 if none has */
};

/* Zero it to begin. */
struct seam {
	struct unpacker unpacker; /* a round ahead of the one that unpacks the parts for good */
	struct first_round own, next;

	/* From seam_find() to seam_release(). */
	struct perfdata *perfdata;
	uint64_t last_round, latest;
	uint8_t *moved;
	size_t moved_size, moved_room;
	uint32_t packed_in;
	uint32_t *leaving; /* the processes that exec or end in the rest of the next file's first round */
	size_t n_leaving, leaving_room;
	/* The caller sets it once the part is edited or removed. Otherwise the next keeps its records. */
	bool settled;
};

/*
 * Takes each part in turn, as perf wrote it. `next_fd` is the file that follows, which perf may still be
 * writing, or -1. Where either cannot be read, the parts stay as perf has cut them. Returns 0 or -ENOMEM.
 */
int seam_find(struct seam *seam, struct perfdata *perfdata, int next_fd);

static inline bool seam_changes_part(const struct seam *seam)
{
	return seam->own.cut != 0 || seam->moved_size > 0;
}

/* The editor leaves out what the part before has got, and adds what this one gets. */
struct record_editor seam_make_editor(struct seam *seam);

/* Call it after each part. */
void seam_release(struct seam *seam);

void seam_done(struct seam *seam);
