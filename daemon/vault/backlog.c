/* SPDX-License-Identifier: GPL-2.0-only */
/* Slot 0 is the header. A free slot is a hole, and takes no memory. */
#include "daemon/vault/backlog.h"

#include <assert.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>

#include "include/vault-notes.h"
#include "lib/array.h"
#include "lib/boot.h"
#include "lib/fileid/copy.h"
#include "lib/log.h"

#define SLOT_BYTES ((off_t)8192)
#define MAX_SLOTS 65536
#define FILE_NAME "vault-backlog"

struct backlog_header {
	struct id128 boot;
	uint32_t layout;
	uint16_t event_size, binary_size;
};

union backlog_note {
	__u64 kind;
	struct vault_event_note event;
	struct vault_binary_note binary;
};

static struct backlog_header our_header(void)
{
	return (struct backlog_header){
		.boot = boot_id_current(),
		.layout = VAULT_NOTES_LAYOUT,
		.event_size = sizeof(struct vault_event_note),
		.binary_size = sizeof(struct vault_binary_note),
	};
}

static bool has_our_header(int fd)
{
	struct backlog_header ours = our_header(), found;

	return pread(fd, &found, sizeof(found), 0) == sizeof(found) &&
	       memcmp(&found, &ours, sizeof(ours)) == 0;
}

int vault_backlog_create(void)
{
	int fd = memfd_create("vault-backlog", MFD_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

void vault_backlog_open(struct vault_backlog *backlog, int fd, const char *directory)
{
	const struct backlog_header header = our_header();
	_cleanup_close_ int file = -1;
	char path[PATH_MAX];
	off_t size;

	*backlog = (struct vault_backlog){.fd = -1};
	if (fd < 0)
		return;
	snprintf(path, sizeof(path), "%s/" FILE_NAME, directory);
	file = file_open_regular(path);
	if (!has_our_header(fd)) {
		if (ftruncate(fd, 0) < 0)
			return;
		if (file >= 0 && has_our_header(file) &&
		    file_copy(file, fd, &(struct file_copy_options){.max_size = MAX_SLOTS * SLOT_BYTES},
		              NULL) < 0)
			log_warning("Cannot read %s. Some of the files that were waiting are not kept.",
			            path);
		if (pwrite(fd, &header, sizeof(header), 0) != sizeof(header))
			return;
	}
	if (file >= 0)
		(void)unlink(path);

	size = lseek(fd, 0, SEEK_END);
	backlog->fd = fd;
	backlog->n_slots = size > 0 ? (uint32_t)((size - 1) / SLOT_BYTES) : 0;
}

void vault_backlog_close(struct vault_backlog *backlog, const char *directory)
{
	_cleanup_close_ int file = -1;
	char path[PATH_MAX];
	int r;

	if (backlog->n_slots > backlog->n_free) {
		snprintf(path, sizeof(path), "%s/" FILE_NAME, directory);
		file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
		r = file < 0 ? -errno : file_copy(backlog->fd, file, NULL, NULL);
		if (r < 0)
			log_warning_errno(r, "Cannot note the files that are waiting in %s: %m", path);
	}
	free(backlog->free_slots);
	*backlog = (struct vault_backlog){.fd = -1};
}

void vault_backlog_update(const struct vault_backlog *backlog, uint32_t slot, const void *note, size_t size)
{
	assert(size <= sizeof(union backlog_note));
	if (backlog->fd >= 0 && slot != BACKLOG_NO_SLOT &&
	    pwrite(backlog->fd, note, size, slot * SLOT_BYTES) < 0)
		log_debug_errno(errno, "Cannot keep a note for the next daemon: %m");
}

uint32_t vault_backlog_add(struct vault_backlog *backlog, const void *note, size_t size)
{
	uint32_t slot;

	if (backlog->fd < 0 || (backlog->n_free == 0 && backlog->n_slots + 1 >= MAX_SLOTS))
		return BACKLOG_NO_SLOT;
	slot = backlog->n_free > 0 ? backlog->free_slots[--backlog->n_free] : ++backlog->n_slots;
	vault_backlog_update(backlog, slot, note, size);
	return slot;
}

void vault_backlog_remove(struct vault_backlog *backlog, uint32_t slot)
{
	if (backlog->fd < 0 || slot == BACKLOG_NO_SLOT ||
	    fallocate(backlog->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, slot * SLOT_BYTES,
	              SLOT_BYTES) < 0 ||
	    !ARRAY_RESERVE(backlog->free_slots, backlog->free_room, backlog->n_free + 1))
		return;
	backlog->free_slots[backlog->n_free++] = slot;
	if (backlog->n_free == backlog->n_slots && ftruncate(backlog->fd, sizeof(struct backlog_header)) == 0)
		backlog->n_free = backlog->n_slots = 0;
}

void vault_backlog_replay(struct vault_backlog *backlog, void (*take)(void *userdata, const void *note),
                          void *userdata)
{
	const uint32_t inherited = backlog->n_slots;

	/* No slot is freed before the end, or a note that is added meanwhile could be replayed too. */
	for (int pass = 0; pass < 2; pass++)
		for (uint32_t slot = 1; slot <= inherited; slot++) {
			union backlog_note note;

			memset(&note, 0, sizeof(note));
			if (pread(backlog->fd, &note, sizeof(note) - 1, slot * SLOT_BYTES) > 0 &&
			    note.kind != 0 && (note.kind == VAULT_NOTE_EVENT) == (pass == 0))
				take(userdata, &note);
		}
	for (uint32_t slot = inherited; slot > 0; slot--)
		vault_backlog_remove(backlog, slot);
}
