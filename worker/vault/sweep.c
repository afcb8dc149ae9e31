/* SPDX-License-Identifier: GPL-2.0-only */
#include "worker/vault/sweep.h"

#include <inttypes.h>
#include <search.h>

#include "include/vault-notes.h"
#include "include/vault-worker.h"
#include "include/worker.h"
#include "lib/clock.h"
#include "lib/descriptors.h"
#include "lib/fileid/proc.h"
#include "lib/log.h"
#include "worker/read/access.h"

struct sweep {
	uint32_t uid;
	void *sent; /* a tree of struct running_file */

	/* A process's mappings come in the order of its maps file, so that is read only once. */
	uint32_t pid;
	struct maps_reader maps;
};

static void sweep_done(struct sweep *sweep)
{
	tdestroy(sweep->sent, free);
	maps_reader_close(&sweep->maps);
}

/* In another mount namespace, one file may have another path and device. */
static int compare_files(const void *left, const void *right)
{
	const struct running_file *a = left, *b = right;

	return COMPARE(a->mount_namespace, b->mount_namespace)
	               ?: memcmp(&a->version, &b->version, sizeof(a->version));
}

static void enter_process(struct sweep *sweep, uint32_t pid)
{
	int r;

	maps_reader_close(&sweep->maps);
	sweep->pid = pid;
	if (sweep->uid != 0 && !process_belongs_to(pid, sweep->uid))
		return;
	r = maps_reader_open(pid, &sweep->maps);
	if (r < 0)
		log_debug_errno(r, "Cannot list the mappings of process %" PRIu32 ": %m", pid);
}

/* perf takes the device, inode and path of a running process's file from the same place. */
static bool find_listed(struct sweep *sweep, const struct running_file *file)
{
	const struct proc_mapping *listed = &sweep->maps.mapping;

	if (file->pid != sweep->pid)
		enter_process(sweep, file->pid);
	while (listed->end <= file->start)
		if (!maps_reader_next(&sweep->maps))
			return false;
	return listed->start == file->start && listed->end == file->end && listed->file.inode != 0;
}

static int send_file(struct sweep *sweep, const struct running_file *file)
{
	struct sighting_note note = {.key.version = file->version, .start = file->start, .end = file->end};

	snprintf(note.path, sizeof(note.path), "%s", sweep->maps.path);
	note.key.version.id = sweep->maps.mapping.file;
	if (file_id_same_inode(&note.key.version.id, &file->version.backing))
		note.key.version.id = file->version.backing;
	note.time_ns = (uint64_t)now_ns(CLOCK_MONOTONIC);
	note.size = file->size;
	note.mtime_ns = file->mtime_ns;
	note.filesystem_magic = file->filesystem_magic;
	note.mount_namespace = file->mount_namespace;
	note.pid = note.record_pid = file->pid;
	return send_with_fds(STDIN_FILENO, &note, NOTE_HEADER_SIZE + strlen(note.path), NULL, 0, 0);
}

static int take_file(struct sweep *sweep, const struct running_file *file)
{
	struct running_file *kept;

	if ((sweep->uid != 0 && file->uid != sweep->uid) || tfind(file, &sweep->sent, compare_files) ||
	    !find_listed(sweep, file))
		return 0;
	kept = malloc(sizeof(*kept));
	if (!kept)
		return -ENOMEM;
	*kept = *file;
	if (!tsearch(kept, &sweep->sent, compare_files)) {
		free(kept);
		return -ENOMEM;
	}
	return send_file(sweep, file);
}

static int sweep_once(int iterator, uint32_t uid)
{
	_cleanup_(sweep_done) struct sweep sweep = {.uid = uid};
	struct running_file files[64];

	for (;;) {
		/* The kernel writes whole entries, so it also gives whole ones to a buffer of them. */
		ssize_t size = read(iterator, files, sizeof(files));

		/* The iterator pauses with EAGAIN after a million mappings. */
		if (size < 0 && errno != EAGAIN && errno != EINTR)
			return -errno;
		if (size == 0)
			return send_with_fds(STDIN_FILENO, "", 1, NULL, 0, 0);
		for (ssize_t i = 0; i < size / (ssize_t)sizeof(files[0]); i++) {
			int r = take_file(&sweep, &files[i]);

			if (r < 0)
				return r;
		}
	}
}

int sweep_serve(void)
{
	for (;;) {
		_cleanup_close_ int iterator = -1;
		struct sweep_request request;
		ssize_t size = receive_with_fds(STDIN_FILENO, &request, sizeof(request), &iterator, 1, 0);
		int r;

		if (size == 0)
			return 0;
		if (size != sizeof(request) || iterator < 0)
			return log_error_errno(size < 0 ? (int)size : EBADMSG,
			                       "Cannot receive a request: %m");
		r = sweep_once(iterator, request.uid);
		if (r < 0)
			return r == -EPIPE ? 0 : log_error_errno(r, "Cannot list the running programs: %m");
	}
}
