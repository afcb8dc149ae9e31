/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/perfdata/table.h"

#include "lib/array.h"

#define MAX_ROWS (1 << 20)

/* perf reads a row's path, with its padding, into a buffer of 4096 bytes. */
#define MAX_PATH_LENGTH 4080

enum {
	ROW_MACHINE = 8,
	ROW_ID = 12,
	ROW_ID_SIZE = 32,
	ROW_PATH = 36,
};

static const uint8_t zeros[ROW_PATH];

/* Before 5.10 perf did not store the length, and filled the 16 bytes of an MD5 or UUID up with zeros. */
static size_t guess_id_size(const uint8_t *id)
{
	for (size_t size = 0; size < BUILD_ID_MAX; size += 8)
		if (memcmp(id + size, zeros, BUILD_ID_MAX - size) == 0)
			return size;
	return BUILD_ID_MAX;
}

static int append(struct perfdata *perfdata, struct table_entry entry, const char *path, size_t length)
{
	if (!ARRAY_RESERVE(perfdata->table, perfdata->table_room, perfdata->n_table + 1))
		return -ENOMEM;
	entry.path = strndup(path, length);
	if (!entry.path)
		return -ENOMEM;
	perfdata->table[perfdata->n_table++] = entry;
	return 0;
}

/* Returns the size of the row. */
static int absorb_row(struct perfdata *perfdata, const uint8_t *bytes, size_t left, uint64_t record_offset)
{
	size_t size = left < RECORD_HEADER_SIZE ? 0 : load16(perfdata->order, bytes + 6);
	struct table_entry entry = {.record_offset = record_offset};
	uint16_t misc;
	int r;

	if (size <= ROW_PATH || size > left || perfdata->n_table >= MAX_ROWS)
		return -EBADMSG;

	/* Before 2.6.35 a row had no machine, so the first name, the kernel's, lacks its start. */
	if (strncmp((const char *)bytes + ROW_PATH, "nel.kallsyms]", size - ROW_PATH) == 0)
		return -EBADMSG;

	misc = load16(perfdata->order, bytes + 4);
	entry.cpumode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	entry.machine = load32(perfdata->order, bytes + ROW_MACHINE);
	entry.size_guessed = !(misc & MISC_BUILD_ID_SIZE);
	entry.id = build_id_make(bytes + ROW_ID,
	                         entry.size_guessed ? guess_id_size(bytes + ROW_ID) : bytes[ROW_ID_SIZE]);
	r = append(perfdata, entry, (const char *)bytes + ROW_PATH, size - ROW_PATH);
	return r < 0 ? r : (int)size;
}

int table_absorb(struct perfdata *perfdata, const uint8_t *bytes, size_t size)
{
	for (size_t at = 0; at < size;) {
		int r = absorb_row(perfdata, bytes + at, size - at, 0);
		size_t padding;

		if (r < 0)
			return r;
		at += (size_t)r;

		/* perf 6.12 as first released pads each row by this much more than it says. */
		padding = MIN(size - at, ROW_PATH);
		if (padding > 0 && memcmp(bytes + at, zeros, padding) == 0) {
			at += padding;
			perfdata->table_changed = true;
		}
	}
	return 0;
}

int table_absorb_record(struct perfdata *perfdata, const struct record *record)
{
	int r = absorb_row(perfdata, record->bytes, record->size, record->offset);

	perfdata->n_table_read = perfdata->n_table;
	if (r == -EBADMSG)
		perfdata_warn_malformed(perfdata, perfdata->parts, record);
	return r == -ENOMEM ? r : 0;
}

int table_append(struct perfdata *perfdata, const char *path, const struct build_id *id, uint16_t cpumode)
{
	struct table_entry entry = {.id = *id, .machine = UINT32_MAX, .cpumode = cpumode};
	int r;

	if (strlen(path) > MAX_PATH_LENGTH || perfdata->n_table >= MAX_ROWS || perfdata->table_opaque ||
	    (!perfdata->is_pipe && perfdata->header_size != HEADER_END))
		return 0;
	r = append(perfdata, entry, path, strlen(path));
	if (r < 0)
		return r;
	perfdata->table_changed = true;
	return 1;
}

static int compare_offsets(const void *key, const void *entry)
{
	return COMPARE(*(const uint64_t *)key, ((const struct table_entry *)entry)->record_offset);
}

bool table_record_is_stale(const struct perfdata *perfdata, const struct record *record)
{
	const struct table_entry *entry;

	if (perfdata->n_table_read == 0)
		return false;
	entry = bsearch(&record->offset, perfdata->table, perfdata->n_table_read, sizeof(*entry),
	                compare_offsets);
	return entry && entry->stale;
}

static bool is_written(const struct table_entry *entry)
{
	return !entry->stale && entry->record_offset == 0 && strlen(entry->path) <= MAX_PATH_LENGTH;
}

bool table_has_rows(const struct perfdata *perfdata)
{
	for (size_t i = 0; i < perfdata->n_table; i++)
		if (is_written(&perfdata->table[i]))
			return true;
	return false;
}

void table_write(const struct perfdata *perfdata, struct sink *sink, bool as_records)
{
	for (size_t i = 0; i < perfdata->n_table; i++) {
		const struct table_entry *entry = &perfdata->table[i];
		size_t length = strlen(entry->path), size = ALIGN8(ROW_PATH + length + 1);
		uint8_t row[ROW_PATH] = {};

		if (!is_written(entry))
			continue;
		store_record_header(perfdata->order, row, as_records ? RECORD_BUILD_ID : 0,
		                    entry->cpumode | (entry->size_guessed ? 0 : MISC_BUILD_ID_SIZE), size);
		store32(perfdata->order, row + ROW_MACHINE, entry->machine);
		memcpy(row + ROW_ID, entry->id.bytes, BUILD_ID_MAX);
		row[ROW_ID_SIZE] = entry->size_guessed ? 0 : entry->id.size;
		sink_write(sink, row, sizeof(row));
		sink_write(sink, entry->path, length);
		sink_write(sink, zeros, size - ROW_PATH - length);
	}
}
