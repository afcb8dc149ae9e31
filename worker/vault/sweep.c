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
	struct sweep_request request;
	uint32_t last_jit;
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
	if (sweep->request.uid != 0 && !process_belongs_to(pid, sweep->request.uid))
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

/* A process in a namespace below the recorder's has a third pid there, which we do not know. */
static uint32_t pid_in_records(const struct sweep *sweep, const struct running_file *file)
{
	if (sweep->request.pid_namespace == 0)
		return file->pid;
	return file->pid_namespace == sweep->request.pid_namespace ? file->process.inner_pid : 0;
}

static int send_note(const struct sweep *sweep, const struct running_file *file, enum vault_note_kind kind)
{
	struct vault_binary_note note = {.kind = kind, .owner = file->owner, .process = file->process};
	struct sighting_note *seen = &note.sighting;

	if (kind != VAULT_NOTE_JIT) {
		snprintf(seen->path, sizeof(seen->path), "%s", sweep->maps.path);
		seen->key.version = file->version;
		seen->key.version.id = file_id_same_inode(&sweep->maps.mapping.file, &file->version.backing)
		                               ? file->version.backing
		                               : sweep->maps.mapping.file;
	}
	seen->time_ns = (uint64_t)now_ns(CLOCK_MONOTONIC);
	seen->start = file->start;
	seen->end = file->end;
	seen->size = file->size;
	seen->mtime_ns = file->mtime_ns;
	seen->filesystem_magic = file->filesystem_magic;
	seen->mount_namespace = file->mount_namespace;
	seen->pid = file->pid;
	seen->record_pid = pid_in_records(sweep, file);
	return send_with_fds(STDIN_FILENO, &note,
	                     offsetof(struct vault_binary_note, sighting.path) + strlen(seen->path), NULL, 0,
	                     0);
}

static int take_file(struct sweep *sweep, const struct running_file *file)
{
	const uint32_t uid = sweep->request.uid;
	struct running_file *kept;

	if (uid != 0 && file->process.uid != uid)
		return 0;
	if (file->version.backing.inode == 0) {
		if (TAKE_VALUE(sweep->last_jit, file->pid) == file->pid ||
		    (uid != 0 && !process_belongs_to(file->pid, uid)))
			return 0;
		return send_note(sweep, file, VAULT_NOTE_JIT);
	}
	if (tfind(file, &sweep->sent, compare_files) || !find_listed(sweep, file))
		return 0;
	kept = malloc(sizeof(*kept));
	if (!kept)
		return -ENOMEM;
	*kept = *file;
	if (!tsearch(kept, &sweep->sent, compare_files)) {
		free(kept);
		return -ENOMEM;
	}
	return send_note(sweep, file, VAULT_NOTE_RUNNING);
}

static int sweep_once(int iterator, const struct sweep_request *request)
{
	_cleanup_(sweep_done) struct sweep sweep = {.request = *request};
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
		r = sweep_once(iterator, &request);
		if (r < 0)
			return r == -EPIPE ? 0 : log_error_errno(r, "Cannot list the running programs: %m");
	}
}
