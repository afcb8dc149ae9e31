// SPDX-License-Identifier: GPL-2.0-only
/*
 * The workload of patched-perf.test: maps a file as executable COUNT times and never reads it, so a cold
 * file stays cold.
 *
 * With a MODE it also samples its own page faults with PERF_SAMPLE_READ. For each sample it then prints
 * how many MMAP2 records without a build ID precede it in the ring, and the sample's build_id_faults.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/macro.h"

#define FORMAT_BUILD_ID_FAULTS (1U << 5)
#define RING_PAGES 64

static size_t page_size;

static void *must_map(size_t size, int protection, int flags, int fd)
{
	void *address = mmap(NULL, size, protection, flags, fd, 0);

	if (address == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	return address;
}

/* A page fault follows each mapping. */
static void map_file(int fd, unsigned long count)
{
	while (count--) {
		volatile char *fresh = must_map(page_size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);

		munmap(must_map(page_size, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd), page_size);
		*fresh = 1;
		munmap((void *)fresh, page_size);
	}
}

static void map_file_in_child(int fd, unsigned long count)
{
	pid_t child = fork();
	int status;

	if (child == 0) {
		map_file(fd, count);
		_exit(EXIT_SUCCESS);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
		errx(EXIT_FAILURE, "the child failed");
}

static int open_event(struct perf_event_attr *attr, int leader)
{
	int fd = (int)syscall(SYS_perf_event_open, attr, 0, sched_getcpu(), leader, 0);

	if (fd < 0)
		err(EXIT_FAILURE, "perf_event_open");
	return fd;
}

/* The ring of an inherited event is per CPU. */
static void stay_on_this_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus) < 0)
		err(EXIT_FAILURE, "sched_setaffinity");
}

/* In a group, the last member tracks the mappings. Either way its counter ends the sample. */
static struct perf_event_mmap_page *start_sampling(bool group, bool inherit)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_PAGE_FAULTS,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_READ,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
	                       PERF_FORMAT_ID | PERF_FORMAT_LOST | FORMAT_BUILD_ID_FAULTS |
	                       (group ? PERF_FORMAT_GROUP : 0),
		.inherit = inherit,
		.disabled = 1,
	};
	struct perf_event_mmap_page *ring;
	int leader, member;

	stay_on_this_cpu();
	attr.mmap = attr.mmap2 = attr.build_id = !group;
	leader = open_event(&attr, -1);
	ring = must_map((RING_PAGES + 1) * page_size, PROT_READ | PROT_WRITE, MAP_SHARED, leader);

	if (group) {
		attr.config = PERF_COUNT_SW_DUMMY;
		attr.mmap = attr.mmap2 = attr.build_id = 1;
		attr.disabled = 0;
		member = open_event(&attr, leader);
		if (ioctl(member, PERF_EVENT_IOC_SET_OUTPUT, leader) < 0)
			err(EXIT_FAILURE, "PERF_EVENT_IOC_SET_OUTPUT");
	}
	if (ioctl(leader, PERF_EVENT_IOC_ENABLE, 0) < 0)
		err(EXIT_FAILURE, "PERF_EVENT_IOC_ENABLE");
	return ring;
}

/* The tail never moves, so the ring does not wrap. */
static void print_samples(const struct perf_event_mmap_page *ring)
{
	const char *at = (const char *)ring + ring->data_offset;
	const char *end = at + __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
	unsigned missing = 0;

	while (at < end) {
		const struct perf_event_header *header = (const void *)at;

		at += header->size;
		if (header->type == PERF_RECORD_MMAP2 && !(header->misc & PERF_RECORD_MISC_MMAP_BUILD_ID))
			missing++;
		else if (header->type == PERF_RECORD_SAMPLE)
			printf("%u %llu\n", missing, ((const unsigned long long *)at)[-1]);
	}
}

int main(int argc, char **argv)
{
	const struct perf_event_mmap_page *ring = NULL;
	bool inherit = false;
	int fd;

	if (argc != 3 && argc != 4)
		errx(2, "usage: map-file FILE COUNT [single|group|single-inherit|group-inherit]");

	page_size = (size_t)sysconf(_SC_PAGESIZE);
	fd = open(argv[1], O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		err(EXIT_FAILURE, "%s", argv[1]);

	if (argc == 4) {
		inherit = strstr(argv[3], "inherit");
		ring = start_sampling(strstr(argv[3], "group"), inherit);
	}
	(inherit ? map_file_in_child : map_file)(fd, strtoul(argv[2], NULL, 10));
	if (ring)
		print_samples(ring);
	return EXIT_SUCCESS;
}
