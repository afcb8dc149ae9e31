/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/vault/intake.h"

#include <linux/magic.h>

#include "lib/clock.h"

static struct version_key version_key_for(struct file_version version, uint64_t size, int64_t mtime_ns,
                                          uint32_t magic, const char *path)
{
	/* Each container's overlay gives the same inode another name. */
	version.id = (struct file_id){};
	/* Snapshots share their identities, and two may be written within one tick of the clock. */
	if (magic != EXT4_SUPER_MAGIC && magic != XFS_SUPER_MAGIC && magic != TMPFS_MAGIC)
		version.id.generation = path_hash(path);
	return (struct version_key){
		.version = version, .size = size, .mtime_ns = mtime_ns, .filesystem_magic = magic};
}

struct store_entry vault_entry_for(struct vault_binary_note *note)
{
	struct sighting_note *seen = &note->sighting;

	return (struct store_entry){
		.recorder = seen->key.recorder,
		.key = version_key_for(seen->key.version, seen->size, seen->mtime_ns, seen->filesystem_magic,
	                               seen->path),
		.binary = {.path = seen->path,
	                   .file = seen->key.version.id,
	                   .ctime_ns = seen->key.version.ctime_ns,
	                   .size = seen->size,
	                   .id = build_id_make(note->id, note->id_size),
	                   .uid = seen->key.uid,
	                   .owner = VAULT_OWNER_UNKNOWN,
	                   .first_ns = seen->time_ns},
		.payer = vault_note_payer(note),
		.readable = seen->key.uid == 0,
		.seen_usec = (uint64_t)(now_ns(CLOCK_REALTIME) / NS_PER_USEC),
	};
}

void vault_copy_prepare(struct vault_copy *copy, const struct worker_reply *reply)
{
	const struct file_state *state = &reply->state;
	struct store_entry *entry = &copy->entry;

	if (reply->path[0]) {
		entry->key = version_key_for(
			(struct file_version){.backing = state->id, .ctime_ns = state->ctime_ns}, state->size,
			state->mtime_ns, state->filesystem_magic, reply->path);
		entry->binary.ctime_ns = state->ctime_ns;
		entry->binary.size = state->size;
	}
	entry->binary.owner = reply->access.has_owner ? reply->access.owner : VAULT_OWNER_UNKNOWN;
	entry->binary.public = reply->access.public;
	entry->readable |= reply->access.readable;
	/* A FUSE server can give a file any identity. */
	if (!reply->proven || entry->key.filesystem_magic == FUSE_SUPER_MAGIC)
		entry->doubt = entry->seen_usec;
	copy->request = (struct copy_request){
		.size = entry->key.size,
		.mtime_ns = entry->key.mtime_ns,
		.ctime_ns = state->ctime_ns,
		.id = entry->binary.id,
		.is_binary = entry->binary.kind == VAULT_KIND_BINARY,
	};
}

void vault_intake_count(struct vault_intake *intake, const struct vault_copy *copy)
{
	if (copy->entry.binary.reason != REASON_NONE) {
		intake->not_kept[copy->entry.binary.reason]++;
	} else if (copy->was_copied) {
		intake->copied_files++;
		intake->copied_bytes += copy->entry.binary.size;
	}
}
