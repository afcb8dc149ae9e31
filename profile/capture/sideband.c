/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/capture/sideband.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "include/vault-notes.h"
#include "lib/array.h"
#include "lib/clock.h"
#include "lib/fileid/proc.h"
#include "lib/log.h"
#include "lib/text.h"
#include "profile/cache/walk.h"

/* Often enough to notice a process before it has many of perf's samples, and too rare to show in them. */
#define SAMPLE_PERIOD_NS (41 * NS_PER_MS)
#define MAX_RING_PAGES 32
#define ROOT_RING_PAGES 64
#define MAX_RECORD_SIZE (PATH_MAX + 256)

struct cpu_ring {
	int fd;
	struct perf_event_mmap_page *page; /* NULL until the CPU has an event */
};

/* A record that has left its ring, and waits for those of the other CPUs. */
struct drained_record {
	uint64_t time;
	size_t offset;
};

struct sideband {
	int epoll_fd, clock;
	bool complete;
	uint64_t epoch;
	size_t page_size, ring_pages;
	struct cpu_ring *rings;
	int n_cpus;
	int *events;
	size_t n_events, events_room, max_events;

	uint8_t *bytes;
	size_t n_bytes, bytes_room;
	struct drained_record *drained;
	size_t n_drained, drained_room;
};

/* Each of them, a sample too, ends with its time. */
union ring_record {
	struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		uint64_t start, length, offset;
		uint32_t major, minor;
		uint64_t inode, generation;
		uint32_t protection, flags;
		char path[8]; /* at least */
	};
	struct {
		struct perf_event_header header;
		uint32_t pid, parent, tid;
	} task;
};

/* Our rings use up some of a user's allowance, and perf must be able to lock as much in its place. */
static size_t choose_ring_pages(const struct sideband *sideband)
{
	size_t pages = MAX_RING_PAGES;
	struct rlimit limit;

	if (geteuid() == 0)
		return ROOT_RING_PAGES;
	if (getrlimit(RLIMIT_MEMLOCK, &limit) < 0)
		return pages;
	while (pages > 0 && (pages + 1) * sideband->page_size * (size_t)sideband->n_cpus > limit.rlim_cur / 2)
		pages /= 2;
	return pages;
}

/* `pid` is -1 for all processes. It asks for no build IDs, so that the daemon counts each fault once. */
static int add_event(struct sideband *sideband, pid_t pid, int cpu)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_SOFTWARE,
		.config = pid < 0 ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_DUMMY,
		.config2 = SIDEBAND_EVENT_MARK,
		.sample_period = SAMPLE_PERIOD_NS,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.inherit = pid >= 0,
		.exclude_kernel = pid >= 0,
		.exclude_hv = 1,
		.exclude_idle = 1,
		.mmap = 1,
		.mmap2 = 1,
		.task = 1,
		.comm = 1,
		.comm_exec = 1,
		.sample_id_all = 1,
		.use_clockid = sideband->clock >= 0,
		.clockid = MAX(sideband->clock, 0),
		.watermark = 1,
		.wakeup_watermark = 1,
	};
	_cleanup_close_ int fd =
		(int)syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	struct cpu_ring *ring = &sideband->rings[cpu];

	/* A CPU that is offline gives ENODEV. */
	if (fd < 0)
		return errno == ENODEV ? 0 : -errno;
	if (!ARRAY_RESERVE(sideband->events, sideband->events_room, sideband->n_events + 1))
		return -ENOMEM;
	if (!ring->page) {
		void *page = mmap(NULL, (1 + sideband->ring_pages) * sideband->page_size,
		                  PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

		if (page == MAP_FAILED)
			return -errno;
		*ring = (struct cpu_ring){.fd = fd, .page = page};
	} else if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0) {
		return -errno;
	}
	sideband->events[sideband->n_events++] = fd;
	/* The event of a task that has ended stays ready for ever, so only changes are asked for. */
	if (epoll_ctl(sideband->epoll_fd, EPOLL_CTL_ADD, TAKE_FD(fd),
	              &(struct epoll_event){.events = EPOLLIN | EPOLLET}) < 0)
		return -errno;
	return 0;
}

static void add_events(struct sideband *sideband, pid_t pid)
{
	int r = sideband->ring_pages > 0 ? 0 : -ENOBUFS;

	if (sideband->n_events > sideband->max_events)
		r = -EMFILE;
	for (int cpu = 0; cpu < sideband->n_cpus && r >= 0; cpu++)
		r = add_event(sideband, pid, cpu);
	if (r >= 0 || r == -ESRCH)
		return;
	log_debug_errno(r, "Cannot watch for all new mappings, so some binaries are copied at the end: %m");
	sideband->complete = false;
}

static void visit_numbered(const char *path, void (*visit)(uint32_t number, bool named, void *userdata),
                           void *userdata)
{
	_cleanup_(closedirp) DIR *list = list_directory(AT_FDCWD, path);
	uint64_t number;

	for (const char *name; (name = next_in_directory(list));)
		if (parse_u64(name, 1, INT32_MAX, &number) == 0)
			visit((uint32_t)number, false, userdata);
}

void perf_target_visit(const struct perf_target *target,
                       void (*visit)(uint32_t pid, bool named, void *userdata), void *userdata)
{
	if (!target->tasks && target->everything)
		visit_numbered("/proc", visit, userdata);

	for (char *list = (char *)target->tasks, *end; list && *list; list = end + (*end != '\0')) {
		unsigned long task = strtoul(list, &end, 10);
		_cleanup_free_ uint32_t *pid = NULL;

		if (task > 0 && task <= INT32_MAX && proc_read_numbers((uint32_t)task, "Tgid", &pid) > 0)
			visit(*pid, true, userdata);
	}
}

static void add_thread(uint32_t tid, bool named, void *sideband)
{
	add_events(sideband, (pid_t)tid);
}

static void add_threads(uint32_t pid, bool named, void *sideband)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/task", pid);
	visit_numbered(path, add_thread, sideband);
}

DEFINE_CLEANUP(struct sideband *, sideband_free)

int sideband_open(const struct perf_target *target, pid_t recorder, struct sideband **ret)
{
	_cleanup_(sideband_freep) struct sideband *sideband = calloc(1, sizeof(*sideband));

	if (!sideband)
		return -ENOMEM;
	sideband->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (sideband->epoll_fd < 0)
		return -errno;
	sideband->complete = true;
	sideband->clock = target->clock;
	sideband->max_events = (size_t)sysconf(_SC_OPEN_MAX) / 3;
	sideband->page_size = (size_t)sysconf(_SC_PAGESIZE);
	sideband->n_cpus = (int)sysconf(_SC_NPROCESSORS_CONF);
	sideband->ring_pages = choose_ring_pages(sideband);
	sideband->rings = calloc((size_t)sideband->n_cpus, sizeof(*sideband->rings));
	if (!sideband->rings)
		return -ENOMEM;

	/* An event on the recorder is inherited by perf, and from there by the command that perf starts. */
	if (target->tasks)
		perf_target_visit(target, add_threads, sideband);
	else
		add_events(sideband, target->everything ? -1 : recorder);
	*ret = TAKE_PTR(sideband);
	return 0;
}

void sideband_free(struct sideband *sideband)
{
	if (!sideband)
		return;
	for (int cpu = 0; sideband->rings && cpu < sideband->n_cpus; cpu++)
		if (sideband->rings[cpu].page)
			munmap(sideband->rings[cpu].page, (1 + sideband->ring_pages) * sideband->page_size);
	for (size_t i = 0; i < sideband->n_events; i++)
		close(sideband->events[i]);
	closep(&sideband->epoll_fd);
	free(sideband->events);
	free(sideband->bytes);
	free(sideband->drained);
	free(sideband->rings);
	free(sideband);
}

int sideband_fd(const struct sideband *sideband)
{
	return sideband->epoll_fd;
}

size_t sideband_count_descriptors(const struct sideband *sideband)
{
	return sideband->n_events + 1;
}

static void copy_out(const struct perf_event_mmap_page *page, uint64_t position, void *to, size_t size)
{
	const uint8_t *data = (const uint8_t *)page + page->data_offset;
	size_t offset = position % page->data_size, first = MIN(size, page->data_size - offset);

	memcpy(to, data + offset, first);
	memcpy((uint8_t *)to + first, data, size - first);
}

static bool read_record(const union ring_record *raw, struct sideband_record *record)
{
	record->pid = raw->pid;
	record->tid = raw->tid;
	switch (raw->header.type) {
	case PERF_RECORD_SAMPLE:
		record->type = SIDEBAND_SAMPLE;
		return true;
	case PERF_RECORD_MMAP2:
		record->type = SIDEBAND_MAPPING;
		record->path = (const char *)raw + offsetof(union ring_record, path);
		record->start = raw->start;
		record->end = raw->start + raw->length;
		record->file = file_id_make(raw->major, raw->minor, raw->inode, raw->generation);
		return true;
	case PERF_RECORD_COMM:
		record->type = SIDEBAND_EXEC;
		return raw->header.misc & PERF_RECORD_MISC_COMM_EXEC;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		record->type = raw->header.type == PERF_RECORD_FORK ? SIDEBAND_FORK : SIDEBAND_EXIT;
		record->parent = raw->task.parent;
		record->tid = raw->task.tid;
		return true;
	default:
		return false;
	}
}

/* Returns whether records were lost. */
static bool drain_ring(struct sideband *sideband, struct perf_event_mmap_page *page)
{
	uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE), tail = page->data_tail;
	size_t size = head - tail, at = sideband->n_bytes;
	bool lost;

	if (size == 0)
		return false;
	lost = !ARRAY_RESERVE(sideband->bytes, sideband->bytes_room, at + size + sizeof(union ring_record));
	if (!lost) {
		copy_out(page, tail, sideband->bytes + at, size);
		sideband->n_bytes += size;
	}
	__atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
	/* The kernel reports a loss only with the next record, which may never come. */
	lost |= __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE) - tail + MAX_RECORD_SIZE >
	        page->data_size;

	for (struct perf_event_header header; at < sideband->n_bytes; at += header.size) {
		struct drained_record drained = {.offset = at};

		memcpy(&header, sideband->bytes + at, sizeof(header));
		memcpy(&drained.time, sideband->bytes + at + header.size - sizeof(uint64_t),
		       sizeof(uint64_t));
		if (header.type != PERF_RECORD_LOST &&
		    ARRAY_RESERVE(sideband->drained, sideband->drained_room, sideband->n_drained + 1))
			sideband->drained[sideband->n_drained++] = drained;
		else
			lost = true;
	}
	return lost;
}

static int compare_drained(const void *left, const void *right)
{
	const struct drained_record *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->offset, b->offset);
}

bool sideband_drain(struct sideband *sideband, sideband_handler handler, void *userdata)
{
	struct epoll_event ready[64];
	bool lost = false;

	(void)epoll_wait(sideband->epoll_fd, ready, ARRAY_SIZE(ready), 0);
	sideband->n_bytes = sideband->n_drained = 0;
	for (int cpu = 0; cpu < sideband->n_cpus; cpu++)
		if (sideband->rings[cpu].page)
			lost |= drain_ring(sideband, sideband->rings[cpu].page);
	if (sideband->n_drained > 0)
		qsort(sideband->drained, sideband->n_drained, sizeof(*sideband->drained), compare_drained);

	for (size_t i = 0; i < sideband->n_drained; i++) {
		struct sideband_record record = {.time = sideband->drained[i].time};

		sideband->epoch += lost || !sideband->complete;
		record.epoch = sideband->epoch;
		if (read_record((const union ring_record *)(sideband->bytes + sideband->drained[i].offset),
		                &record))
			handler(&record, userdata);
	}
	sideband->epoch += lost;
	return lost;
}

bool sideband_is_complete(const struct sideband *sideband)
{
	return sideband->complete;
}
