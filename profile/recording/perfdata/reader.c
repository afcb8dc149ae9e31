/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/perfdata/reader.h"

#include <inttypes.h>
#include <sys/uio.h>

#include "profile/recording/perfdata/feature.h"
#include "profile/recording/perfdata/read-ahead.h"
#include "profile/recording/perfdata/unpacker.h"

#define WORTH_A_THREAD ((uint64_t)2 << 20)

/* This holds the fixed fields of any sample. A system call costs as much as copying the second size. */
#define SKIM_SIZE 256
#define WORTH_SKIMMING 2048

struct reader {
	struct perfdata *perfdata;
	struct part *part;
	bool unpack;
	bool early;
	bool skims;

	struct record_buffer file;
	uint64_t offset;          /* of file.head */
	struct read_ahead *ahead; /* while there is one, `file` may be its block */

	struct unpacker *unpacker, own_unpacker;
	bool in_chunk; /* which lies in `file`, so that is left alone */
	uint32_t chunk_type;
	uint64_t chunk_offset;
};

struct reader *reader_new(struct perfdata *perfdata, struct part *part, bool unpack)
{
	struct reader *reader = malloc(sizeof(*reader) + RECORD_BUFFER_SIZE);

	if (reader)
		*reader = (struct reader){
			.perfdata = perfdata,
			.part = part,
			.unpack = unpack,
			.early = part == perfdata->parts || perfdata->is_series,
			.file.bytes = (uint8_t *)(reader + 1),
			.offset = part->begin,
			.unpacker = perfdata->unpacker ?: &reader->own_unpacker,
		};
	return reader;
}

void reader_read_ahead(struct reader *reader)
{
	if (reader->part->end - reader->offset >= WORTH_A_THREAD)
		reader->ahead = read_ahead_new(reader->part->fd, reader->offset);
}

void reader_skim(struct reader *reader)
{
	reader->skims = true;
}

void reader_free(struct reader *reader)
{
	if (!reader)
		return;
	read_ahead_free(reader->ahead);
	unpacker_done(&reader->own_unpacker);
	free(reader);
}

static size_t buffered(const struct record_buffer *buffer)
{
	return buffer->tail - buffer->head;
}

/* Returns false at the last block, after a skipped payload, or on an error. Plain reads then take over. */
static bool take_block(struct reader *reader, uint64_t from)
{
	struct record_buffer *file = &reader->file;
	uint8_t *block = NULL;

	if (reader->part->end - from >= READ_AHEAD_BLOCK)
		block = read_ahead_next(reader->ahead, from, file->bytes, file->tail);
	if (block)
		*file = (struct record_buffer){
			.bytes = block, .head = 0, .tail = file->tail + READ_AHEAD_BLOCK};
	else
		read_ahead_free(TAKE_PTR(reader->ahead));
	return block;
}

static int refill(struct reader *reader)
{
	struct record_buffer *file = &reader->file;
	uint64_t from = reader->offset + buffered(file);
	size_t size;
	int r;

	record_buffer_move(file, (uint8_t *)(reader + 1));
	if (reader->ahead && take_block(reader, from))
		return 0;
	size = MIN(RECORD_BUFFER_SIZE - file->tail, reader->part->end - from);
	r = perfdata_read(reader->perfdata, reader->part, from, file->bytes + file->tail, size);
	file->tail += size;
	return r;
}

/* Fills in what the header says. Returns whether the buffer holds a whole, well-formed record. */
static inline bool peek(enum byte_order order, const struct record_buffer *buffer, struct record *record)
{
	const uint8_t *bytes = buffer->bytes + buffer->head;

	if (buffered(buffer) < RECORD_HEADER_SIZE) {
		record->size = RECORD_HEADER_SIZE;
		return false;
	}
	record->type = load32(order, bytes);
	record->misc = load16(order, bytes + 4);
	record->size = load16(order, bytes + 6);
	record->bytes = bytes;
	record->payload = 0;
	return record->size >= RECORD_HEADER_SIZE && record->size <= buffered(buffer);
}

/* Turns the error just set into a warning, and makes `offset` the end of the records. */
static int stop_early(struct reader *reader, uint64_t offset)
{
	struct perfdata *perfdata = reader->perfdata;

	perfdata_warn(perfdata, NULL, 0, "read as far as %s", perfdata->error);
	perfdata->error[0] = '\0';
	reader->part->end = reader->offset = offset;
	reader->file.head = reader->file.tail;
	reader->in_chunk = false;
	reader->unpacker->unpacked.head = reader->unpacker->unpacked.tail;
	return 0;
}

/* A pipe has no stated length, so there a cut is where the recording ends. */
static int cut_short(struct reader *reader, uint64_t offset, const char *what)
{
	struct perfdata *perfdata = reader->perfdata;
	bool harmless = perfdata->is_pipe || perfdata->unfinished;
	int r = perfdata_fail(perfdata, reader->part, offset, "%s%s runs past the end of the data",
	                      harmless ? "" : "truncated or corrupt: ", what);

	return harmless ? stop_early(reader, offset) : r;
}

static int bad_size(struct reader *reader, uint64_t offset, const struct record *record)
{
	int r = perfdata_fail(reader->perfdata, reader->part, offset,
	                      "corrupt: a record of type %" PRIu32 " cannot take %u bytes", record->type,
	                      record->size);

	return reader->perfdata->unfinished ? stop_early(reader, offset) : r;
}

/* `perf record -o - >file 2>&1` leaves perf's last words in the file. */
static bool text_follows(const struct reader *reader)
{
	const struct record_buffer *file = &reader->file;

	for (size_t i = file->head; i < file->tail; i++)
		if (file->bytes[i] < ' ' && !(file->bytes[i] && strchr("\t\n\r\033", file->bytes[i])))
			return false;
	return reader->perfdata->is_pipe && buffered(file) >= RECORD_HEADER_SIZE;
}

static int open_chunk(struct reader *reader, const struct record *record)
{
	size_t skip = record->type == RECORD_COMPRESSED2 ? RECORD_HEADER_SIZE + 8 : RECORD_HEADER_SIZE;
	uint64_t size = record->size - skip;
	int r;

	if (record->size < skip)
		return bad_size(reader, record->offset, record);
	if (record->type == RECORD_COMPRESSED2)
		size = load64(reader->perfdata->order, record->bytes + RECORD_HEADER_SIZE);
	if (size > record->size - skip)
		return bad_size(reader, record->offset, record);

	r = unpacker_feed(reader->unpacker, record->bytes + skip, size, reader->chunk_type == 0);
	if (r == -ENODATA)
		return perfdata_fail(
			reader->perfdata, reader->part, record->offset,
			"corrupt: cannot decompress: the stream has no start. After 'perf record -z --switch-output', give all its files to 'buildidctl export'");
	if (r < 0)
		return r;
	reader->in_chunk = true;
	reader->chunk_type = record->type;
	reader->chunk_offset = record->offset;
	return 0;
}

/* Returns 0 when the chunk is used up. */
static int next_unpacked(struct reader *reader, struct record *record)
{
	while (!peek(reader->perfdata->order, &reader->unpacker->unpacked, record)) {
		int r;

		if (record->size < RECORD_HEADER_SIZE)
			return bad_size(reader, reader->chunk_offset, record);
		r = unpacker_run(reader->unpacker, reader->perfdata, reader->part, reader->chunk_offset);
		if (r <= 0) {
			reader->in_chunk = false;
			return r;
		}
	}
	switch (record->type) {
	case RECORD_TRACING_DATA:
	case RECORD_AUXTRACE:
	case RECORD_COMPRESSED:
	case RECORD_COMPRESSED2:
		return perfdata_fail(reader->perfdata, reader->part, reader->chunk_offset,
		                     "corrupt: a record of type %" PRIu32 " inside a compressed chunk",
		                     record->type);
	default:
		reader->unpacker->unpacked.head += record->size;
		record->offset = reader->chunk_offset;
		record->packed_in = reader->chunk_type;
		return 1;
	}
}

static int skip_payload(struct reader *reader, struct record *record)
{
	const uint8_t *size = record->bytes + RECORD_HEADER_SIZE;
	bool wide = record->type == RECORD_AUXTRACE;

	if (record->size < RECORD_HEADER_SIZE + (wide ? 8 : 4))
		return bad_size(reader, record->offset, record);
	record->payload =
		wide ? load64(reader->perfdata->order, size) : load32(reader->perfdata->order, size);
	if (record->payload > reader->part->end - reader->offset)
		return cut_short(reader, record->offset, "a record's payload");
	reader->offset += record->payload;
	reader->file.head += MIN(record->payload, buffered(&reader->file));
	return 1;
}

/* perf does not flush the last of its compressed stream if that has not fitted one record. */
static int at_end(struct reader *reader)
{
	if (buffered(&reader->own_unpacker.unpacked) > 0)
		perfdata_warn(reader->perfdata, reader->part, reader->chunk_offset,
		              "the last compressed record is not whole, and is skipped");
	return 0;
}

/*
 * Returns whether the next record is a large sample, of which the buffer then has the start. Small reads
 * would each wait for the disk, so this ends where the page cache does.
 */
static bool skim(struct reader *reader, struct record *record)
{
	struct record_buffer *file = &reader->file;
	uint64_t left = reader->part->end - reader->offset;

	if (buffered(file) == 0 && left >= WORTH_SKIMMING) {
		record_buffer_move(file, (uint8_t *)(reader + 1));
		reader->skims = preadv2(reader->part->fd, &(struct iovec){file->bytes, SKIM_SIZE}, 1,
		                        (off_t)reader->offset, RWF_NOWAIT) == SKIM_SIZE;
		file->tail = reader->skims ? SKIM_SIZE : 0;
		peek(reader->perfdata->order, file, record);
	}
	return buffered(file) >= SKIM_SIZE && record->type == PERF_RECORD_SAMPLE &&
	       record->size >= WORTH_SKIMMING && record->size <= left;
}

static inline int next_in_file(struct reader *reader, struct record *record)
{
	enum byte_order order = reader->perfdata->order;

	if ((!peek(order, &reader->file, record) || record->type > UINT16_MAX) &&
	    !(reader->skims && skim(reader, record))) {
		int r = buffered(&reader->file) < RECORD_MAX ? refill(reader) : 0;

		if (r < 0)
			return r;
		if (buffered(&reader->file) == 0)
			return at_end(reader);
		if (text_follows(reader)) {
			perfdata_fail(reader->perfdata, reader->part, reader->offset,
			              "text follows the records");
			return stop_early(reader, reader->offset);
		}
		if (!peek(order, &reader->file, record))
			return record->size < RECORD_HEADER_SIZE
			               ? bad_size(reader, reader->offset, record)
			               : cut_short(reader, reader->offset, "a record");
	}
	record->offset = reader->offset;
	record->packed_in = 0;
	reader->file.head += MIN(record->size, buffered(&reader->file));
	reader->offset += record->size;
	return 1;
}

int reader_next(struct reader *reader, struct record *ret)
{
	for (;;) {
		int r = reader->in_chunk ? next_unpacked(reader, ret) : 0;

		if (r == 0)
			r = next_in_file(reader, ret);
		if (r <= 0)
			return r;

		ret->early = reader->early;
		switch (ret->type) {
		case PERF_RECORD_SAMPLE:
		case RECORD_FINISHED_ROUND:
		case RECORD_FINISHED_INIT:
			reader->early = false;
			return 1;
		case RECORD_TRACING_DATA:
		case RECORD_AUXTRACE:
			return skip_payload(reader, ret);
		case RECORD_ATTR:
		case RECORD_EVENT_UPDATE:
		case RECORD_FEATURE:
		case RECORD_BUILD_ID:
			if (ret->packed_in || reader->part != reader->perfdata->parts)
				return 1;
			r = feature_absorb_record(reader->perfdata, ret);
			return r < 0 ? r : 1;
		case RECORD_COMPRESSED:
		case RECORD_COMPRESSED2:
			if (!reader->unpack)
				return 1;
			r = open_chunk(reader, ret);
			if (r < 0)
				return r;
			break;
		default:
			return 1;
		}
	}
}

void reader_take_samples(struct reader *reader, struct sample_run *ret)
{
	const struct events *events = &reader->perfdata->events;
	struct record_buffer *buffer = reader->in_chunk ? &reader->unpacker->unpacked : &reader->file,
			     rest = *buffer;
	enum byte_order order = reader->perfdata->order;
	uint64_t before_first = UINT64_MAX, last = 0;
	size_t count = 0, time_at, min_size;
	struct record record;

	*ret = (struct sample_run){};
	if (reader->early || events->n_events == 0 || events->samples_differ)
		return;

	time_at = events->list->layout.sample_time;
	min_size = events->list->layout.sample_size;
	while (peek(order, &rest, &record) && record.type == PERF_RECORD_SAMPLE && record.size >= min_size) {
		uint64_t time = time_at ? load64(order, record.bytes + time_at) : 0;

		/* A time of 0 wraps around, and so does not count. */
		before_first = MIN(before_first, time - 1);
		last = MAX(last, time);
		rest.head += record.size;
		count++;
	}

	*ret = (struct sample_run){
		.bytes = buffer->bytes + buffer->head,
		.size = rest.head - buffer->head,
		.count = count,
		.first_time = before_first + 1,
		.last_time = last,
		.packed_in = reader->in_chunk ? reader->chunk_type : 0,
	};
	buffer->head = rest.head;
	if (!reader->in_chunk)
		reader->offset += ret->size;
}

void reader_get_fragment(const struct reader *reader, struct record *ret)
{
	const struct record_buffer *rest = &reader->own_unpacker.unpacked;

	*ret = (struct record){.size = (uint16_t)buffered(rest), .packed_in = reader->chunk_type};
	if (ret->size > 0)
		ret->bytes = rest->bytes + rest->head;
}
