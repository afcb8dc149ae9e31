/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/perfdata/write-records.h"

#include <assert.h>
#include <stddef.h>

#include "lib/array.h"
#include "profile/recording/perfdata/feature.h"
#include "profile/recording/perfdata/reader.h"
#include "profile/recording/perfdata/table.h"

#define CHECK_INTERVAL (1 << 20)
#define ATTR_HEAD_SIZE 8 /* its type and its size */

int writer_init(struct writer *writer, struct perfdata *perfdata, const struct rewrite *rewrite, int fd)
{
	*writer = (struct writer){
		.perfdata = perfdata,
		.rewrite = rewrite,
		.sink = sink_new(perfdata, fd),

		/* perf cannot unpack without this feature, which it writes after the last record. */
		.flatten = !perfdata->is_pipe && perfdata->chunk_limit == 0,
	};
	for (const struct record_editor *editor = rewrite->editors; editor; editor = editor->next)
		writer->edits_samples |= editor->wants_samples;
	return writer->sink ? 0 : -ENOMEM;
}

void writer_done(struct writer *writer)
{
	sink_free(writer->sink);
	free(writer->shifts);
}

bool perfdata_can_store(const struct perfdata *perfdata, const char *stats)
{
	_cleanup_free_ uint8_t *bytes = NULL;
	size_t size;

	if (perfdata->foreign_stats || perfdata->cmdline_opaque)
		return false;
	if (!perfdata->is_pipe)
		return perfdata->header_size == HEADER_END;
	return perfdata->cmdline && feature_make_cmdline(perfdata, stats, &bytes, &size) == 0 &&
	       FEATURE_RECORD_SIZE + size <= RECORD_MAX;
}

void write_sample_times(struct writer *writer, const uint8_t stored[static SAMPLE_TIME_SIZE])
{
	enum byte_order order = writer->perfdata->order;
	uint8_t times[SAMPLE_TIME_SIZE];

	store64(order, times, writer->rewrite->first_sample_time);
	store64(order, times + 8, writer->rewrite->last_sample_time);
	sink_write(writer->sink, load64(order, stored + 8) == 0 ? times : stored, sizeof(times));
}

/* Not padded: perf tells the versions of some features apart by their size. */
int write_feature_record(struct writer *writer, uint64_t id, const uint8_t *bytes, size_t size)
{
	_cleanup_free_ uint8_t *cmdline = NULL;
	uint8_t header[FEATURE_RECORD_SIZE];

	if (writer->rewrite->for_older_perf && id >= OLDER_FEATURE_COUNT) {
		/* An empty feature ends the list, and has the number of features that its writer knows. */
		if (size > 0)
			return 0;
		id = OLDER_FEATURE_COUNT;
	}
	if (id == FEATURE_CMDLINE && writer->rewrite->stats) {
		int r = feature_make_cmdline(writer->perfdata, writer->rewrite->stats, &cmdline, &size);

		if (r < 0)
			return r;
		bytes = cmdline;
	}
	if (sizeof(header) + size > RECORD_MAX)
		return -E2BIG;

	store_record_header(writer->perfdata->order, header, RECORD_FEATURE, 0, sizeof(header) + size);
	store64(writer->perfdata->order, header + RECORD_HEADER_SIZE, id);
	sink_write(writer->sink, header, sizeof(header));
	if (id == FEATURE_SAMPLE_TIME && size == SAMPLE_TIME_SIZE)
		write_sample_times(writer, bytes);
	else
		sink_write(writer->sink, bytes, size);
	return 0;
}

void write_attr_record(struct writer *writer, const uint8_t *attr, size_t attr_size, size_t ids_size)
{
	enum byte_order order = writer->perfdata->order;
	size_t size = written_attr_size(writer, attr_size);
	uint8_t head[RECORD_HEADER_SIZE + ATTR_HEAD_SIZE];

	store_record_header(order, head, RECORD_ATTR, 0, RECORD_HEADER_SIZE + size + ids_size);
	memcpy(head + RECORD_HEADER_SIZE, attr, ATTR_HEAD_SIZE);
	store32(order, head + RECORD_HEADER_SIZE + offsetof(struct perf_event_attr, size), (uint32_t)size);
	sink_write(writer->sink, head, sizeof(head));
	sink_write(writer->sink, attr + ATTR_HEAD_SIZE, size - ATTR_HEAD_SIZE);
}

static int note_shift(struct writer *writer, uint64_t offset)
{
	uint64_t by = sink_offset(writer->sink) - offset;

	if (by == (writer->n_shifts ? writer->shifts[writer->n_shifts - 1].by : 0))
		return 0;
	if (!ARRAY_RESERVE(writer->shifts, writer->shifts_room, writer->n_shifts + 1))
		return -ENOMEM;
	writer->shifts[writer->n_shifts++] = (struct shift){.offset = offset, .by = by};
	return 0;
}

static void emit(struct writer *writer, uint32_t packed_in, const uint8_t *bytes, size_t size)
{
	if (!packed_in || writer->flatten)
		sink_write(writer->sink, bytes, size);
	else
		sink_pack(writer->sink, writer->rewrite->for_older_perf ? RECORD_COMPRESSED : packed_in,
		          bytes, size);
}

static int pass_on(const struct record_output *from, const struct record *record)
{
	struct record_output to = *from;
	const struct record_editor *editor = from->editor;

	while (editor && record->type == PERF_RECORD_SAMPLE && !editor->wants_samples)
		editor = editor->next;
	if (!editor) {
		emit(from->writer, record->packed_in, record->bytes, record->size);
		return 0;
	}
	to.editor = editor->next;
	return editor->edit(record, &to, editor->userdata);
}

int record_output_put(const struct record_output *output, const uint8_t *bytes)
{
	enum byte_order order = output->writer->perfdata->order;
	struct record record = *output->source;

	record.bytes = bytes;
	record.type = load32(order, bytes);
	record.misc = load16(order, bytes + 4);
	record.size = load16(order, bytes + 6);
	assert(record.size >= RECORD_HEADER_SIZE);
	return pass_on(output, &record);
}

static int edit_record(struct writer *writer, const struct part *part, const struct record *record)
{
	const struct record_output output = {
		.part = part,
		.writer = writer,
		.editor = writer->rewrite->editors,
		.source = record,
	};

	return pass_on(&output, record);
}

/* The reader has checked the size of each attribute that it took in. */
static void copy_attr_record(struct writer *writer, const struct record *record)
{
	const uint8_t *attr = record->bytes + RECORD_HEADER_SIZE;
	size_t size = load32(writer->perfdata->order, attr + offsetof(struct perf_event_attr, size));
	size_t ids_size = record->size - RECORD_HEADER_SIZE - size;

	if (written_attr_size(writer, size) == size) {
		sink_write(writer->sink, record->bytes, record->size);
		return;
	}
	write_attr_record(writer, attr, size, ids_size);
	sink_write(writer->sink, attr + size, ids_size);
}

static int write_record(struct writer *writer, const struct part *part, const struct record *record)
{
	bool in_pipe_head = writer->perfdata->is_pipe && !record->packed_in;
	int r = 0;

	if (writer->table_due && record->type != RECORD_ATTR && record->type != RECORD_FEATURE) {
		table_write(writer->perfdata, writer->sink, true);
		writer->table_due = false;
	}
	switch (record->type) {
	case RECORD_ATTR:
		if (!in_pipe_head)
			break;
		copy_attr_record(writer, record);
		return 0;
	case RECORD_FEATURE:
		if (!in_pipe_head || record->size < FEATURE_RECORD_SIZE)
			break;
		return write_feature_record(
			writer, load64(writer->perfdata->order, record->bytes + RECORD_HEADER_SIZE),
			record->bytes + FEATURE_RECORD_SIZE, record->size - FEATURE_RECORD_SIZE);
	case RECORD_BUILD_ID:
		if (writer->rewrite->table && part == writer->perfdata->parts &&
		    table_record_is_stale(writer->perfdata, record))
			return 0;
		break;
	case RECORD_AUXTRACE:
		r = note_shift(writer, record->offset);
		break;
	case RECORD_TRACING_DATA:
		break;
	case RECORD_THREAD_MAP:
	case RECORD_CPU_MAP:
		/* Each file of a series has them, and perf complains of all but the first. */
		if (writer->perfdata->is_series && part != writer->perfdata->parts)
			return 0;
		return edit_record(writer, part, record);
	case RECORD_FINISHED_ROUND:
		return writer->merge ? 0 : edit_record(writer, part, record);
	default:
		return edit_record(writer, part, record);
	}

	emit(writer, record->packed_in, record->bytes, record->size);
	if (record->payload)
		sink_copy(writer->sink, part,
		          (struct section){record->offset + record->size, record->payload});
	return r;
}

int write_records(struct writer *writer, struct part *part)
{
	const struct rewrite *rewrite = writer->rewrite;
	_cleanup_reader_ struct reader *reader =
		reader_new(writer->perfdata, part,
	                   rewrite->editors || rewrite->for_older_perf || writer->flatten ||
	                           writer->perfdata->is_series);
	uint64_t checked = 0;
	struct record record;
	int r;

	if (!reader)
		return -ENOMEM;
	while ((r = reader_next(reader, &record)) > 0) {
		struct sample_run run;

		r = write_record(writer, part, &record);
		if (r < 0)
			return r;
		if (!writer->edits_samples) {
			reader_take_samples(reader, &run);
			emit(writer, run.packed_in, run.bytes, run.size);
		}
		if (record.offset < checked + CHECK_INTERVAL)
			continue;
		if (sink_error(writer->sink) < 0)
			return sink_error(writer->sink);
		if (rewrite->advance)
			rewrite->advance(record.offset - checked);
		checked = record.offset;
	}
	if (r < 0)
		return r;

	reader_get_fragment(reader, &record);
	if (record.size > 0 && !writer->flatten)
		emit(writer, record.packed_in, record.bytes, record.size);
	return 0;
}

void write_remainder(struct writer *writer, const struct part *part)
{
	sink_copy(writer->sink, part, (struct section){part->end, part->size - part->end});
}
