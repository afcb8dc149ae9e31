/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds and copies the map and the jitdump of one process. All of it may hang, so it is for a lane. */
#pragma once

#include "lib/fileid/jit-files.h"
#include "profile/cache/jit-store.h"

/* Its /tmp, its map and its jitdump. */
#define DESCRIPTORS_PER_JIT 3

struct jit_file {
	int fd;
	struct stat copied; /* the original, as it was at the last copy */
	uint64_t size;
	int error; /* of the last copy */
};

struct jit_copy {
	uint32_t pid;
	int64_t seen_ns;  /* on the wall clock: a time at which the pid was this process's */
	int64_t ended_ns; /* on the wall clock, or 0 */
	char *dump_path;  /* NULL if it has mapped none */
	uint64_t dump_address;

	bool found; /* `process` is from /proc, and not a guess */
	struct jit_process process;
	int tmp_fd;
	struct jit_file files[JIT_FORMAT_COUNT];
};

/* If the process is gone before we look, `seen_ns` has to stand for its start. */
struct jit_copy jit_copy_make(uint32_t pid, int64_t seen_ns);

/* Opens the files as they are now. One that has lost its name stays open. Returns whether any has changed. */
bool jit_copy_open(struct jit_copy *copy);

/* Copies the open files that have changed into `directory`. */
void jit_copy_store(struct jit_copy *copy, struct cache *cache, int directory, uint64_t serial,
                    struct file_copy_options options);

void jit_copy_close(struct jit_copy *copy);
