/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/perfdata/write-mmap.h"

#include <assert.h>

static void store_code_rights(enum byte_order order, uint8_t *out)
{
	store32(order, out + MMAP2_PROT, RECORDED_PROT_READ | RECORDED_PROT_EXEC);
	store32(order, out + MMAP2_FLAGS, RECORDED_MAP_PRIVATE);
}

static void store_id(const struct build_id *id, uint8_t *out)
{
	memset(out + MMAP2_ID_SIZE, 0, MMAP2_ID - MMAP2_ID_SIZE);
	out[MMAP2_ID_SIZE] = id->size;
	memcpy(out + MMAP2_ID, id->bytes, BUILD_ID_MAX);
}

static void store_file(enum byte_order order, const struct file_id *file, uint8_t *out)
{
	store32(order, out + MMAP2_MAJOR, device_major(file->device));
	store32(order, out + MMAP2_MINOR, device_minor(file->device));
	store64(order, out + MMAP2_INODE, file->inode);
	store64(order, out + MMAP2_GENERATION, file->generation);
}

/* Returns where the trailer begins. */
static size_t store_path(const char *path, size_t room, uint8_t *out)
{
	assert(room <= 2 * MMAP_MAX_PATH_ROOM);
	memset(out + MMAP2_PATH, 0, ALIGN8(room));
	memcpy(out + MMAP2_PATH, path, room);
	return MMAP2_PATH + ALIGN8(room);
}

size_t mmap_write_changed(enum byte_order order, const struct record *record, const struct mmap *mmap,
                          const struct build_id *id, const char *path, uint8_t out[static RECORD_MAX])
{
	size_t body = mmap->plain ? MMAP_PATH : MMAP2_PATH, size = record->size;
	size_t trailer = size - mmap->trailer.size;
	uint16_t misc = record->misc;

	if (!mmap->plain && !path) {
		memcpy(out, record->bytes, size);
	} else {
		memset(out, 0, MMAP2_PATH);
		memcpy(out, record->bytes, body);
		size = path ? store_path(path, strlen(path) + 1, out)
		            : store_path((const char *)record->bytes + body,
		                         MIN(trailer - body, MMAP_MAX_PATH_ROOM), out);
		memcpy(out + size, record->bytes + trailer, mmap->trailer.size);
		size += mmap->trailer.size;
	}
	if (mmap->plain && !mmap->in_kernel)
		store_code_rights(order, out);
	if (id->size > 0) {
		misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
		store_id(id, out);
	}
	store_record_header(order, out, PERF_RECORD_MMAP2, misc, size);
	return size;
}

/* As in what perf makes up, the trailer names the event 0, which stands for the first. */
size_t mmap_write_new(const struct perfdata *perfdata, const struct mmap *mmap,
                      uint8_t out[static RECORD_MAX])
{
	const struct layout *layout =
		perfdata->events.n_events > 0 ? &perfdata->events.list->layout : &(const struct layout){};
	enum byte_order order = perfdata->order;
	size_t size = store_path(mmap->path, strlen(mmap->path) + 1, out) + layout->trailer_size;

	store_record_header(order, out, PERF_RECORD_MMAP2,
	                    PERF_RECORD_MISC_USER | (mmap->id.size > 0 ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0),
	                    size);
	store32(order, out + MMAP_PID, mmap->pid);
	store32(order, out + MMAP_TID, mmap->pid);
	store64(order, out + MMAP_START, mmap->start);
	store64(order, out + MMAP_LENGTH, mmap->length);
	store64(order, out + MMAP_OFFSET, mmap->offset);
	if (mmap->id.size > 0)
		store_id(&mmap->id, out);
	else
		store_file(order, &mmap->file, out);
	store_code_rights(order, out);

	memset(out + size - layout->trailer_size, 0, layout->trailer_size);
	if (layout->trailer_pid)
		memcpy(out + size - layout->trailer_pid, out + MMAP_PID, 8);
	if (layout->trailer_time)
		store64(order, out + size - layout->trailer_time, mmap->trailer.time);
	return size;
}
