/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Our part of perf's build ID cache: each content once, as CACHE/[content]/HASH. entries.h makes it known to
 * perf. Any thread may call these, and several processes may share a cache. Errors are returned silently.
 */
#pragma once

#include "lib/fileid/copy.h"

#define CACHE_CONTENTS "[content]"

/* The most that is kept of a JIT's map, and of a jitdump. */
#define JIT_MAP_MAX_SIZE (UINT64_C(256) << 20)
#define JITDUMP_MAX_SIZE (UINT64_C(1) << 30)

enum cache_check {
	CACHE_CHECK_CHANGED, /* a copy is hashed only if its size or its time shows a change */
	CACHE_CHECK_ALL, /* for the verbs that keep files: each is hashed once, and a damaged entry goes */
};

struct cache;

/* Creates nothing yet. A NULL `directory` gives a NULL cache, which holds nothing. Returns 0 or -ENOMEM. */
int cache_new(const char *directory, enum cache_check check, struct cache **ret);
/* The same for reading one that is below `root_fd`, which must stay open. No link leads out of that. */
int cache_new_confined(int root_fd, const char *directory, struct cache **ret);
void cache_free(struct cache *cache);
DEFINE_CLEANUP(struct cache *, cache_free)

const char *cache_directory(const struct cache *cache);
enum cache_check cache_check_of(const struct cache *cache);

/*
 * Copies always leave a small reserve free. From now on they leave `bytes` more, if the cache is on the file
 * system of `path`. That may be a file that does not exist yet.
 */
void cache_leave_room(struct cache *cache, const char *path, uint64_t bytes);

/* `advance` gets the bytes that are copied from now on, or is NULL. Set it while no other thread copies. */
void cache_watch_copies(struct cache *cache, void (*advance)(uint64_t bytes));

/* Whether `bytes` more fit into this directory of the cache. */
bool cache_has_room(const struct cache *cache, int directory, uint64_t bytes);

/*
 * Copies `fd` in, unless an intact copy is there. Others can read the copy only if all could read the
 * original. `options` may be NULL. Returns 0, -ENOSPC if it would take the reserve, or as file_copy() does.
 */
int cache_store(struct cache *cache, int fd, const struct file_copy_options *options,
                struct content_hash *ret);

/* Sees the copy and its hash before it is stored. Returns 1 if it changed it, 0, or an error to drop it. */
typedef int (*cache_reviser)(int copy, const struct content_hash *hash, const void *userdata);

int cache_store_revised(struct cache *cache, int fd, const struct file_copy_options *options,
                        cache_reviser revise, const void *userdata, struct content_hash *ret);

/* Returns a descriptor, -ENOENT, -EBADMSG for a damaged copy, or another negative errno. */
int cache_open_content(struct cache *cache, const struct content_hash *hash);

/* The same for the content from which this content ID was made. */
int cache_open_by_content_id(struct cache *cache, const struct build_id *id);

/* Whether the open file has that content. Returns 0, -EBADMSG if not, or another negative errno. */
int cache_check_content(struct cache *cache, int fd, const struct content_hash *hash);

/* Lets all read a content that was made of nothing but public files. */
void cache_publish(struct cache *cache, const struct content_hash *hash);

/* Removes a content that a newer state has made needless, unless one of perf's entries has it. */
void cache_forget(struct cache *cache, const struct content_hash *hash);

/* The same if `fd` is a content that this run has stored or hashed. */
void cache_forget_file(struct cache *cache, int fd);

/*
 * Returns an O_PATH descriptor of a directory in the cache. No other user's symbolic link leads it astray,
 * and what root creates in a user's cache is that user's.
 */
int cache_open_directory(struct cache *cache, const char *relative, bool create);

/* Returns a descriptor for reading. A symbolic link or anything else but a regular file gives -EBADFD. */
int cache_open_file(int directory, const char *name);
