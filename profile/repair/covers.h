/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A cover is a record that lays a JIT's symbol file over some of its memory, just before a sample needs it.
 * The JIT's own records stay, so a later run can cover them anew.
 */
#pragma once

#include <inttypes.h>

#include "profile/recording/mapping.h"

#define COVER_PATH_SIZE 32

struct cover {
	size_t file; /* of a series */
	uint64_t time;
	uint64_t start, length, offset;
	const struct mapping *jit; /* its `new_id` is that of the symbol file */
};

struct covers {
	struct cover *items; /* in the order of their files and times */
	size_t count, room;
};

static inline const char *cover_path(const struct mapping *jit, char path[static COVER_PATH_SIZE])
{
	snprintf(path, COVER_PATH_SIZE, JIT_PATH_PREFIX "jit-%" PRIu32, jit->pid);
	return path;
}
