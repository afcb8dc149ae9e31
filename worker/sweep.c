/* SPDX-License-Identifier: GPL-2.0-only */
#include "worker/sweep.h"

#include <inttypes.h>
#include <search.h>

#include "include/vault-notes.h"
#include "include/vault-worker.h"
#include "include/worker.h"
#include "lib/clock.h"
#include "lib/descriptors.h"
#include "lib/log.h"
#include "worker/access.h"

struct sweep {
	uint32_t uid;
	void *sent; /* a tree of struct running_file */

	/* A process's mappings come in the order of its maps file, so that is read only once. */
	uint32_t pid;
	FILE *maps;
	char *line;
	size_t line_size;
	struct sighting_note listed; /* the last line that was read */
};

static void sweep_done(struct sweep *sweep)
{
	tdestroy(sweep->sent, free);
	fclosep(&sweep->maps);
	free(sweep->line);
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
	char path[32];

	fclosep(&sweep->maps);
	sweep->maps = NULL;
	sweep->pid = pid;
	sweep->listed.end = 0;
	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/maps", pid);
	if (sweep->uid == 0 || process_belongs_to(pid, sweep->uid))
		sweep->maps = fopen(path, "re");
}

/* perf takes the device, inode and path of a running process's file from the same place. */
static bool find_listed(struct sweep *sweep, const struct running_file *file)
{
	struct sighting_note *listed = &sweep->listed;

	if (file->pid != sweep->pid)
		enter_process(sweep, file->pid);
	while (sweep->maps && listed->end <= file->start &&
	       getline(&sweep->line, &sweep->line_size, sweep->maps) > 0) {
		unsigned long long inode;
		unsigned int major, minor;
		int path = 0;

		if (sscanf(sweep->line, "%llx-%llx %*s %*s %x:%x %llu %n", &listed->start, &listed->end,
		           &major, &minor, &inode, &path) != 5)
			return false;
		listed->key.version.id = file_id_make(major, minor, inode, 0);
		snprintf(listed->path, sizeof(listed->path), "%.*s", (int)strcspn(sweep->line + path, "\n"),
		         sweep->line + path);
	}
	return listed->start == file->start && listed->end == file->end && listed->key.version.id.inode != 0;
}

static int send_file(struct sweep *sweep, const struct running_file *file)
{
	struct sighting_note note = sweep->listed;

	note.key.version = file->version;
	note.key.version.id = sweep->listed.key.version.id;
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
