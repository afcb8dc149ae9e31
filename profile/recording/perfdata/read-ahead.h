/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads a file in blocks on a second thread, while the caller goes through the block before. */
#pragma once

#include "profile/recording/perfdata/perfdata.h"

#define READ_AHEAD_BLOCK ((size_t)256 << 10)

struct read_ahead;

/* Returns NULL when out of memory. */
struct read_ahead *read_ahead_new(int fd, uint64_t offset);
void read_ahead_free(struct read_ahead *ahead);

/*
 * Returns the next block, with a copy of the `n_kept` bytes at `kept` in front of it. There may be RECORD_MAX
 * of those. Each call ends the life of the block before. Returns NULL if the block is not at `offset`, or
 * could not be read whole.
 */
uint8_t *read_ahead_next(struct read_ahead *ahead, uint64_t offset, const uint8_t *kept, size_t n_kept);
