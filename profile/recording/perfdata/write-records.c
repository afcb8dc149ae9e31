/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/perfdata/write-records.h"

#include "lib/array.h"
#include "profile/recording/perfdata/feature.h"
#include "profile/recording/perfdata/reader.h"
#include "profile/recording/perfdata/table.h"

#define CHECK_INTERVAL (1 << 20)

int writer_init(struct writer *writer, struct perfdata *perfdata, const struct rewrite *rewrite, int fd)
{
	*writer = (struct writer){
		.perfdata = perfdata,
		.rewrite = rewrite,
		.sink = sink_new(perfdata, fd),

		/* perf cannot unpack without this feature, which it writes after the last record. */
		.flatten = !perfdata->is_pipe && perfdata->chunk_limit == 0,
	};
	return writer->sink ? 0 : -ENOMEM;
}

void writer_done(struct writer *writer)
{
	sink_free(writer->sink);
	free(writer->shifts);
}

/* Not padded: perf tells the versions of some features apart by their size. */
void write_feature_record(struct writer *writer, uint64_t id, const uint8_t *bytes, size_t size)
{
	uint8_t header[FEATURE_RECORD_SIZE];

	store_record_header(writer->perfdata->order, header, RECORD_FEATURE, 0, sizeof(header) + size);
	store64(writer->perfdata->order, header + RECORD_HEADER_SIZE, id);
	sink_write(writer->sink, header, sizeof(header));
	sink_write(writer->sink, bytes, size);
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

int write_cmdline_record(struct writer *writer)
{
	_cleanup_free_ uint8_t *bytes = NULL;
	size_t size;
	int r;

	r = feature_make_cmdline(writer->perfdata, writer->rewrite->stats, &bytes, &size);
	if (r < 0)
		return r;
	if (FEATURE_RECORD_SIZE + size > RECORD_MAX)
		return -E2BIG;
	write_feature_record(writer, FEATURE_CMDLINE, bytes, size);
	return 0;
}

static bool is_cmdline(const struct writer *writer, const struct record *record)
{
	return writer->perfdata->is_pipe && !record->packed_in && record->size > FEATURE_RECORD_SIZE &&
	       load64(writer->perfdata->order, record->bytes + RECORD_HEADER_SIZE) == FEATURE_CMDLINE;
}

static int note_shift(struct writer *writer, uint64_t offset)
{
	uint64_t by = sink_offset(writer->sink) - offset;

	if (by == (writer->n_shifts ? writer->shifts[writer->n_shifts - 1].by : 0))
		return 0;
	if (!ARRAY_RESERVE(writer->shifts, writer->shifts_room, writer->n_shifts + 1))
		return -ENOMEM;
	writer->shifts[writer->n_shifts++] = (struct shift){offset, by};
	return 0;
}

static void emit(struct writer *writer, uint32_t packed_in, const uint8_t *bytes, size_t size)
{
	if (packed_in && !writer->flatten)
		sink_pack(writer->sink, packed_in, bytes, size);
	else
		sink_write(writer->sink, bytes, size);
}

static void write_mmap(struct writer *writer, const struct part *part, const struct record *record)
{
	const struct build_id *id = NULL;
	uint8_t repaired[RECORD_MAX];
	struct mmap mmap;

	if (mmap_parse(writer->perfdata, part, record, &mmap) == 0 && mmap_kind_has_id(mmap.kind) &&
	    mmap.id.size == 0)
		id = writer->rewrite->choose(&mmap, writer->rewrite->userdata);
	if (id)
		emit(writer, record->packed_in, repaired,
		     mmap_with_id(writer->perfdata->order, record, &mmap, id, repaired));
	else
		emit(writer, record->packed_in, record->bytes, record->size);
}

static int write_record(struct writer *writer, const struct part *part, const struct record *record)
{
	int r = 0;

	if (writer->table_due && record->type != RECORD_ATTR && record->type != RECORD_FEATURE) {
		table_write(writer->perfdata, writer->sink, true);
		writer->table_due = false;
	}
	if (record->type == RECORD_BUILD_ID && writer->rewrite->table && part == writer->perfdata->parts &&
	    table_record_is_stale(writer->perfdata, record))
		return 0;
	if (record_is_mmap(record) && writer->rewrite->choose) {
		write_mmap(writer, part, record);
		return 0;
	}
	if (record->type == RECORD_FEATURE && writer->rewrite->stats && is_cmdline(writer, record))
		return write_cmdline_record(writer);
	if (record->type == RECORD_FINISHED_ROUND && writer->merge)
		return 0;
	if (record->type == RECORD_AUXTRACE)
		r = note_shift(writer, record->offset);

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
		reader_new(writer->perfdata, part, rewrite->choose || writer->flatten);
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
		reader_take_samples(reader, &run);
		emit(writer, run.packed_in, run.bytes, run.size);
		if (record.offset < checked + CHECK_INTERVAL)
			continue;
		if (sink_error(writer->sink) < 0)
			return sink_error(writer->sink);
		if (rewrite->advance)
			rewrite->advance(record.offset - checked, rewrite->userdata);
		checked = record.offset;
	}
	if (r < 0)
		return r;

	reader_get_fragment(reader, &record);
	if (record.size > 0 && !writer->flatten)
		sink_pack(writer->sink, record.packed_in, record.bytes, record.size);
	return 0;
}

void write_remainder(struct writer *writer, const struct part *part)
{
	sink_copy(writer->sink, part, (struct section){part->end, part->size - part->end});
}
