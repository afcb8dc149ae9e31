/* SPDX-License-Identifier: GPL-2.0-only */
/* The files that the watcher has seen mapped, and which version each was when. For the watcher's thread. */
#pragma once

#include "profile/capture/versions.h"

/* One mapping of one file. The children that inherit the mapping share it. */
struct sighting {
	uint32_t pid;
	uint64_t start, end;
	uint64_t address; /* at which the file can be opened; see struct listed_code */
	uint64_t time;    /* of the record; for a listed one, a time at which the mapping was there */
	bool listed;      /* it was found in /proc, and no record tells of it */
	bool wants_copy;
	uint64_t epoch; /* see struct sideband_record */

	/* Once `pending` is false. The version is NULL if the file could not be found. */
	bool pending, proven, not_elf;
	struct seen_version *version;

	/* seen-files.c's own. */
	struct seen_file *file;
	size_t references;
	STAILQ_ENTRY(sighting) queue;
	int64_t wall_ns;
	uint64_t round;
	enum look_match match;
	struct look *look;
};

/* Zero it, and set the first three members. */
struct seen_files {
	struct seen_versions versions;
	/* Is called when a process turns out to have code in a file that is not ELF. */
	void (*found_not_elf)(uint32_t pid, uint64_t round, void *userdata);
	void *userdata;
	htab_t table;
};

/*
 * Has the mapping looked at. `model` gives the first group of members. Returns a reference, or NULL for a
 * JIT's memory and when out of memory.
 */
struct sighting *seen_files_add(struct seen_files *seen, const struct sighting *model,
                                const struct file_id *id, const char *path, uint64_t round);

struct sighting *sighting_ref(struct sighting *sighting);
/* `until` is as for version_unref(). */
void sighting_unref(struct sighting *sighting, uint64_t until);

/* Has the file copied through `pid`, which has the mapping, now or when the look has ended. */
void sighting_copy(struct sighting *sighting, uint32_t pid, uint64_t round);

/* What the index says of it, less the kind and the times. */
struct index_entry sighting_entry(const struct sighting *sighting);

/* Asks each network or FUSE mount whether it still answers. */
void seen_files_probe(struct seen_files *seen);

/* Notes in the index which files lie on a mount that hangs. */
void seen_files_mark_unreachable(struct seen_files *seen);

/* No recording that is still to be repaired has a record before `time`. */
void seen_files_release(struct seen_files *seen, uint64_t time);
