/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/perfdata/feature.h"

#include <stddef.h>

#include "profile/recording/perfdata/table.h"

#define STRING_ALIGN 64
#define UPDATE_NAME 2
#define MIN_CHUNK_LIMIT 4096 /* no ring is smaller than a page */

bool feature_is_needed(uint64_t id)
{
	return id == FEATURE_BUILD_ID || id == FEATURE_HOSTNAME || id == FEATURE_OSRELEASE ||
	       id == FEATURE_ARCH || id == FEATURE_CMDLINE || id == FEATURE_COMPRESSED ||
	       id == FEATURE_CLOCK_DATA || id == FEATURE_EVENT_DESC;
}

/* A string is a length and that many bytes. Returns the size of both, or 0 if they do not fit. */
static size_t string_size(enum byte_order order, const uint8_t *bytes, size_t left)
{
	return left < 4 || load32(order, bytes) > left - 4 ? 0 : 4 + (size_t)load32(order, bytes);
}

static int absorb_string(enum byte_order order, const uint8_t *bytes, size_t size, char **ret)
{
	size = string_size(order, bytes, size);
	if (size == 0)
		return -EBADMSG;
	free(*ret);
	*ret = strndup((const char *)bytes + 4, size - 4);
	return *ret ? 0 : -ENOMEM;
}

static int absorb_cmdline(struct perfdata *perfdata, const uint8_t *bytes, size_t size)
{
	_cleanup_free_ char *text = NULL;
	size_t last = 0, end = 4;
	uint32_t count;
	int r;

	if (size < 4)
		return -EBADMSG;
	count = load32(perfdata->order, bytes);
	for (uint32_t i = 0; i < count; i++) {
		last = end;
		end += string_size(perfdata->order, bytes + last, size - last);
		if (end == last)
			return -EBADMSG;
	}

	stats_done(&perfdata->stats);
	perfdata->stats = (struct stats){};
	perfdata->has_stats = perfdata->foreign_stats = false;
	if (count > 0) {
		r = absorb_string(perfdata->order, bytes + last, size - last, &text);
		if (r < 0)
			return r;
	}
	if (text && stats_recognize(text)) {
		r = stats_parse(text, &perfdata->stats);
		if (r == -ENOMEM)
			return r;
		perfdata->has_stats = r >= 0;
		perfdata->foreign_stats = r < 0;
	}

	perfdata->cmdline_strings = count - perfdata->has_stats;
	perfdata->cmdline_size = perfdata->has_stats ? last : end;
	free(perfdata->cmdline);
	perfdata->cmdline = malloc(perfdata->cmdline_size);
	if (!perfdata->cmdline)
		return -ENOMEM;
	memcpy(perfdata->cmdline, bytes, perfdata->cmdline_size);
	return 0;
}

int feature_make_cmdline(const struct perfdata *perfdata, const char *stats, uint8_t **ret, size_t *ret_size)
{
	size_t before = MAX(perfdata->cmdline_size, 4), length = roundup(strlen(stats) + 1, STRING_ALIGN);
	uint8_t *bytes = calloc(ALIGN8(before + 4 + length), 1);

	if (!bytes)
		return -ENOMEM;
	if (perfdata->cmdline)
		memcpy(bytes, perfdata->cmdline, perfdata->cmdline_size);
	store32(perfdata->order, bytes, perfdata->cmdline_strings + 1);
	store32(perfdata->order, bytes + before, (uint32_t)length);
	memcpy(bytes + before + 4, stats, strlen(stats) + 1);
	*ret = bytes;
	*ret_size = ALIGN8(before + 4 + length);
	return 0;
}

/* A count and the size of an attribute. Then for each event its attribute, a count, its name and its IDs. */
static int absorb_event_names(struct perfdata *perfdata, const uint8_t *bytes, size_t size)
{
	uint64_t at = 8;
	int r = 0;

	for (size_t i = 0; r >= 0 && size >= 8 && i < load32(perfdata->order, bytes); i++) {
		uint64_t name = at + load32(perfdata->order, bytes + 4) + 4;
		size_t name_size = name < size ? string_size(perfdata->order, bytes + name, size - name) : 0;

		if (name_size == 0)
			break;
		r = events_set_name(&perfdata->events, i, bytes + name + 4, name_size - 4);
		at = name + name_size + 8 * (uint64_t)load32(perfdata->order, bytes + name - 4);
	}
	return r;
}

/* What is updated, the event's ID, and the news. */
static int absorb_event_update(struct perfdata *perfdata, const struct record *record)
{
	const size_t name = RECORD_HEADER_SIZE + 16;
	ssize_t index;

	if (record->size <= name ||
	    load64(perfdata->order, record->bytes + RECORD_HEADER_SIZE) != UPDATE_NAME)
		return 0;
	index = events_find(&perfdata->events, load64(perfdata->order, record->bytes + name - 8));
	return index < 0 ? 0
	                 : events_set_name(&perfdata->events, (size_t)index, record->bytes + name,
	                                   record->size - name);
}

static int absorb(struct perfdata *perfdata, uint64_t id, const uint8_t *bytes, size_t size)
{
	switch (id) {
	case FEATURE_BUILD_ID:
		return table_absorb(perfdata, bytes, size);
	case FEATURE_HOSTNAME:
		return absorb_string(perfdata->order, bytes, size, &perfdata->hostname);
	case FEATURE_OSRELEASE:
		return absorb_string(perfdata->order, bytes, size, &perfdata->release);
	case FEATURE_ARCH:
		return absorb_string(perfdata->order, bytes, size, &perfdata->arch);
	case FEATURE_CMDLINE:
		return absorb_cmdline(perfdata, bytes, size);
	case FEATURE_EVENT_DESC:
		return absorb_event_names(perfdata, bytes, size);
	case FEATURE_COMPRESSED: /* version, type, level, ratio, size of perf's ring */
		if (size < 20)
			return -EBADMSG;
		perfdata->compression_level = load32(perfdata->order, bytes + 8);
		perfdata->chunk_limit = MAX(load32(perfdata->order, bytes + 16), MIN_CHUNK_LIMIT);
		return 0;
	case FEATURE_CLOCK_DATA: /* version, clock, wall-clock time, that clock's time */
		if (size < 24 || load32(perfdata->order, bytes) != 1)
			return 0;
		perfdata->clock_start_ns = (int64_t)MIN(load64(perfdata->order, bytes + 8), INT64_MAX);
		perfdata->clock_reference_ns = load64(perfdata->order, bytes + 16);
		return 0;
	default:
		return 0;
	}
}

void feature_give_up(struct perfdata *perfdata, uint64_t id, uint64_t offset)
{
	perfdata->table_opaque |= id == FEATURE_BUILD_ID;
	perfdata->cmdline_opaque |= id == FEATURE_CMDLINE;
	perfdata_warn(perfdata, perfdata->parts, offset, "feature %u cannot be read, and stays as it is",
	              (unsigned)id);
}

int feature_absorb(struct perfdata *perfdata, uint64_t id, uint64_t offset, const uint8_t *bytes, size_t size)
{
	int r = size == 0 ? 0 : absorb(perfdata, id, bytes, size);

	if (r != -EBADMSG)
		return r;
	feature_give_up(perfdata, id, offset);
	return 0;
}

static int absorb_attr(struct perfdata *perfdata, const struct record *record)
{
	const uint8_t *attr = record->bytes + RECORD_HEADER_SIZE;
	size_t left = record->size - RECORD_HEADER_SIZE, size = PERF_ATTR_SIZE_VER0;

	if (left >= size)
		size = load32(perfdata->order, attr + offsetof(struct perf_event_attr, size)) ?: size;
	if (size < PERF_ATTR_SIZE_VER0 || size > left)
		return perfdata_fail(perfdata, perfdata->parts, record->offset,
		                     "corrupt: an event attribute of %zu bytes in a record of %u", size,
		                     record->size);
	return perfdata_add_event(perfdata, record->offset, attr, size, attr + size, (left - size) / 8);
}

int feature_absorb_record(struct perfdata *perfdata, const struct record *record)
{
	if (record->offset < perfdata->absorbed_until)
		return 0;
	perfdata->absorbed_until = record->offset + 1;

	if (record->type == RECORD_BUILD_ID)
		return table_absorb_record(perfdata, record);
	if (!perfdata->is_pipe)
		return 0;
	if (record->type == RECORD_ATTR)
		return absorb_attr(perfdata, record);
	if (record->type == RECORD_EVENT_UPDATE)
		return absorb_event_update(perfdata, record);
	if (record->type == RECORD_FEATURE && record->size >= FEATURE_RECORD_SIZE)
		return feature_absorb(perfdata, load64(perfdata->order, record->bytes + RECORD_HEADER_SIZE),
		                      record->offset, record->bytes + FEATURE_RECORD_SIZE,
		                      record->size - FEATURE_RECORD_SIZE);
	return 0;
}
