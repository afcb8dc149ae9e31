/* SPDX-License-Identifier: GPL-2.0-only */
#include "worker/hold/header.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "lib/fileid/elfid.h"
#include "lib/log.h"

/* A file chooses the size of its notes, and must not choose how much memory we lock. */
#define MAX_PAGES_OF_PART 4

static uint64_t page_size(void)
{
	return (uint64_t)sysconf(_SC_PAGESIZE);
}

/* Maps the pages around `range`, so that a fault will read them without their neighbours. */
static int add_part(struct header *header, int fd, struct byte_range range)
{
	uint64_t skew = range.offset % page_size();
	size_t size = MIN(range.size, MAX_PAGES_OF_PART * page_size() - skew) + skew;
	void *address = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, (off_t)(range.offset - skew));

	if (address == MAP_FAILED)
		return -errno;
	header->parts[header->count].address = address;
	header->parts[header->count++].size = size;
	return madvise(address, size, MADV_RANDOM) < 0 ? -errno : 0;
}

/*
 * Has the kernel read a byte, since a read of our own would raise SIGBUS if the file has shrunk.
 * MADV_POPULATE_READ would not do: Linux 6.1 does not count its faults as major.
 */
static int touch(const void *address)
{
	int ends[2], r;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -errno;
	r = write(ends[1], address, 1) < 0 ? -errno : 0;
	close(ends[0]);
	close(ends[1]);
	return r;
}

static long major_faults(void)
{
	struct rusage usage = {};

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_majflt;
}

/*
 * Returns 1 if the page was cached, 0 if it had to be read, or a negative errno. mincore() cannot tell: it
 * calls every page cached unless the caller may write the file.
 */
static int add_first_page(struct header *header, int fd)
{
	int r = add_part(header, fd, (struct byte_range){.size = 1});
	long before = major_faults();

	if (r == 0)
		r = touch(header->parts[0].address);
	return r < 0 ? r : major_faults() == before;
}

static int lock_parts(struct header *header, int fd, const struct elfid *found, uint64_t file_size)
{
	const struct byte_range further[] = {found->segment_table, found->notes};

	for (size_t i = 0; i < ARRAY_SIZE(further); i++) {
		struct byte_range range = further[i];
		int r;

		range.size = MIN(range.size, file_size - MIN(range.offset, file_size));
		if (range.offset + range.size <= page_size())
			continue;
		r = add_part(header, fd, range);
		if (r < 0)
			return r;
	}
	for (size_t i = 0; i < header->count; i++)
		if (mlock(header->parts[i].address, header->parts[i].size) < 0)
			return -errno;
	return 0;
}

/* Returns whether the file has an ID that this kernel can find. */
static bool judge(const struct elfid *found, bool was_cached, const struct examination *how,
                  struct hold_finding *finding)
{
	finding->id = found->id;
	if (!found->within_reach && !(how->parser_reads_any_page && found->notes.size > 0)) {
		finding->cause = CAUSE_NO_ID;
		finding->reason = elfid_reason(found);
		return false;
	}
	/* Looking for the ID has read any further pages. Until the file is held, we assume they were out. */
	if (!was_cached || (!found->within_reach && !how->lock_if_cached)) {
		finding->cause = CAUSE_PAGE_NOT_CACHED;
		finding->reason = REASON_PAGE_NOT_CACHED;
	} else {
		finding->reason = REASON_NONE;
	}
	return true;
}

int header_examine(int fd, const struct examination *how, struct hold_finding *finding, struct header *ret)
{
	_cleanup_(header_release) struct header header = {};
	struct elfid found;
	int was_cached, r;

	*ret = (struct header){};
	finding->cause = CAUSE_OTHER;
	finding->reason = REASON_UNREADABLE;

	(void)posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
	was_cached = add_first_page(&header, fd);
	r = was_cached < 0 ? was_cached : elfid_read(fd, &found);
	if (r < 0) {
		log_debug_errno(r, "Cannot read %s: %m", finding->path);
		return 0;
	}
	if (!judge(&found, was_cached, how, finding) || !how->may_lock)
		return 0;
	if (finding->cause != CAUSE_PAGE_NOT_CACHED && !how->lock_if_cached)
		return 0;

	r = lock_parts(&header, fd, &found, finding->file.size);
	if (r < 0)
		return r;
	*ret = TAKE_VALUE(header, (struct header){});
	return 0;
}

void header_release(struct header *header)
{
	for (; header->count > 0; header->count--)
		munmap(header->parts[header->count - 1].address, header->parts[header->count - 1].size);
}
