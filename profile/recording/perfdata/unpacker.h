/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Undoes `perf record -z`. One zstd stream runs through all chunks, and with --switch-output on through all
 * files. A record may straddle two of either.
 */
#pragma once

#include "profile/recording/perfdata/perfdata.h"

/* Holds the largest record twice, and still fits the second-level cache. */
#define RECORD_BUFFER_SIZE ((size_t)128 << 10)

struct record_buffer {
	uint8_t *bytes;
	size_t head, tail;
};

/* Moves what the buffer holds to the start of `bytes`, which it uses from then on. */
static inline void record_buffer_move(struct record_buffer *buffer, uint8_t *bytes)
{
	size_t size = buffer->tail - buffer->head;

	*buffer = (struct record_buffer){.bytes = memmove(bytes, buffer->bytes + buffer->head, size),
	                                 .tail = size};
}

/* Starts as all zeros. */
struct unpacker {
	struct record_buffer unpacked;
	struct ZSTD_DCtx_s *zstd;
	const uint8_t *chunk; /* what is left of it */
	size_t chunk_size;
	uint64_t total_packed, total_yield;
};

void unpacker_done(struct unpacker *unpacker);

/*
 * Takes a chunk's bytes, which must last until they are used up. The first of a file may begin a new stream.
 * Returns 0, -ENOMEM, or -ENODATA if it goes on with a stream whose start the unpacker has not had.
 */
int unpacker_feed(struct unpacker *unpacker, const uint8_t *bytes, size_t size, bool first_of_file);

/* Adds to `unpacked`. Returns 1, 0 if the chunk is used up, or fails as perfdata_fail() does. */
int unpacker_run(struct unpacker *unpacker, struct perfdata *perfdata, const struct part *part,
                 uint64_t offset);
