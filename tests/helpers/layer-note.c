/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * layer-note WORKER STATE LAYER-FILE OVERLAY-FILE: prints the ID that the worker finds, or why it finds none.
 *
 * From Linux 6.8 to 6.12.54 a record names the file under an overlay, and no test kernel is in that range.
 * So this makes such a note. STATE is what has become of the mapping: mapped, moved or gone.
 * Run it in a mount namespace of its own.
 */
#include <err.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/mman.h>
#include <sys/mount.h>

#include "daemon/shared/pool.h"
#include "lib/clock.h"
#include "lib/fileid/file.h"

static void print_result(void *event, const struct sighting_note *note, const struct id_result *result)
{
	char id[BUILD_ID_HEX_SIZE];

	puts(build_id_format(&result->id, id) ?: reason_name(result->reason));
	sd_event_exit(event, EXIT_SUCCESS);
}

static void describe_layer(const char *path, struct sighting_note *note)
{
	_cleanup_file_ struct open_file file = {.fd = -1};

	if (open_file_at(&file, path))
		errx(EXIT_FAILURE, "Cannot open %s", path);
	note->key.version = (struct file_version){file.state.id, file.state.id, file.state.ctime_ns};
	note->filesystem_magic = file.state.filesystem_magic;
	note->mtime_ns = file.state.mtime_ns;
	note->size = file.state.size;
}

static void map_through_overlay(const char *path, struct sighting_note *note)
{
	_cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
	size_t size = (size_t)sysconf(_SC_PAGESIZE);
	void *address = mmap(NULL, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);

	if (address == MAP_FAILED || !realpath(path, note->path))
		err(EXIT_FAILURE, "%s", path);
	note->pid = (uint32_t)getpid();
	note->start = (uintptr_t)address;
	note->end = note->start + size;
}

int main(int argc, char **argv)
{
	struct pool_config config = {
		.queue_size = 1, .timeout_usec = 60 * USEC_PER_SECOND, .done = print_result};
	struct sighting_note note = {.time_ns = (uint64_t)now_ns(CLOCK_MONOTONIC)};
	struct pool *pool;
	sd_event *event;
	int r;

	if (argc != 5)
		errx(EXIT_FAILURE, "Usage: layer-note WORKER mapped|moved|gone LAYER-FILE OVERLAY-FILE");
	describe_layer(argv[3], &note);
	map_through_overlay(argv[4], &note);
	if (streq(argv[2], "gone"))
		note.pid = INT32_MAX;
	else if (streq(argv[2], "moved"))
		note.start = note.end = 0;

	/* With another file system on top, only the mapping leads to the file. */
	if (!streq(argv[2], "gone") && mount("none", dirname(argv[4]), "tmpfs", 0, NULL) < 0)
		err(EXIT_FAILURE, "Cannot cover the overlay");

	if (sd_event_new(&event) < 0)
		return EXIT_FAILURE;
	config.worker_path = argv[1];
	config.userdata = event;
	if (pool_new(event, &config, &pool) < 0)
		return EXIT_FAILURE;
	pool_submit(pool, &note);
	r = sd_event_loop(event);
	pool_free(pool);
	sd_event_unref(event);
	return r == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
