/* SPDX-License-Identifier: GPL-2.0-only */
/* The file format. What comes before the data stays in place, and what follows it is laid out anew. */
#include <stddef.h>

#include "lib/array.h"
#include "profile/recording/perfdata/feature.h"
#include "profile/recording/perfdata/table.h"
#include "profile/recording/perfdata/walk-series.h"
#include "profile/recording/perfdata/write-records.h"

#define DIR_FORMAT_VERSION 1

/* A shift holds for the record at its own offset too. */
static int compare_shift(const void *shift, const void *offset)
{
	return ((const struct shift *)shift)->offset <= *(const uint64_t *)offset ? -1 : 1;
}

static uint64_t shifted(const struct writer *writer, uint64_t offset)
{
	size_t low = ARRAY_COUNT_BELOW(writer->shifts, writer->n_shifts, &offset, compare_shift);

	return offset + (low ? writer->shifts[low - 1].by : 0);
}

/* A count, then the offset and size of each AUXTRACE record. */
static int write_auxtrace_index(struct writer *writer)
{
	struct perfdata *perfdata = writer->perfdata;
	struct section section = perfdata->features[FEATURE_AUXTRACE];
	_cleanup_free_ uint8_t *index = NULL;
	int r;

	r = perfdata_load(perfdata, section, "the AUXTRACE index", &index);
	if (r < 0)
		return r;
	for (size_t at = 8; at + SECTION_SIZE <= section.size; at += SECTION_SIZE)
		store64(perfdata->order, index + at, shifted(writer, load64(perfdata->order, index + at)));
	sink_write(writer->sink, index, section.size);
	return 0;
}

static int write_feature(struct writer *writer, unsigned id)
{
	struct perfdata *perfdata = writer->perfdata;

	if (id == FEATURE_AUXTRACE && writer->n_shifts > 0)
		return write_auxtrace_index(writer);

	if (id == FEATURE_CMDLINE && writer->rewrite->stats) {
		_cleanup_free_ uint8_t *bytes = NULL;
		size_t size;
		int r = feature_make_cmdline(perfdata, writer->rewrite->stats, &bytes, &size);

		if (r < 0)
			return r;
		sink_write(writer->sink, bytes, size);
	} else if (id == FEATURE_BUILD_ID && writer->rewrite->table) {
		table_write(perfdata, writer->sink, false);
	} else if (id == FEATURE_SAMPLE_TIME && perfdata->features[id].size == SAMPLE_TIME_SIZE) {
		uint8_t stored[SAMPLE_TIME_SIZE];
		int r = perfdata_read(perfdata, perfdata->parts, perfdata->features[id].offset, stored,
		                      sizeof(stored));

		if (r < 0)
			return r;
		write_sample_times(writer, stored);
	} else if (id == FEATURE_DIR_FORMAT && perfdata->unfinished) {
		uint8_t version[8];

		store64(perfdata->order, version, DIR_FORMAT_VERSION);
		sink_write(writer->sink, version, sizeof(version));
	} else {
		sink_copy(writer->sink, perfdata->parts, perfdata->features[id]);
	}
	return 0;
}

static int write_features(struct writer *writer, uint8_t *header)
{
	struct perfdata *perfdata = writer->perfdata;
	uint8_t table[FEATURE_COUNT * SECTION_SIZE] = {}, *slot = table;
	uint64_t table_offset = sink_offset(writer->sink);
	bool present[FEATURE_COUNT];
	size_t table_size = 0;

	memcpy(present, perfdata->has_feature, sizeof(present));
	present[FEATURE_CMDLINE] |= writer->rewrite->stats != NULL;
	present[FEATURE_DIR_FORMAT] |= perfdata->unfinished && perfdata->n_parts > 1 && !perfdata->is_series;
	if (writer->rewrite->table)
		present[FEATURE_BUILD_ID] = table_has_rows(perfdata);

	memset(header + HEADER_FEATURES, 0, HEADER_END - HEADER_FEATURES);
	for (unsigned id = 0; id < FEATURE_COUNT; id++) {
		header[feature_byte(perfdata, id)] |= present[id] << id % 8;
		table_size += present[id] ? SECTION_SIZE : 0;
	}
	sink_write(writer->sink, table, table_size);

	for (unsigned id = 0; id < FEATURE_COUNT; id++) {
		uint64_t offset = sink_offset(writer->sink);
		int r;

		if (!present[id])
			continue;
		r = write_feature(writer, id);
		if (r < 0)
			return r;
		store_section(perfdata->order, slot,
		              (struct section){offset, sink_offset(writer->sink) - offset});
		slot += SECTION_SIZE;
	}
	sink_patch(writer->sink, table_offset, table, table_size);
	return 0;
}

/* Appends the section that `place` names, unless it lies before the data, and corrects `place`. */
static void move_section(struct writer *writer, uint8_t *place)
{
	struct section section = load_section(writer->perfdata->order, place);
	const struct part *part = writer->perfdata->parts;

	/* perf ignores the event types, so nobody has checked where they lie. */
	if (!perfdata_holds(writer->perfdata, section) || section.offset + section.size <= part->begin)
		return;
	store64(writer->perfdata->order, place, sink_offset(writer->sink));
	sink_copy(writer->sink, part, section);
}

/* Each entry is an attribute, and then the section of its IDs. Returns the size of all. */
static size_t shrink_attrs(struct writer *writer, uint8_t *attrs, uint8_t *header)
{
	const struct perfdata *perfdata = writer->perfdata;
	size_t old_size = perfdata->attr_size - SECTION_SIZE, size = written_attr_size(writer, old_size);
	uint8_t *to = attrs;

	if (size == old_size)
		return perfdata->attrs.size;
	for (size_t at = 0; at + perfdata->attr_size <= perfdata->attrs.size; at += perfdata->attr_size) {
		memmove(to, attrs + at, size);
		memmove(to + size, attrs + at + old_size, SECTION_SIZE);
		store32(perfdata->order, to + offsetof(struct perf_event_attr, size), (uint32_t)size);
		to += size + SECTION_SIZE;
	}
	store64(perfdata->order, header + HEADER_ATTR_SIZE, size + SECTION_SIZE);
	store64(perfdata->order, header + HEADER_ATTRS + 8, (uint64_t)(to - attrs));
	return (size_t)(to - attrs);
}

static int write_attrs(struct writer *writer, uint8_t *header)
{
	struct perfdata *perfdata = writer->perfdata;
	_cleanup_free_ uint8_t *attrs = NULL;
	size_t size;
	int r;

	r = perfdata_load(perfdata, perfdata->attrs, "the attribute section", &attrs);
	if (r < 0)
		return r;
	for (size_t end = perfdata->attr_size; end <= perfdata->attrs.size; end += perfdata->attr_size)
		move_section(writer, attrs + end - SECTION_SIZE);
	size = shrink_attrs(writer, attrs, header);

	if (perfdata->attrs.offset < perfdata->parts->begin) {
		sink_patch(writer->sink, perfdata->attrs.offset, attrs, size);
	} else {
		store64(perfdata->order, header + HEADER_ATTRS, sink_offset(writer->sink));
		sink_write(writer->sink, attrs, size);
	}
	return 0;
}

static int write_tail(struct writer *writer)
{
	struct perfdata *perfdata = writer->perfdata;
	uint64_t begin = perfdata->parts->begin;
	uint8_t header[HEADER_END];
	int r;

	memcpy(header, perfdata->header, sizeof(header));
	store_section(perfdata->order, header + HEADER_DATA,
	              (struct section){begin, sink_offset(writer->sink) - begin});
	r = write_features(writer, header);
	if (r >= 0)
		r = write_attrs(writer, header);
	if (r < 0)
		return r;
	move_section(writer, header + HEADER_EVENT_TYPES);
	if (perfdata->unfinished && !perfdata->is_series)
		write_remainder(writer, perfdata->parts);
	sink_patch(writer->sink, 0, header, perfdata->header_size);
	return 0;
}

/*
 * A file begins with records that have no time, and perf applies those at once. Two rounds make it deal with
 * all of the file before first.
 */
static int write_file_of_series(struct perfdata *perfdata, struct part *part, void *userdata)
{
	struct writer *writer = userdata;
	uint8_t round[RECORD_HEADER_SIZE];

	store_record_header(perfdata->order, round, RECORD_FINISHED_ROUND, 0, sizeof(round));
	for (int i = 0; i < 2 && part != perfdata->parts; i++)
		sink_write(writer->sink, round, sizeof(round));
	return write_records(writer, part);
}

int perfdata_write_part(struct perfdata *perfdata, struct part *part, const struct rewrite *rewrite, int fd)
{
	_cleanup_writer_ struct writer writer = {};
	int r;

	r = writer_init(&writer, perfdata, rewrite, fd);
	if (r < 0)
		return r;
	/* The index of a hardware trace is that of the first file alone. */
	if (perfdata->is_series && perfdata->has_feature[FEATURE_AUXTRACE])
		return -EOPNOTSUPP;
	if (!rewrite_changes_anything(rewrite) && !perfdata->is_series) {
		sink_copy(writer.sink, part, (struct section){0, part->size});
		return sink_flush(writer.sink);
	}

	writer.table_due = perfdata->is_pipe && rewrite->table;
	sink_copy(writer.sink, part, (struct section){0, part->begin});
	r = perfdata->is_series ? perfdata_walk_series(perfdata, write_file_of_series, &writer)
	                        : write_records(&writer, part);
	if (r >= 0 && perfdata->is_pipe)
		write_remainder(&writer, part);
	else if (r >= 0 && part == perfdata->parts)
		r = write_tail(&writer);
	return r < 0 ? r : sink_flush(writer.sink);
}
