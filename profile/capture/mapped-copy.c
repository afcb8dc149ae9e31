/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/capture/mapped-copy.h"

#include <fcntl.h>

#include "lib/clock.h"
#include "lib/fileid/debug-file.h"
#include "lib/fileid/proc.h"
#include "profile/cache/entries.h"
#include "profile/cache/paths.h"
#include "profile/cache/trim.h"

#define MAX_ATTEMPTS 3

/*
 * A new ctime may hide a write that put the mtime back. It is harmless if a link came or went, as in a
 * deploy, or if the file's ID will show what it is.
 */
static int follow_version(struct mapped_copy *copy)
{
	const struct file_state *before = &copy->state;
	struct file_state now;
	int r = file_identify(copy->fd, &now);

	if (r < 0)
		return r;
	if (now.stat_inode != before->stat_inode || now.size != before->size ||
	    now.mtime_ns != before->mtime_ns || now.id.generation != before->id.generation ||
	    (now.ctime_ns != before->ctime_ns && now.links == before->links &&
	     copy->file.status != ELFID_FOUND))
		return -ESTALE;
	copy->state = now;
	return 0;
}

void mapped_copy_open(struct mapped_copy *copy)
{
	_cleanup_close_ int root_fd = -1, stored = -1;
	char path[PATH_MAX];

	stored = copy->file.has_copy ? cache_open_content(copy->cache, &copy->file.hash) : -ENOENT;
	copy->file.has_copy = stored >= 0;
	if (copy->fd < 0)
		copy->fd = stored >= 0 ? TAKE_FD(stored)
		                       : open_mapped_or_named(copy->pid, copy->address, copy->path);
	if (copy->fd < 0 || format_path(path, "%.*s", path_length_when_linked(copy->path), copy->path) < 0)
		return;

	root_fd = proc_open(copy->pid, "root", O_PATH | O_DIRECTORY);
	copy->searched = root_fd >= 0;
	if (root_fd < 0)
		root_fd = proc_open(0, "root", O_PATH | O_DIRECTORY);
	copy->debug_fd = debug_file_find(&(struct debug_search){
		.binary = copy->fd, .path = path, .open = open_below_root, .userdata = &root_fd});
}

static bool has_entry(struct cache *cache, const struct cache_key *key)
{
	struct cache_entry entry;

	return key->id.size > 0 && cache_entry_open(cache, key, &entry) >= 0 && close(entry.fd) == 0;
}

/* A file whose ID is in the cache most often is there itself, and then reading it is enough. */
static int store(struct mapped_copy *copy, int fd, bool id_is_known, struct content_hash *ret)
{
	_cleanup_close_ int stored = -1;

	if (id_is_known) {
		int r = file_copy(fd, -1, &copy->options, ret);

		if (r < 0)
			return r;
		stored = cache_open_content(copy->cache, ret);
	}
	return stored >= 0 ? 0 : cache_store(copy->cache, fd, &copy->options, ret);
}

/* With the entry, perf finds the file even if `record` is killed. */
static int publish(struct cache *cache, const struct cache_key *key, const struct content_hash *hash)
{
	_cleanup_close_ int fd = key->id.size > 0 ? cache_open_content(cache, hash) : -ENODATA;

	return fd < 0 ? fd : cache_entry_put(cache, key, fd);
}

static bool was_stored_since(struct cache *cache, const struct content_hash *hash, int64_t since_ns)
{
	_cleanup_close_ int fd = cache_open_content(cache, hash);
	struct statx status;

	return fd >= 0 && statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &status) == 0 &&
	       (status.stx_mask & STATX_BTIME) && statx_ns(status.stx_btime) >= since_ns;
}

static int store_binary(struct mapped_copy *copy, const struct cache_key *key)
{
	int64_t began_ns = now_ns(CLOCK_REALTIME_COARSE);
	bool known = has_entry(copy->cache, key);
	int r = -ESTALE;

	copy->options.state = &copy->state;
	for (int i = 0; i < MAX_ATTEMPTS && r == -ESTALE && follow_version(copy) >= 0; i++)
		r = store(copy, copy->fd, known, &copy->file.hash);
	copy->options.state = NULL;
	copy->is_new = r >= 0 && !known && was_stored_since(copy->cache, &copy->file.hash, began_ns);
	return r;
}

void mapped_copy_store(struct mapped_copy *copy)
{
	struct captured_file *file = &copy->file;
	struct cache_key key = {.role = CACHE_ELF, .path = copy->path};
	int published = -ENOENT;

	if (file->status == ELFID_FOUND)
		key.id = file->id;
	copy->error = copy->fd < 0 ? -ESTALE : file->has_copy ? 0 : store_binary(copy, &key);
	if (copy->error >= 0) {
		published = publish(copy->cache, &key, &file->hash);
		if (published == -ESTALE)
			copy->error = published;
		file->has_copy = copy->error >= 0;
	}

	key.role = CACHE_DEBUG;
	if (copy->error >= 0 && copy->debug_fd >= 0) {
		copy->error = store(copy, copy->debug_fd, has_entry(copy->cache, &key), &file->debug_hash);
		file->has_debug_copy = copy->error >= 0;
		if (file->has_debug_copy && published >= 0)
			(void)publish(copy->cache, &key, &file->debug_hash);
	}
	closep(&copy->fd);
	closep(&copy->debug_fd);
	copy->fd = copy->debug_fd = -1;
}

void mapped_copy_withdraw(struct mapped_copy *copy)
{
	_cleanup_file_ struct open_file original = {.fd = -1};
	struct captured_file *file = &copy->file;

	copy->searched = true;
	if (open_file_at(&original, copy->path) || original.state.stat_inode != copy->state.stat_inode ||
	    original.state.ctime_ns != copy->state.ctime_ns)
		return;
	if (file->status == ELFID_FOUND)
		cache_remove_id(copy->cache, &file->id);
	cache_forget(copy->cache, &file->hash);
	file->has_copy = file->has_debug_copy = false;
	copy->error = -ENOSPC;
}
