/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/cache/cache.h"

#include <assert.h>
#include <fcntl.h>
#include <libgen.h>
#include <pthread.h>
#include <sodium.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "lib/content-id.h"
#include "lib/fileid/in-root.h"
#include "lib/hash-table.h"
#include "lib/nameless.h"
#include "profile/cache/paths.h"
#include "profile/cache/walk.h"

#define MAX_RESERVE_BYTES (UINT64_C(64) << 20)

struct checked_copy {
	struct {
		uint64_t device, inode;
	} key;
	struct content_hash hash;
};

struct cache {
	char *directory;
	enum cache_check check;
	int root_fd; /* -1 unless it is confined */
	void (*advance)(uint64_t bytes);

	/* The recording's file system is known by its size, since one btrfs has many device numbers. */
	_Atomic uint64_t recording_disk_bytes, recording_room;

	pthread_mutex_t lock; /* guards `checked` */
	htab_t checked;
};

/* A copy that has no name yet, or a temporary one where the file system needs that. */
struct new_copy {
	const struct cache *cache;
	const struct file_copy_options *options;
	int directory, fd;
	char temporary[TEMPORARY_NAME_SIZE];
};

static hashval_t hash_checked(const void *entry)
{
	const struct checked_copy *copy = entry;

	return hash_bytes(&copy->key, sizeof(copy->key), 0);
}

static int equal_checked(const void *left, const void *right)
{
	const struct checked_copy *a = left, *b = right;

	return a->key.device == b->key.device && a->key.inode == b->key.inode;
}

int cache_new(const char *directory, enum cache_check check, struct cache **ret)
{
	_cleanup_(cache_freep) struct cache *cache = NULL;

	*ret = NULL;
	if (!directory)
		return 0;
	cache = malloc(sizeof(*cache));
	if (!cache)
		return -ENOMEM;
	*cache = (struct cache){
		.directory = strdup(directory),
		.check = check,
		.root_fd = -1,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.checked = hash_table_new(hash_checked, equal_checked, free),
	};
	if (!cache->directory || !cache->checked || sodium_init() < 0)
		return -ENOMEM;
	*ret = TAKE_PTR(cache);
	return 0;
}

int cache_new_confined(int root_fd, const char *directory, struct cache **ret)
{
	int r = cache_new(directory, CACHE_CHECK_CHANGED, ret);

	if (*ret)
		(*ret)->root_fd = root_fd;
	return r;
}

void cache_free(struct cache *cache)
{
	if (!cache)
		return;
	htab_deletep(&cache->checked);
	free(cache->directory);
	free(cache);
}

const char *cache_directory(const struct cache *cache)
{
	return cache ? cache->directory : NULL;
}

enum cache_check cache_check_of(const struct cache *cache)
{
	return cache->check;
}

int cache_open_directory(struct cache *cache, const char *relative, bool create)
{
	_cleanup_close_ int top = -1;
	char path[PATH_MAX];

	assert(relative[0] != '/');

	if (!cache)
		return -ENOENT;
	if (cache->root_fd >= 0)
		return format_path(path, "/%s/%s", cache->directory, relative)
		               ?: path_open_in_root(cache->root_fd, path, LINKS_FOLLOWED);
	top = walk_to_directory(AT_FDCWD, cache->directory, create);
	return top < 0 ? top : walk_to_directory(top, relative, create);
}

int cache_open_file(int directory, const char *name)
{
	return file_open_regular_at(directory, name, O_NOFOLLOW);
}

void cache_leave_room(struct cache *cache, const char *path, uint64_t bytes)
{
	_cleanup_free_ char *copy = strdup(path);
	struct statvfs disk;

	if (!cache || !copy || (statvfs(path, &disk) < 0 && statvfs(dirname(copy), &disk) < 0))
		return;
	cache->recording_disk_bytes = (uint64_t)disk.f_blocks * disk.f_frsize;
	cache->recording_room = bytes;
}

void cache_watch_copies(struct cache *cache, void (*advance)(uint64_t bytes))
{
	cache->advance = advance;
}

bool cache_has_room(const struct cache *cache, int directory, uint64_t bytes)
{
	struct statvfs disk;
	uint64_t total;

	if (fstatvfs(directory, &disk) < 0 || disk.f_blocks == 0)
		return true;
	total = (uint64_t)disk.f_blocks * disk.f_frsize;
	if (total == cache->recording_disk_bytes)
		bytes += MIN(cache->recording_room, total);
	return (uint64_t)disk.f_bavail * disk.f_frsize >= bytes + MIN(MAX_RESERVE_BYTES, total / 10);
}

/*
 * A copy's mtime has nanoseconds that follow from its hash and its size. So any write shows without reading
 * the file, and the seconds still tell its age.
 */
static long seal_of(const struct content_hash *hash, const struct stat *status)
{
	uint64_t number;

	memcpy(&number, hash->bytes, sizeof(number));
	return (long)((number + (uint64_t)status->st_size) % 1000000000);
}

static bool recall_hash(struct cache *cache, const struct stat *status, struct content_hash *ret)
{
	struct checked_copy wanted = {.key = {.device = status->st_dev, .inode = status->st_ino}};
	const struct checked_copy *found;

	pthread_mutex_lock(&cache->lock);
	found = htab_find(cache->checked, &wanted);
	if (found)
		*ret = found->hash;
	pthread_mutex_unlock(&cache->lock);
	return found && status->st_mtim.tv_nsec == seal_of(ret, status);
}

static void remember_hash(struct cache *cache, const struct stat *status, const struct content_hash *hash)
{
	_cleanup_free_ struct checked_copy *copy = malloc(sizeof(*copy));
	void **slot;

	if (!copy)
		return;
	*copy = (struct checked_copy){.key = {.device = status->st_dev, .inode = status->st_ino},
	                              .hash = *hash};
	pthread_mutex_lock(&cache->lock);
	slot = htab_find_slot(cache->checked, copy, INSERT);
	if (slot) {
		free(*slot);
		*slot = TAKE_PTR(copy);
	}
	pthread_mutex_unlock(&cache->lock);
}

int cache_check_content(struct cache *cache, int fd, const struct content_hash *hash)
{
	struct content_hash found;
	struct stat status;
	int r;

	if (fstat(fd, &status) < 0)
		return -errno;
	if (cache->check == CACHE_CHECK_CHANGED && status.st_mtim.tv_nsec == seal_of(hash, &status))
		return 0;
	if (!recall_hash(cache, &status, &found)) {
		r = file_copy(fd, -1, &(struct file_copy_options){.ctime_may_move = true}, &found);
		if (r < 0)
			return r == -ESTALE ? -EBADMSG : r;
		remember_hash(cache, &status, &found);
	}
	return memcmp(&found, hash, sizeof(found)) == 0 ? 0 : -EBADMSG;
}

int cache_open_content(struct cache *cache, const struct content_hash *hash)
{
	_cleanup_close_ int directory = cache_open_directory(cache, CACHE_CONTENTS, false), fd = -1;
	char name[CONTENT_HASH_HEX_SIZE];
	int r;

	fd = directory < 0 ? directory : cache_open_file(directory, content_hash_format(hash, name));
	if (fd < 0)
		return fd == -EBADFD ? -EBADMSG : fd;
	r = cache_check_content(cache, fd, hash);
	return r < 0 ? r : TAKE_FD(fd);
}

int cache_open_by_content_id(struct cache *cache, const struct build_id *id)
{
	_cleanup_close_ int directory = cache_open_directory(cache, CACHE_CONTENTS, false);
	_cleanup_(closedirp) DIR *list = directory < 0 ? NULL : list_directory(directory, ".");
	struct content_hash hash;

	if (!list)
		return directory < 0 ? directory : -errno;
	for (const char *name; (name = next_in_directory(list));)
		if (content_hash_parse(name, &hash) >= 0 && content_id_matches(id, &hash))
			return cache_open_content(cache, &hash);
	return -ENOENT;
}

/* What root publishes in a user's cache becomes that user's, who could not link to it otherwise. */
static void publish(int directory, int fd)
{
	struct stat status;

	if (geteuid() == 0 && fstat(directory, &status) == 0)
		(void)!fchown(fd, status.st_uid, status.st_gid);
	(void)fchmod(fd, 0644);
}

void cache_publish(struct cache *cache, const struct content_hash *hash)
{
	_cleanup_close_ int directory = cache_open_directory(cache, CACHE_CONTENTS, false);
	_cleanup_close_ int fd = cache_open_content(cache, hash);

	if (fd >= 0)
		publish(directory, fd);
}

void cache_forget(struct cache *cache, const struct content_hash *hash)
{
	_cleanup_close_ int directory = cache_open_directory(cache, CACHE_CONTENTS, false);
	char name[CONTENT_HASH_HEX_SIZE];
	struct stat status;

	if (directory >= 0 &&
	    fstatat(directory, content_hash_format(hash, name), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	    status.st_nlink == 1)
		(void)unlinkat(directory, name, 0);
}

void cache_forget_file(struct cache *cache, int fd)
{
	struct content_hash hash;
	struct stat status;

	if (fstat(fd, &status) == 0 && recall_hash(cache, &status, &hash))
		cache_forget(cache, &hash);
}

static void new_copy_done(struct new_copy *copy)
{
	if (copy->temporary[0])
		(void)unlinkat(copy->directory, copy->temporary, 0);
	closep(&copy->fd);
	closep(&copy->directory);
}

static int new_copy_open(struct new_copy *copy)
{
	copy->fd = nameless_open(copy->directory);
	if (copy->fd != -EOPNOTSUPP)
		return MIN(copy->fd, 0);
	copy->fd = openat(copy->directory, temporary_name(copy->temporary),
	                  O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
	return copy->fd < 0 ? -errno : 0;
}

/* perf and other copies take room meanwhile. */
static int new_copy_advance(uint64_t bytes, void *userdata)
{
	const struct new_copy *copy = userdata;

	if (!cache_has_room(copy->cache, copy->directory, 0))
		return -ENOSPC;
	if (copy->cache->advance)
		copy->cache->advance(bytes);
	return copy->options->advance ? copy->options->advance(bytes, copy->options->userdata) : 0;
}

static bool is_stored(struct cache *cache, const struct content_hash *hash)
{
	_cleanup_close_ int fd = cache_open_content(cache, hash);
	struct stat status;

	/* The kernel lets nobody make a hard link to another user's file. */
	return fd >= 0 && fstat(fd, &status) == 0 && (geteuid() == 0 || status.st_uid == geteuid());
}

static int new_copy_commit(struct cache *cache, struct new_copy *copy, bool public,
                           const struct content_hash *hash)
{
	char name[CONTENT_HASH_HEX_SIZE];
	struct stat status;
	int r;

	if (fstat(copy->fd, &status) < 0)
		return -errno;
	if (public)
		publish(copy->directory, copy->fd);
	/* In the past, so that no write can come upon the same time. */
	(void)futimens(copy->fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT},
	                                             {.tv_sec = status.st_mtim.tv_sec - 1,
	                                              .tv_nsec = seal_of(hash, &status)}});
	remember_hash(cache, &status, hash);

	if (fd_link(copy->fd, copy->directory, content_hash_format(hash, name)) == 0 ||
	    is_stored(cache, hash))
		return 0;
	/* It replaces a bad copy, or has had a name all along. */
	r = copy->temporary[0] ? 0 : fd_link(copy->fd, copy->directory, temporary_name(copy->temporary));
	return r < 0 ? r : rename_temporary(copy->directory, copy->temporary, name);
}

/*
 * It copies before it looks whether the content is there. That reads the file once, while it still is the one
 * that ran, and a copy that is dropped at once never reaches the disk.
 */
int cache_store_revised(struct cache *cache, int fd, const struct file_copy_options *options,
                        cache_reviser revise, const void *userdata, struct content_hash *ret)
{
	static const struct file_copy_options defaults;
	_cleanup_(new_copy_done) struct new_copy copy = {
		.cache = cache, .options = options ?: &defaults, .directory = -1, .fd = -1};
	struct file_copy_options watched = *copy.options;
	struct stat status;
	int r;

	assert(cache && fd >= 0 && ret);

	if (fstat(fd, &status) < 0)
		return -errno;
	if (!revise && recall_hash(cache, &status, ret) && is_stored(cache, ret))
		return 0;
	copy.directory = cache_open_directory(cache, CACHE_CONTENTS, true);
	if (copy.directory < 0)
		return copy.directory;
	if (!cache_has_room(cache, copy.directory, (uint64_t)MIN(status.st_size, status.st_blocks * 512))) {
		r = revise ? -ENOSPC : file_copy(fd, -1, options, ret);
		return r < 0 ? r : is_stored(cache, ret) ? 0 : -ENOSPC;
	}

	watched.advance = new_copy_advance;
	watched.userdata = &copy;
	r = new_copy_open(&copy);
	if (r >= 0)
		r = file_copy(fd, copy.fd, &watched, ret);
	if (r >= 0 && revise)
		r = revise(copy.fd, ret, userdata);
	if (r > 0)
		r = file_copy(copy.fd, -1, NULL, ret);
	return r < 0 ? r : new_copy_commit(cache, &copy, file_is_public(fd), ret);
}

int cache_store(struct cache *cache, int fd, const struct file_copy_options *options,
                struct content_hash *ret)
{
	return cache_store_revised(cache, fd, options, NULL, NULL, ret);
}
