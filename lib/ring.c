/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/ring.h"

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define DATA_PAGES 8

struct ring {
	int fd;
	uint64_t id;
	struct perf_event_mmap_page *page;
	size_t mapped;
};

struct mmap2_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t address, length, offset;
	uint8_t build_id_size;
	uint8_t reserved[3];
	uint8_t build_id[20];
	uint32_t protection, flags;
	char path[8]; /* at least */
};

static int ring_open(struct perf_event_attr attributes, struct ring **ret)
{
	_cleanup_(ring_freep) struct ring *ring = calloc(1, sizeof(*ring));
	void *page;

	if (!ring)
		return -ENOMEM;
	attributes.size = sizeof(attributes);
	attributes.type = PERF_TYPE_SOFTWARE;
	attributes.config = PERF_COUNT_SW_DUMMY;
	attributes.exclude_kernel = attributes.exclude_hv = 1;
	ring->fd = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (ring->fd < 0)
		return -errno;
	if (ioctl(ring->fd, PERF_EVENT_IOC_ID, &ring->id) < 0)
		return -errno;

	/* A writable ring is one that the kernel never overwrites. */
	ring->mapped = (1 + DATA_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
	page = mmap(NULL, ring->mapped, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
	if (page == MAP_FAILED)
		return -errno;
	ring->page = page;
	*ret = TAKE_PTR(ring);
	return 0;
}

int ring_open_for_mappings(struct ring **ret)
{
	return ring_open(
		(struct perf_event_attr){
			.read_format = PERF_FORMAT_LOST, .mmap = 1, .mmap2 = 1, .build_id = 1},
		ret);
}

int ring_open_for_names(struct ring **ret)
{
	return ring_open(
		(struct perf_event_attr){.sample_type = PERF_SAMPLE_TIME, .sample_id_all = 1, .comm = 1},
		ret);
}

void ring_free(struct ring *ring)
{
	if (!ring)
		return;
	if (ring->page)
		munmap(ring->page, ring->mapped);
	closep(&ring->fd);
	free(ring);
}

uint64_t ring_event_id(const struct ring *ring)
{
	return ring->id;
}

/* The kernel's names for other memory are "//anon" and "[heap]" and the like. */
static bool maps_executable_file(const struct mmap2_record *record)
{
	return (record->protection & PROT_EXEC) && record->path[0] == '/' &&
	       strncmp(record->path, "//anon", sizeof(record->path)) != 0;
}

int ring_count_records(const void *records, size_t size, struct ring_counts *counts)
{
	struct mmap2_record record;

	for (size_t at = 0; at < size; at += record.header.size) {
		record = (struct mmap2_record){};
		memcpy(&record, (const char *)records + at, MIN(sizeof(record), size - at));
		if (record.header.size < sizeof(record.header) || record.header.size > size - at)
			return -EBADMSG;
		if (record.header.type != PERF_RECORD_MMAP2)
			continue;
		if (record.header.size < sizeof(record))
			return -EBADMSG;
		if (!maps_executable_file(&record))
			continue;
		counts->mmaps++;
		if (!(record.header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) || record.build_id_size == 0)
			counts->missing++;
	}
	return 0;
}

const uint8_t *ring_records(const struct ring *ring, size_t *ret_size)
{
	*ret_size = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
	return (const uint8_t *)ring->page + ring->page->data_offset;
}

int ring_count(const struct ring *ring, struct ring_counts *ret)
{
	uint64_t count_and_lost[2];
	const uint8_t *records;
	size_t size;

	records = ring_records(ring, &size);
	if (read(ring->fd, count_and_lost, sizeof(count_and_lost)) < 0)
		return -errno;
	*ret = (struct ring_counts){.lost = count_and_lost[1]};
	return ring_count_records(records, size, ret);
}
