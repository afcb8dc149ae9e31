/* SPDX-License-Identifier: GPL-2.0-only */
/* The files that the watcher has seen mapped: what each one is, and a copy of it. One thread at a time. */
#pragma once

#include "lib/fileid/live.h"
#include "profile/capture/copier.h"
#include "profile/recording/mapping.h"

struct seen_files {
	struct copier *copier;
	void *files, *ids; /* trees */
	size_t n_files, n_spooled;
};

/*
 * Takes note of one mapping, and has the file copied if it is new.
 * Returns false if the file is known not to be ELF.
 */
bool seen_files_add(struct seen_files *seen, struct live_process *process, const struct live_record *record);

/* Gives the mapping an ID, or the reason why it has none, if each time its file was seen proved the same. */
void seen_files_answer(const struct seen_files *seen, struct mapping *mapping);

/* For a file with no ID. Returns a new descriptor of its copy, or a negative errno. */
int seen_files_open(const struct seen_files *seen, const struct mapping *mapping);

/* The copier must have been stopped. */
void seen_files_done(struct seen_files *seen);
