/* SPDX-License-Identifier: GPL-2.0-only */
/* The caller fills batches. A second thread compresses and writes them, which takes about as long. */
#include "profile/recording/perfdata/sink.h"

#include <zstd.h>

#include "lib/relay.h"
#include "lib/write-all.h"

#define BATCH_SIZE ((size_t)256 << 10)
#define BATCH_CHUNKS 256

/* Even if it does not shrink at all, this much fits one record. */
#define CHUNK_SIZE ((size_t)60 << 10)
#define CHUNK_HEADER_MAX (RECORD_HEADER_SIZE + 8)

/* Higher levels take tens of MiB and gain little on chunks this small. */
#define MAX_LEVEL 6

/* A span of a batch that becomes one compressed record. */
struct chunk {
	size_t begin, end;
	uint32_t type;
};

struct batch {
	size_t used, n_chunks;
	struct chunk chunks[BATCH_CHUNKS];
	uint8_t bytes[BATCH_SIZE];
};

struct sink {
	struct perfdata *perfdata;
	int fd;
	int error;
	uint64_t submitted; /* bytes, before compression */
	bool packing;       /* there have been chunks since the last flush */
	struct batch *batch;
	struct relay relay;
	struct batch batches[RELAY_DEPTH];

	/* These belong to the relay's thread until a flush. */
	ZSTD_CStream *zstd;
	int level;
	int64_t growth; /* by compression, so most often negative */
	uint8_t packed[2 * BATCH_SIZE];
};

/* As perf does it: one stream, flushed after each chunk and never ended. Returns the size of the record. */
static int pack_chunk(struct sink *sink, const struct batch *batch, const struct chunk *chunk, uint8_t *to)
{
	bool sized = chunk->type == RECORD_COMPRESSED2;
	size_t skip = sized ? CHUNK_HEADER_MAX : RECORD_HEADER_SIZE, size;
	size_t room = MIN(RECORD_MAX & ~7, (size_t)(sink->packed + sizeof(sink->packed) - to));
	ZSTD_inBuffer in = {batch->bytes + chunk->begin, chunk->end - chunk->begin, 0};
	ZSTD_outBuffer out = {to + skip, room - skip, 0};

	if (!sink->zstd) {
		sink->zstd = ZSTD_createCStream();
		if (!sink->zstd)
			return -ENOMEM;
		ZSTD_initCStream(sink->zstd, sink->level);
	}
	if (ZSTD_compressStream2(sink->zstd, &out, &in, ZSTD_e_flush) != 0)
		return -ENOMEM;

	size = skip + out.pos;
	if (sized) {
		store64(sink->perfdata->order, to + RECORD_HEADER_SIZE, out.pos);
		memset(to + size, 0, ALIGN8(size) - size);
		size = ALIGN8(size);
	}
	store_record_header(sink->perfdata->order, to, chunk->type, 0, size);
	return (int)size;
}

static int write_batch(uint64_t job, void *userdata)
{
	struct sink *sink = userdata;
	const struct batch *batch = &sink->batches[job % RELAY_DEPTH];
	uint8_t *to = sink->packed;
	size_t done = 0;

	if (batch->n_chunks == 0)
		return write_all(sink->fd, batch->bytes, batch->used);

	for (const struct chunk *chunk = batch->chunks; chunk < batch->chunks + batch->n_chunks; chunk++) {
		int r;

		to = mempcpy(to, batch->bytes + done, chunk->begin - done);
		r = pack_chunk(sink, batch, chunk, to);
		if (r < 0)
			return r;
		to += r;
		done = chunk->end;
	}
	to = mempcpy(to, batch->bytes + done, batch->used - done);
	sink->growth += (to - sink->packed) - (int64_t)batch->used;
	return write_all(sink->fd, sink->packed, (size_t)(to - sink->packed));
}

struct sink *sink_new(struct perfdata *perfdata, int fd)
{
	struct sink *sink = calloc(1, sizeof(*sink));

	if (!sink)
		return NULL;
	sink->perfdata = perfdata;
	sink->fd = fd;
	sink->level = (int)MIN(MAX(perfdata->compression_level, 1), MAX_LEVEL);
	sink->batch = sink->batches;
	relay_init(&sink->relay, write_batch, sink);
	return sink;
}

void sink_free(struct sink *sink)
{
	if (!sink)
		return;
	relay_done(&sink->relay);
	ZSTD_freeCStream(sink->zstd);
	free(sink);
}

static void fail(struct sink *sink, int error)
{
	sink->error = sink->error ?: error;
}

static void submit(struct sink *sink, bool wait)
{
	sink->submitted += sink->batch->used;
	if (sink->error == 0)
		sink->error = relay_submit(&sink->relay, wait);
	sink->batch = &sink->batches[sink->relay.submitted % RELAY_DEPTH];
	sink->batch->used = sink->batch->n_chunks = 0;
}

/* Returns how many of `size` bytes the batch has room for, which is at least one. */
static size_t make_room(struct sink *sink, uint64_t size)
{
	if (sink->batch->used == BATCH_SIZE)
		submit(sink, false);
	return MIN(size, BATCH_SIZE - sink->batch->used);
}

void sink_write(struct sink *sink, const void *bytes, size_t size)
{
	for (size_t done = 0, n; done < size; done += n) {
		n = make_room(sink, size - done);
		memcpy(sink->batch->bytes + sink->batch->used, (const uint8_t *)bytes + done, n);
		sink->batch->used += n;
	}
}

void sink_copy(struct sink *sink, const struct part *from, struct section section)
{
	for (uint64_t done = 0, n; done < section.size && !sink->error; done += n) {
		n = make_room(sink, section.size - done);
		fail(sink, perfdata_read(sink->perfdata, from, section.offset + done,
		                         sink->batch->bytes + sink->batch->used, n));
		sink->batch->used += n;
	}
}

/* Returns a chunk at the end of the batch that can grow by `size` and stay within `limit`. */
static struct chunk *chunk_with_room(struct sink *sink, uint32_t type, size_t size, size_t limit)
{
	struct batch *batch = sink->batch;
	struct chunk *last = batch->n_chunks > 0 ? &batch->chunks[batch->n_chunks - 1] : NULL;

	if (last && last->type == type && last->end == batch->used &&
	    last->end - last->begin + size <= limit && size <= BATCH_SIZE - batch->used)
		return last;
	if (batch->n_chunks == BATCH_CHUNKS || BATCH_SIZE - batch->used < limit) {
		submit(sink, false);
		batch = sink->batch;
	}
	batch->chunks[batch->n_chunks] =
		(struct chunk){.begin = batch->used, .end = batch->used, .type = type};
	return &batch->chunks[batch->n_chunks++];
}

void sink_pack(struct sink *sink, uint32_t chunk_type, const uint8_t *records, size_t size)
{
	size_t limit = MIN(sink->perfdata->chunk_limit ?: CHUNK_SIZE, CHUNK_SIZE);

	sink->packing |= size > 0;
	for (size_t done = 0, n; done < size; done += n) {
		n = MIN(size - done, limit);
		chunk_with_room(sink, chunk_type, n, limit)->end += n;
		sink_write(sink, records + done, n);
	}
}

void sink_patch(struct sink *sink, uint64_t offset, const void *bytes, size_t size)
{
	ssize_t n;

	if (sink_flush(sink) < 0)
		return;
	n = pwrite(sink->fd, bytes, size, (off_t)offset);
	if (n != (ssize_t)size)
		fail(sink, n < 0 ? -errno : -ENOSPC);
}

uint64_t sink_offset(struct sink *sink)
{
	if (sink->packing)
		sink_flush(sink);
	return sink->error ? 0 : sink->submitted + (uint64_t)sink->growth + sink->batch->used;
}

int sink_error(const struct sink *sink)
{
	return sink->error;
}

int sink_flush(struct sink *sink)
{
	submit(sink, true);
	sink->packing = false;
	return sink->error;
}
