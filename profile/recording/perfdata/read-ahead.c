/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/perfdata/read-ahead.h"

#include "lib/relay.h"

/* The room before a block. */
#define FRONT (RECORD_MAX + 1)

struct read_ahead {
	int fd;
	uint64_t begin;
	struct relay relay;
	struct block {
		uint8_t bytes[FRONT + READ_AHEAD_BLOCK];
		uint64_t size; /* that was read */
	} blocks[RELAY_DEPTH];
};

static int read_block(uint64_t job, void *userdata)
{
	struct read_ahead *ahead = userdata;
	struct block *block = &ahead->blocks[job % RELAY_DEPTH];

	block->size = (uint64_t)pread(ahead->fd, block->bytes + FRONT, READ_AHEAD_BLOCK,
	                              (off_t)(ahead->begin + job * READ_AHEAD_BLOCK));
	return 0;
}

struct read_ahead *read_ahead_new(int fd, uint64_t offset)
{
	struct read_ahead *ahead = malloc(sizeof(*ahead));

	if (!ahead)
		return NULL;
	ahead->fd = fd;
	ahead->begin = offset;
	relay_init(&ahead->relay, read_block, ahead);
	while (ahead->relay.submitted < RELAY_DEPTH - 1)
		relay_submit(&ahead->relay, false);
	return ahead;
}

void read_ahead_free(struct read_ahead *ahead)
{
	if (ahead)
		relay_done(&ahead->relay);
	free(ahead);
}

uint8_t *read_ahead_next(struct read_ahead *ahead, uint64_t offset, const uint8_t *kept, size_t n_kept)
{
	/* Submitting waits for this job, and hands the memory of the one before it to the thread. */
	uint64_t job = ahead->relay.submitted + 1 - RELAY_DEPTH;
	struct block *block = &ahead->blocks[job % RELAY_DEPTH];
	uint8_t *start = memcpy(block->bytes + FRONT - n_kept, kept, n_kept);

	relay_submit(&ahead->relay, false);
	return block->size == READ_AHEAD_BLOCK && offset == ahead->begin + job * READ_AHEAD_BLOCK ? start
	                                                                                          : NULL;
}
