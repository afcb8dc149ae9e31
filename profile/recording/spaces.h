/* SPDX-License-Identifier: GPL-2.0-only */
/* The address spaces of the recorded processes, as far as they hold mappings whose samples we count. */
#pragma once

#include <stddef.h>

#include "profile/recording/ranges.h"

#define KERNEL_PID UINT32_MAX

struct spaces {
	void *tree;
	size_t n_spaces;
	struct space *recent[64]; /* by pid; saves most searches of the tree */
	struct range_pool pool;
	struct hits stray_user, stray_kernel; /* of addresses in no mapping */
};

/* These return 0, -ENOMEM, or -E2BIG once the recording has asked for more memory than any real one. */

/* A NULL `hits` only displaces what was there. */
int spaces_map(struct spaces *spaces, uint32_t pid, uint64_t start, uint64_t end, struct hits *hits);

/* A new thread if `pid` is `parent`, else a new process, which gets a copy of the parent's mappings. */
int spaces_fork(struct spaces *spaces, uint32_t pid, uint32_t parent);

/* A process whose mappings are about to be listed from scratch. */
void spaces_exec(struct spaces *spaces, uint32_t pid);
void spaces_exit(struct spaces *spaces, uint32_t pid);

/* An address of the kernel has KERNEL_PID. */
void spaces_sample(struct spaces *spaces, uint32_t pid, uint64_t ip);
void spaces_need(struct spaces *spaces, uint32_t pid, const uint64_t *addresses, size_t n_addresses);
void spaces_need_all(struct spaces *spaces, uint32_t pid);
void spaces_done(struct spaces *spaces);
