/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/repair/edits.h"

#include "profile/recording/perfdata/write-mmap.h"

#define ALIAS_SIZE (sizeof(GONE_ALIAS_PREFIX) + MMAP_MAX_PATH_ROOM)

static int put_cover(const struct perfdata *perfdata, const struct cover *cover,
                     const struct record_output *output)
{
	char path[COVER_PATH_SIZE];
	uint8_t bytes[RECORD_MAX];
	const struct mmap mmap = {
		.pid = cover->jit->pid,
		.start = cover->start,
		.length = cover->length,
		.offset = cover->offset,
		.path = cover_path(cover->jit, path),
		.id = cover->jit->new_id,
		.trailer.time = cover->time,
	};

	mmap_write_new(perfdata, &mmap, bytes);
	return record_output_put(output, bytes);
}

/*
 * A cover goes ahead of the first sample in the file that is no older. Any earlier, and perf would take its
 * time for a sign that all before it has been read.
 */
static int put_due_covers(struct edits *edits, const struct record *sample,
                          const struct record_output *output)
{
	struct perfdata *perfdata = edits->scan->recording->perfdata;
	const struct covers *covers = edits->covers;
	size_t file = perfdata->is_series ? (size_t)(output->part - perfdata->parts) : 0;
	uint64_t time = events_read_time(&perfdata->events, perfdata->order, sample);
	int r = 0;

	if (time == 0)
		return 0;
	for (; r >= 0 && edits->n_covers_written < covers->count; edits->n_covers_written++) {
		const struct cover *cover = &covers->items[edits->n_covers_written];

		if ((COMPARE(cover->file, file) ?: COMPARE(cover->time, time)) > 0)
			break;
		r = put_cover(perfdata, cover, output);
	}
	return r;
}

/* `buffer` is used only for an alias. */
static const char *final_path(const struct mapping *mapping, char buffer[static ALIAS_SIZE])
{
	if (!mapping_final_alias(mapping))
		return mapping->path;
	if (mapping->kind == MMAP_VDSO)
		return LOW_VDSO_ALIAS;
	snprintf(buffer, ALIAS_SIZE, "%s%s",
	         mapping_hides_id_from_perf(mapping) ? SAME_FILE_PREFIX : GONE_ALIAS_PREFIX, mapping->path);
	return buffer;
}

static int put_moved_text(const struct perfdata *perfdata, struct mmap mmap, const struct region *text,
                          const struct record_output *output)
{
	uint8_t bytes[RECORD_MAX];
	char alias[ALIAS_SIZE];

	mmap.path = final_path(text->mapping, alias);
	mmap.id = *mapping_final_id(text->mapping);
	mmap.file = text->mapping->file;
	mmap.offset = text->offset;
	mmap_write_new(perfdata, &mmap, bytes);
	return record_output_put(output, bytes);
}

/* Where nothing has a time, each record of a JIT is covered right away. */
static int edit_anonymous(const struct scan *scan, const struct record *record, const struct mmap *mmap,
                          const struct record_output *output)
{
	const struct region *text = scan_find_moved_text(scan, mmap);
	const struct mapping *jit = scan_find_jit(scan, mmap->pid, mmap->trailer.time);
	const struct cover cover = {
		.start = mmap->start, .length = mmap->length, .offset = mmap->start, .jit = jit};
	int r;

	if (text)
		return put_moved_text(scan->recording->perfdata, *mmap, text, output);
	r = record_output_put(output, record->bytes);
	if (r < 0 || mmap->trailer.has_time || !jit || jit->new_id.size == 0)
		return r;
	return put_cover(scan->recording->perfdata, &cover, output);
}

static bool changes_records(const struct mapping *mapping)
{
	return mapping->origin != ORIGIN_NONE || mapping->new_id.size > 0 || mapping->dropped ||
	       mapping_final_alias(mapping) != mapping->aliased;
}

static int edit_mmap(const struct edits *edits, const struct record *record,
                     const struct record_output *output)
{
	struct perfdata *perfdata = edits->scan->recording->perfdata;
	char alias[ALIAS_SIZE];
	const struct mapping *mapping = NULL;
	uint8_t changed[RECORD_MAX];
	struct mmap mmap;

	if (mmap_parse(perfdata, output->part, record, &mmap) == 0 && (edits->covers || mmap.id.size == 0))
		mapping = scan_find(edits->scan, &mmap);
	if (mapping && mapping->kind == MMAP_ANONYMOUS && edits->covers)
		return edit_anonymous(edits->scan, record, &mmap, output);
	if (!mapping || !changes_records(mapping))
		return record_output_put(output, record->bytes);
	if (mapping->dropped)
		return 0;
	mmap_write_changed(perfdata->order, record, &mmap, mapping_final_id(mapping),
	                   mmap.aliased == mapping_final_alias(mapping) ? NULL : final_path(mapping, alias),
	                   changed);
	return record_output_put(output, changed);
}

static int edit(const struct record *record, const struct record_output *output, void *userdata)
{
	int r = record->type == PERF_RECORD_SAMPLE ? put_due_covers(userdata, record, output) : 0;

	if (r < 0)
		return r;
	return record_is_mmap(record) ? edit_mmap(userdata, record, output)
	                              : record_output_put(output, record->bytes);
}

struct record_editor edits_make_editor(struct edits *edits)
{
	const struct scan *scan = edits->scan;
	bool any = edits->covers && scan->n_moved_text > 0;

	for (size_t i = 0; i < scan->n_mappings; i++)
		any |= changes_records(scan->mappings[i]);
	for (size_t i = 0; i < scan->n_memory; i++)
		any |= changes_records(scan->memory[i]);
	return (struct record_editor){
		.edit = any ? edit : NULL,
		.userdata = edits,
		.wants_samples = edits->covers && edits->covers->count > 0,
	};
}
