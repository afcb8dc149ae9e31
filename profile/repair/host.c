/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/repair/host.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "lib/clock.h"
#include "lib/log.h"
#include "lib/ring.h"

/* sysfs has bare notes with no ELF file around them, which libelf cannot open. */
static struct build_id find_id_note(const uint8_t *notes, size_t size)
{
	Elf32_Nhdr note;

	for (uint64_t at = 0; at + sizeof(note) <= size;) {
		uint64_t name = at + sizeof(note), id;

		memcpy(&note, notes + at, sizeof(note));
		id = name + roundup((uint64_t)note.n_namesz, 4);
		at = id + roundup((uint64_t)note.n_descsz, 4);
		if (id + note.n_descsz <= size && note.n_type == NT_GNU_BUILD_ID &&
		    note.n_namesz == sizeof(ELF_NOTE_GNU) &&
		    memcmp(notes + name, ELF_NOTE_GNU, note.n_namesz) == 0)
			return build_id_make(notes + id, note.n_descsz);
	}
	return (struct build_id){};
}

struct build_id host_build_id(const char *module)
{
	char path[PATH_MAX] = "/sys/kernel/notes";
	_cleanup_close_ int fd = -1;
	uint8_t notes[4096];
	ssize_t size;

	if (module)
		snprintf(path, sizeof(path), "/sys/module/%s/notes/.note.gnu.build-id", module);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	size = fd < 0 ? 0 : read(fd, notes, sizeof(notes));
	return find_id_note(notes, size < 0 ? 0 : (size_t)size);
}

void host_list_modules(struct stats *stats)
{
	_cleanup_fclose_ FILE *modules = fopen("/proc/modules", "re");
	char name[64];

	while (modules && fscanf(modules, "%63s%*[^\n]", name) == 1) {
		struct build_id id = host_build_id(name);

		if (id.size > 0)
			(void)stats_set_module(stats, name, &id);
	}
}

static void *open_and_close(void *unused)
{
	_cleanup_(ring_freep) struct ring *ring = NULL;

	/* A failure shows again when the clock is read. */
	(void)ring_open_for_names(&ring);
	return NULL;
}

/* The first event in a while waits 10 ms or more for the kernel's hooks, which then stay on for 1 s. */
void host_prepare_perf_clock(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, open_and_close, NULL) == 0)
		pthread_detach(thread);
}

/* No system call reads perf's clock. Giving ourselves the name that we have makes a record with its time. */
static int perf_clock_zero(int64_t *ret)
{
	_cleanup_(ring_freep) struct ring *ring = NULL;
	const uint8_t *records;
	char name[16] = {};
	int64_t wall, time = 0;
	size_t size;
	int r;

	r = ring_open_for_names(&ring);
	if (r < 0)
		return log_debug_errno(r, "Cannot open a perf event to read perf's clock: %m");

	prctl(PR_GET_NAME, name);
	wall = now_ns(CLOCK_REALTIME);
	prctl(PR_SET_NAME, name);
	records = ring_records(ring, &size);
	if (size > sizeof(time))
		memcpy(&time, records + size - sizeof(time), sizeof(time));
	*ret = wall - time;
	return time > 0 ? 0 : -ENODATA;
}

/* The wall clock is read first, so that a delay can only make the result too early. */
int host_clock_zero(int clock_id, int64_t *ret)
{
	int64_t wall;

	if (clock_id < 0)
		return perf_clock_zero(ret);
	if (clock_id != CLOCK_MONOTONIC && clock_id != CLOCK_MONOTONIC_RAW && clock_id != CLOCK_BOOTTIME)
		return -EOPNOTSUPP;
	wall = now_ns(CLOCK_REALTIME);
	*ret = wall - now_ns(clock_id);
	return 0;
}

bool host_may_record_namespaces(void)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = 1,
		.exclude_kernel = 1,
		.namespaces = 1,
	};
	_cleanup_close_ int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

	return fd >= 0;
}

/* Open from host_watch_mounts() until the first change. */
static int mounts_fd = -1;

void host_watch_mounts(void)
{
	closep(&mounts_fd);
	mounts_fd = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
	if (mounts_fd < 0)
		log_debug_errno(errno, "Cannot watch the mounts: %m");
}

bool host_mounts_are_unchanged(void)
{
	struct pollfd watch = {.fd = mounts_fd, .events = POLLPRI};

	/* The kernel tells of a change only once. */
	if (mounts_fd >= 0 && poll(&watch, 1, 0) != 0)
		close(TAKE_FD(mounts_fd));
	return mounts_fd >= 0;
}
