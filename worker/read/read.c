/* SPDX-License-Identifier: GPL-2.0-only */
#include "worker/read/read.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "lib/clock.h"
#include "lib/macro.h"

static int64_t clock_tick_ns(void)
{
	struct timespec tick = {};

	clock_getres(CLOCK_REALTIME_COARSE, &tick);
	return timespec_ns(&tick);
}

/* What we read must hold for every later mapping that has this ctime. */
static void wait_until_settled(int64_t ctime_ns)
{
	int64_t tick = clock_tick_ns();

	while (ctime_is_unsettled(ctime_ns, tick, now_ns(CLOCK_REALTIME_COARSE)))
		nanosleep(&(struct timespec){.tv_nsec = tick / 2}, NULL);
}

/* The file could have been written again, unnoticed, just after it was mapped. */
static bool was_mapped_unsettled(const struct reading *reading)
{
	int64_t age = now_ns(CLOCK_MONOTONIC) - reading->mapped_ns;

	return ctime_is_unsettled(reading->version.ctime_ns, clock_tick_ns(), now_ns(CLOCK_REALTIME) - age);
}

/* 0 if it cannot be had. A partition has its disk's. */
static uint64_t read_disk_sequence(uint32_t device)
{
	static const char *const names[] = {"diskseq", "../diskseq"};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		_cleanup_fclose_ FILE *file = NULL;
		uint64_t sequence;
		char path[64];

		snprintf(path, sizeof(path), "/sys/dev/block/%u:%u/%s", device_major(device),
		         device_minor(device), names[i]);
		file = fopen(path, "re");
		if (file && fscanf(file, "%" SCNu64, &sequence) == 1)
			return sequence;
	}
	return 0;
}

/* A loop device that has been given another image may show a file that looks just the same. */
static bool disk_was_changed(const struct reading *reading)
{
	static struct {
		uint32_t device;
		uint64_t sequence;
		int64_t time_ns;
	} last;
	const struct file_version *version = &reading->version;

	if (version->disk_sequence == 0)
		return false;
	/* One look serves all the files that were open by then. */
	if (last.device != version->backing.device || last.time_ns <= reading->opened_ns) {
		last.device = version->backing.device;
		last.time_ns = now_ns(CLOCK_MONOTONIC);
		last.sequence = read_disk_sequence(last.device);
	}
	return last.sequence != 0 && last.sequence != version->disk_sequence;
}

/* file_read_id(), but the file may be unlinked meanwhile. That could hide a write. */
static int read_held_file(int fd, struct found_file *file, struct elfid *ret)
{
	struct file_state *state = &file->state;
	int r = file_read_id(fd, state, ret);
	struct stat status;

	if (r != -ESTALE || state->links == 0 || fstat(fd, &status) < 0 || status.st_nlink > 0 ||
	    timespec_ns(&status.st_mtim) != state->mtime_ns)
		return r;
	state->ctime_ns = timespec_ns(&status.st_ctim);
	file->proven = false;
	return file_read_id(fd, state, ret);
}

struct reading reading_begin(const struct sighting_note *note)
{
	struct reading reading = {
		.file = find_file(note),
		.version = note->key.version,
		.mapped_ns = (int64_t)note->time_ns,
	};

	reading.opened_ns = now_ns(CLOCK_MONOTONIC);
	if (reading.file.fd >= 0 && reading.version.disk_sequence != 0)
		(void)posix_fadvise(reading.file.fd, 0, 1, POSIX_FADV_WILLNEED);
	return reading;
}

struct id_result reading_finish(struct reading *reading)
{
	_cleanup_close_ int fd = TAKE_FD(reading->file.fd);
	bool by_name = reading->file.route == ROUTE_NAME;
	struct elfid found;
	int r;

	if (fd < 0)
		return (struct id_result){.reason = reading->file.why_not};
	wait_until_settled(reading->version.ctime_ns);
	r = disk_was_changed(reading) ? -ESTALE : read_held_file(fd, &reading->file, &found);
	if (r < 0)
		return (struct id_result){.reason = r == -ESTALE ? REASON_FILE_GONE : REASON_UNREADABLE};

	return (struct id_result){
		.reason = elfid_reason(&found),
		.proven = found.status == ELFID_FOUND && reading->file.proven &&
	                  !(by_name && was_mapped_unsettled(reading)),
		.id = found.id,
	};
}
