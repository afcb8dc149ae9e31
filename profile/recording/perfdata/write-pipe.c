/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns the file format into the pipe format, where attributes and features are records at the start. */
#include "profile/recording/perfdata/feature.h"
#include "profile/recording/perfdata/table.h"
#include "profile/recording/perfdata/write-records.h"

static int write_event(struct writer *writer, const uint8_t *attr)
{
	struct perfdata *perfdata = writer->perfdata;
	size_t size = perfdata->attr_size - SECTION_SIZE;
	struct section ids = load_section(perfdata->order, attr + size);

	if (RECORD_HEADER_SIZE + size + ids.size > RECORD_MAX)
		return perfdata_fail(perfdata, perfdata->parts, ids.offset,
		                     "an event has more IDs than the pipe format can hold");
	write_attr_record(writer, attr, size, ids.size);
	sink_copy(writer->sink, perfdata->parts, ids);
	return 0;
}

static int write_attr_records(struct writer *writer)
{
	struct perfdata *perfdata = writer->perfdata;
	_cleanup_free_ uint8_t *attrs = NULL;
	int r = perfdata_load(perfdata, perfdata->attrs, "the attribute section", &attrs);

	for (size_t at = 0; r >= 0 && at + perfdata->attr_size <= perfdata->attrs.size;
	     at += perfdata->attr_size)
		r = write_event(writer, attrs + at);
	return r;
}

/* These have records of their own, or describe a layout that a pipe does not have. */
static bool stays_behind(const struct writer *writer, unsigned id)
{
	return id == 0 || id == FEATURE_TRACING_DATA || id == FEATURE_BUILD_ID || id == FEATURE_AUXTRACE ||
	       id == FEATURE_DIR_FORMAT || (id == FEATURE_COMPRESSED && writer->flatten);
}

static int write_one_feature(struct writer *writer, unsigned id)
{
	struct section section = writer->perfdata->features[id];
	_cleanup_free_ uint8_t *bytes = NULL;
	int r;

	if (id == FEATURE_CMDLINE && writer->rewrite->stats)
		return write_feature_record(writer, id, NULL, 0);
	if (section.size == 0 || stays_behind(writer, id))
		return 0;
	if (FEATURE_RECORD_SIZE + section.size > RECORD_MAX)
		return -E2BIG;
	r = perfdata_load(writer->perfdata, section, "a feature section", &bytes);
	return r < 0 ? r : write_feature_record(writer, id, bytes, section.size);
}

static int write_feature_records(struct writer *writer)
{
	struct perfdata *perfdata = writer->perfdata;
	unsigned end_mark = OLDER_FEATURE_COUNT;

	for (unsigned id = 0; id < FEATURE_COUNT; id++) {
		int r = write_one_feature(writer, id);

		if (r == -E2BIG)
			perfdata_warn(perfdata, NULL, 0,
			              "feature %u is too large for the pipe format and is left out", id);
		else if (r < 0)
			return r;
		if (perfdata->has_feature[id])
			end_mark = MAX(end_mark, id + 1);
	}
	return write_feature_record(writer, end_mark, NULL, 0);
}

static int write_tracing_data(struct writer *writer)
{
	struct perfdata *perfdata = writer->perfdata;
	struct section section = perfdata->features[FEATURE_TRACING_DATA];
	uint8_t record[RECORD_HEADER_SIZE + 8] = {}, zeros[8] = {};

	if (section.size == 0)
		return 0;
	if (ALIGN8(section.size) > UINT32_MAX)
		return perfdata_fail(perfdata, perfdata->parts, section.offset,
		                     "more tracing data than the pipe format can hold");
	store_record_header(perfdata->order, record, RECORD_TRACING_DATA, 0, sizeof(record));
	store32(perfdata->order, record + RECORD_HEADER_SIZE, (uint32_t)ALIGN8(section.size));
	sink_write(writer->sink, record, sizeof(record));
	sink_copy(writer->sink, perfdata->parts, section);
	sink_write(writer->sink, zeros, ALIGN8(section.size) - section.size);
	return 0;
}

int perfdata_write_pipe(struct perfdata *perfdata, const struct rewrite *rewrite, int fd)
{
	_cleanup_writer_ struct writer writer = {};
	uint8_t header[PIPE_HEADER_SIZE];
	int r;

	if (perfdata->is_pipe)
		return perfdata_write_part(perfdata, perfdata->parts, rewrite, fd);

	r = writer_init(&writer, perfdata, rewrite, fd);
	if (r < 0)
		return r;
	writer.merge = perfdata->n_parts > 1;
	writer.flatten |= writer.merge;

	store64(perfdata->order, header, MAGIC);
	store64(perfdata->order, header + HEADER_SIZE_FIELD, sizeof(header));
	sink_write(writer.sink, header, sizeof(header));
	r = write_attr_records(&writer);
	if (r >= 0)
		r = write_feature_records(&writer);
	if (r >= 0)
		r = write_tracing_data(&writer);
	if (r >= 0)
		table_write(perfdata, writer.sink, true);
	for (size_t i = 0; r >= 0 && i < perfdata->n_parts; i++)
		r = write_records(&writer, &perfdata->parts[i]);
	return r < 0 ? r : sink_flush(writer.sink);
}
