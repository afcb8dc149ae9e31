/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Follows the processes that have code in no ELF file, and copies their maps and jitdumps into the run's
 * directory: soon after one appears, now and then while it grows, and when the process ends. For the
 * watcher's thread.
 */
#pragma once

#include "profile/capture/context.h"

struct followed_jit;

/* Zero it, and set `context`. */
struct jit_maps {
	struct capture_context *context;
	LIST_HEAD(, followed_jit) running, ended;
};

/*
 * `began` is the time of the process's fork or exec, or 0 if it was found running. The copies of `parent`,
 * which may be NULL, are kept while the child has its code. Returns NULL when out of memory.
 */
struct followed_jit *jit_maps_follow(struct jit_maps *maps, uint32_t pid, uint64_t began,
                                     struct followed_jit *parent, uint64_t round);

/* The process has mapped a jitdump at `address`. */
void followed_jit_add_dump(struct followed_jit *jit, uint64_t address, const char *path, uint64_t round);

/* The process has ended or called exec. The caller must not use `jit` again. */
void followed_jit_end(struct followed_jit *jit, uint64_t time);

/* Looks at the files whose turn it is. With `all`, it brings every copy up to date. */
void jit_maps_refresh(struct jit_maps *maps, bool all);

/* Removes the copies for processes that had ended before `time`. */
void jit_maps_release(struct jit_maps *maps, uint64_t time);
