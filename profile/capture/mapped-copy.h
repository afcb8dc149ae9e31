/* SPDX-License-Identifier: GPL-2.0-only */
/* The two steps that get a mapped file and its debug file into the cache. Both may hang. */
#pragma once

#include "profile/cache/captured.h"
#include "profile/capture/look.h"

struct mapped_copy {
	struct cache *cache;
	const char *path;
	uint32_t pid;
	uint64_t address;
	struct file_state state; /* of the version that is wanted */
	struct file_copy_options options;

	int fd, debug_fd; /* negative while not open. The first may be open from the start. */
	bool searched;    /* the debug file was looked for in the process's own root */
	struct captured_file file;
	bool is_new; /* the cache had neither the content nor an entry for its ID */
	int error;
};

/* Opens what is still missing. A container's debug files go with it, so this must not wait for copies. */
void mapped_copy_open(struct mapped_copy *copy);

/* Copies what is open, and closes it. */
void mapped_copy_store(struct mapped_copy *copy);

/* Removes the copy for want of room, unless the original is no longer at its path. */
void mapped_copy_withdraw(struct mapped_copy *copy);
