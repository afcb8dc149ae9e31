/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/capture/sideband.h"

#include <dirent.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "lib/array.h"
#include "lib/clock.h"
#include "lib/log.h"

/* Often enough to notice a process before it has many of perf's samples, and too rare to show in them. */
#define SAMPLE_PERIOD_NS (41 * NS_PER_MS)
#define MAX_RING_PAGES 32
#define MAX_TASK_EVENTS 512
#define MAX_RECORD_SIZE (PATH_MAX + 256)

struct cpu_ring {
	int fd;
	struct perf_event_mmap_page *page; /* NULL until the CPU has an event */
};

struct sideband {
	int epoll_fd, wake_fd;
	bool complete;
	size_t page_size, ring_pages;
	struct cpu_ring *rings;
	int n_cpus;
	int *events;
	size_t n_events, events_room;
	uint32_t *named; /* the tasks of the target, until they have been handed on */
	size_t n_named, named_room;
};

/* A sample ends after `tid` with its time. An MMAP2 record ends with its path, the pid, the tid and the time.
 */
union record {
	struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		uint64_t start, length, offset;
		uint32_t major, minor;
		uint64_t inode, generation;
		uint32_t protection, flags;
		char path[PATH_MAX];
	};
	uint8_t bytes[MAX_RECORD_SIZE];
};

/* Our rings use up some of a user's allowance, and perf must be able to lock as much in its place. */
static size_t choose_ring_pages(const struct sideband *sideband)
{
	size_t pages = MAX_RING_PAGES;
	struct rlimit limit;

	if (geteuid() == 0 || getrlimit(RLIMIT_MEMLOCK, &limit) < 0)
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
		.sample_period = SAMPLE_PERIOD_NS,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.inherit = pid >= 0,
		.exclude_kernel = pid >= 0,
		.exclude_hv = 1,
		.exclude_idle = 1,
		.mmap = 1,
		.mmap2 = 1,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_REALTIME,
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
		*ring = (struct cpu_ring){fd, page};
	} else if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0) {
		return -errno;
	}
	sideband->events[sideband->n_events++] = fd;
	/* The event of a task that has ended stays ready for ever, so only changes are asked for. */
	if (epoll_ctl(sideband->epoll_fd, EPOLL_CTL_ADD, TAKE_FD(fd),
	              &(struct epoll_event){EPOLLIN | EPOLLET}) < 0)
		return -errno;
	return 0;
}

static int add_events(struct sideband *sideband, pid_t pid)
{
	int r = sideband->ring_pages > 0 ? 0 : -ENOBUFS;

	for (int cpu = 0; cpu < sideband->n_cpus && r >= 0; cpu++)
		r = add_event(sideband, pid, cpu);
	if (r < 0)
		log_debug_errno(r, "Cannot watch for new mappings, so binaries are copied at the end: %m");
	return r;
}

static void add_threads(struct sideband *sideband, uint32_t pid)
{
	struct dirent *entry;
	char path[64];
	DIR *threads;

	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/task", pid);
	threads = opendir(path);
	if (!threads)
		return;
	while (sideband->n_events < MAX_TASK_EVENTS && (entry = readdir(threads)))
		if (entry->d_name[0] != '.')
			(void)add_events(sideband, (pid_t)strtol(entry->d_name, NULL, 10));
	closedir(threads);
}

static int add_tasks(struct sideband *sideband, const char *list)
{
	for (char *end; *list; list = end + (*end != '\0')) {
		unsigned long pid = strtoul(list, &end, 10);

		if (pid == 0 || pid > INT32_MAX)
			continue;
		if (!ARRAY_RESERVE(sideband->named, sideband->named_room, sideband->n_named + 1))
			return -ENOMEM;
		sideband->named[sideband->n_named++] = (uint32_t)pid;
		add_threads(sideband, (uint32_t)pid);
	}
	return 0;
}

DEFINE_CLEANUP(struct sideband *, sideband_free)

int sideband_open(const struct perf_target *target, struct sideband **ret)
{
	_cleanup_(sideband_freep) struct sideband *sideband = calloc(1, sizeof(*sideband));

	if (!sideband)
		return -ENOMEM;
	sideband->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	sideband->wake_fd = eventfd(0, EFD_CLOEXEC);
	if (sideband->epoll_fd < 0 || sideband->wake_fd < 0 ||
	    epoll_ctl(sideband->epoll_fd, EPOLL_CTL_ADD, sideband->wake_fd, &(struct epoll_event){EPOLLIN}) <
	            0)
		return -errno;
	sideband->page_size = (size_t)sysconf(_SC_PAGESIZE);
	sideband->n_cpus = (int)sysconf(_SC_NPROCESSORS_CONF);
	sideband->ring_pages = choose_ring_pages(sideband);
	sideband->rings = calloc((size_t)sideband->n_cpus, sizeof(*sideband->rings));
	if (!sideband->rings)
		return -ENOMEM;

	/* An event on ourselves is inherited by perf, and from there by the command that perf starts. */
	if (!target->tasks)
		sideband->complete = add_events(sideband, target->everything ? -1 : 0) >= 0;
	else if (add_tasks(sideband, target->tasks) < 0)
		return -ENOMEM;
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
	closep(&sideband->wake_fd);
	free(sideband->events);
	free(sideband->named);
	free(sideband->rings);
	free(sideband);
}

void sideband_wait(struct sideband *sideband, int timeout_ms)
{
	struct epoll_event ready[64];

	(void)epoll_wait(sideband->epoll_fd, ready, ARRAY_SIZE(ready), timeout_ms);
}

void sideband_wake(struct sideband *sideband)
{
	(void)eventfd_write(sideband->wake_fd, 1);
}

static void copy_out(const struct perf_event_mmap_page *page, uint64_t position, void *to, size_t size)
{
	const uint8_t *data = (const uint8_t *)page + page->data_offset;
	size_t offset = position % page->data_size, first = MIN(size, page->data_size - offset);

	memcpy(to, data + offset, first);
	memcpy((uint8_t *)to + first, data, size - first);
}

static void hand_on(const union record *raw, sideband_handler handler, void *userdata)
{
	struct sideband_record record = {.pid = raw->pid};

	if (raw->header.type == PERF_RECORD_MMAP2) {
		record.path = raw->path;
		record.start = raw->start;
		record.end = raw->start + raw->length;
		record.file = file_id_make(raw->major, raw->minor, raw->inode, raw->generation);
		memcpy(&record.time_ns, raw->bytes + raw->header.size - sizeof(int64_t), sizeof(int64_t));
	}
	handler(&record, userdata);
}

static void drain_ring(struct sideband *sideband, struct perf_event_mmap_page *page, sideband_handler handler,
                       void *userdata)
{
	uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE), tail = page->data_tail;
	union record raw;

	while (tail < head) {
		copy_out(page, tail, &raw, sizeof(raw.header));
		copy_out(page, tail, &raw, MIN(raw.header.size, sizeof(raw)));
		/* The kernel reports a loss only with the next record, which may never come. */
		if (__atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE) - tail + sizeof(raw) >
		    page->data_size)
			sideband->complete = false;
		tail += raw.header.size;
		__atomic_store_n(&page->data_tail, tail, __ATOMIC_RELEASE);

		if (raw.header.type == PERF_RECORD_LOST || raw.header.size > sizeof(raw))
			sideband->complete = false;
		else if (raw.header.type == PERF_RECORD_MMAP2 || raw.header.type == PERF_RECORD_SAMPLE)
			hand_on(&raw, handler, userdata);
	}
}

void sideband_drain(struct sideband *sideband, sideband_handler handler, void *userdata)
{
	while (sideband->n_named > 0)
		handler(&(struct sideband_record){.pid = sideband->named[--sideband->n_named]}, userdata);
	for (int cpu = 0; cpu < sideband->n_cpus; cpu++)
		if (sideband->rings[cpu].page)
			drain_ring(sideband, sideband->rings[cpu].page, handler, userdata);
}

bool sideband_is_complete(const struct sideband *sideband)
{
	return sideband->complete;
}
