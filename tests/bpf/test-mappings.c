/* SPDX-License-Identifier: GPL-2.0-only */
/* Which kinds of mapping count. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/swap.h>

#include "tests/bpf/rig/rig.h"

#define PROT_CODE (PROT_READ | PROT_EXEC)

SUBTEST(mapping, anonymous)
{
	struct event *event = watch_self(tracker_attr(), ROOMY_RING);

	map_and_unmap(-1, PROT_CODE, MAP_PRIVATE | MAP_ANONYMOUS);
	expect_in_rings(0, 0, 0);
	check_equal(event->uncounted_mmaps, 1);
}

SUBTEST(mapping, device)
{
	struct event *event = watch_self(tracker_attr(), ROOMY_RING);
	int fd = must(open("/dev/zero", O_RDONLY | O_CLOEXEC));

	if (mmap(NULL, 1, PROT_CODE, MAP_PRIVATE, fd, 0) == MAP_FAILED)
		skip("/dev is mounted noexec");
	expect_in_rings(0, 0, 0);
	check_equal(event->uncounted_mmaps, 1);
}

SUBTEST(mapping, exec_and_vdso)
{
	const struct event *event;
	uint64_t vdso_mmaps = 0;

	watch_descendants(ROOMY_RING);
	shell_run("true");
	check(events_settle().mmaps >= 3); /* the shell, the loader and libc */
	TAILQ_FOREACH(event, &events, link)
		vdso_mmaps += event->vdso_mmaps;
	check_equal(vdso_mmaps, 1);
}

SUBTEST(mapping, data)
{
	struct perf_event_attr attr = tracker_attr();
	int fd = cold_file(ELF_WITH_ID);
	struct event *event;

	attr.mmap_data = 1;
	event = watch_self(attr, ROOMY_RING);
	map_and_unmap(fd, PROT_READ, MAP_PRIVATE);
	map_and_unmap(fd, PROT_READ | PROT_WRITE, MAP_SHARED);
	expect_in_rings(0, 0, 0);
	check(event->uncounted_mmaps >= 2);

	map_code(fd, 1);
	expect_in_rings(1, 1, 1);
}

SUBTEST(mapping, made_executable_later)
{
	int fd = cold_file(ELF_WITH_ID);
	void *page;

	watch_self(tracker_attr(), ROOMY_RING);
	page = must(mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0));
	expect_in_rings(0, 0, 0);
	must(mprotect(page, 1, PROT_CODE));
	expect_in_rings(1, 1, 1);
}

static uint64_t missing_for_shared_memory(const struct daemon *daemon)
{
	_cleanup_json_ json_object *status = daemon_call(daemon, "GetStatus", NULL);
	json_object *reasons = member(status, "missing_by_reason", json_type_array);

	return number_of(find_row(reasons, "reason", "shared-memory"), "missing");
}

/* Shared memory lacks an ID but is no fault, whether or not its first page exists yet. */
static void map_untouched_and_touched(char *(*map_writable_code)(void))
{
	uint64_t before[ARRAY_SIZE(daemons)] = {};
	struct event *event;
	char *page;

	FOREACH_DAEMON(daemon)
		before[daemon - daemons] = missing_for_shared_memory(daemon);

	event = watch_self(tracker_attr(), ROOMY_RING);
	event->all_warm = true;
	page = map_writable_code();
	expect_in_rings(1, 0, 1);

	*page = 1;
	must(mprotect(page, 1, PROT_CODE));
	expect_in_rings(2, 0, 2);

	FOREACH_DAEMON(daemon)
		check_equal(missing_for_shared_memory(daemon) - before[daemon - daemons], 2);
}

static char *map_shared_anonymous(void)
{
	return must(mmap(NULL, 1, PROT_CODE | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
}

static char *map_sysv(void)
{
	int id = must(shmget(IPC_PRIVATE, 1, IPC_CREAT | 0700));
	char *page = must(shmat(id, NULL, SHM_EXEC));

	must(shmctl(id, IPC_RMID, NULL));
	return page;
}

static char *map_shared_memfd(void)
{
	int fd = must(memfd_create("code", MFD_CLOEXEC));

	must(ftruncate(fd, 1));
	return must(mmap(NULL, 1, PROT_CODE | PROT_WRITE, MAP_SHARED, fd, 0));
}

SUBTEST(mapping, jit_memfd)
{
	map_untouched_and_touched(map_shared_memfd);
}

SUBTEST(mapping, shared_anonymous)
{
	map_untouched_and_touched(map_shared_anonymous);
}

SUBTEST(mapping, sysv)
{
	if (access("/proc/sysvipc", F_OK) < 0)
		skip("the kernel lacks CONFIG_SYSVIPC");
	map_untouched_and_touched(map_sysv);
}

SUBTEST(mapping, memfd)
{
	int fd = must(memfd_create("code", MFD_CLOEXEC));

	watch_self(tracker_attr(), ROOMY_RING)->all_warm = true;
	map_code(fd, 2);
	/* The page is then there, but not up to date. */
	must(fallocate(fd, 0, 0, 1));
	map_code(fd, 1);
	write_content(fd, ELF_WITH_ID);
	map_code(fd, 3);
	expect_in_rings(6, 0, 3);
}

SUBTEST(mapping, huge_pages)
{
	const int flags = MAP_SHARED | MAP_ANONYMOUS | MAP_HUGETLB | MAP_NORESERVE;

	watch_self(tracker_attr(), ROOMY_RING)->all_warm = true;
	if (mmap(NULL, 1, PROT_CODE, flags, -1, 0) == MAP_FAILED)
		skip("the kernel has no huge pages");
	expect_in_rings(1, 0, 1);
}

/* This is the one way in which shared memory can lose an ID that it has. */
SUBTEST(mapping, memfd_in_swap)
{
	int fd = must(memfd_create("code", MFD_CLOEXEC));
	void *page;

	/* A new page waits in a batch of its CPU, where madvise() on another would not find it. */
	pin_to_cpu(0);
	shell_run("umask 077 && fallocate -l 4M swap && /sbin/mkswap -q swap");
	must(swapon("swap", 0));
	write_content(fd, ELF_WITH_ID);
	page = must(mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0));
	must(madvise(page, 1, MADV_PAGEOUT));

	watch_self(tracker_attr(), ROOMY_RING);
	map_code(fd, 2);
	must(swapoff("swap"));
	map_code(fd, 3);
	expect_in_rings(5, 2, 2);
}
