/* SPDX-License-Identifier: GPL-2.0-only */
/* Paths that come from a recording, which may be anything, and opening and comparing what is at them. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/macro.h"

/* snprintf() into an array. Returns 0 or -ENAMETOOLONG. */
#define format_path(path, ...) \
	(snprintf(path, sizeof(path), __VA_ARGS__) < (int)sizeof(path) ? 0 : -ENAMETOOLONG)

/*
 * Whether the path can be put below a cache or a bundle as it is. It must be absolute, stay below its
 * root, and keep clear of the names that have a meaning there.
 */
bool path_is_tame(const char *path);

/* The length without the " (deleted)" that the kernel appends. */
int path_length_when_linked(const char *path);

/* Whether every user can read the open file, by the path that it has here. */
bool file_is_public(int fd);

/* Whether all the bytes of the file `start` are the first of `fd`. */
bool file_begins_with(int fd, int start);
bool file_contents_equal(int a, int b);

/* Opens a regular file for reading, with `root_fd` as the root directory. Returns it or a negative errno. */
int open_in_root(int root_fd, const char *path);

/* The same as the `open` of a struct debug_search. `root_fd` points to the descriptor. */
static inline int open_below_root(const char *path, void *root_fd)
{
	return open_in_root(*(const int *)root_fd, path);
}

/*
 * Opens what the process has mapped at `address`, or else what it sees at `path`. Nothing shows that this is
 * the file of a record, so the caller must go by its ID. Returns it or a negative errno.
 */
int open_as_mapped(uint32_t pid, uint64_t address, const char *path);
