/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/cache/entries.h"

#include <assert.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "lib/content-id.h"
#include "lib/fileid/twins.h"
#include "profile/cache/id-note.h"
#include "profile/cache/mend.h"
#include "profile/cache/paths.h"
#include "profile/cache/walk.h"

#define KALLSYMS_PATH "/[kernel.kallsyms]"
#define OTHER_PATH "/[other]"
#define DEBUG_NAME "debug"
/* Where the real debug file goes while a symbol file has its name. */
#define DISPLACED_DEBUG_NAME "debug.real"
#define HASH_SUFFIX ".hash"
#define ENTRY_NAME_SIZE 64
#define MAX_ATTEMPTS 8
#define LOCK_ATTEMPTS 1000
#define LOCK_PAUSE_US 2000

/* One file in the directory of an ID. */
struct entry_file {
	int fd; /* or why there is none that can be used */
	struct stat status;
	struct elf_outline outline;
	bool own; /* we made it, and it has `hash` */
	struct content_hash hash;
};

static void entry_file_close(struct entry_file *file)
{
	closep(&file->fd);
}
#define _cleanup_entry_file_ _cleanup_(entry_file_close)

static const char *name_of(const struct cache_key *key, char buffer[static ENTRY_NAME_SIZE])
{
	static const char *const names[] = {
		[CACHE_ELF] = "elf",   [CACHE_DEBUG] = DEBUG_NAME,    [CACHE_SYMBOL_FILE] = DEBUG_NAME,
		[CACHE_VDSO] = "vdso", [CACHE_KALLSYMS] = "kallsyms",
	};

	if (key->role != CACHE_KALLSYMS || id128_is_null(key->boot))
		return names[key->role];
	snprintf(buffer, ENTRY_NAME_SIZE, "kallsyms-%s", ID128_TO_HEX(key->boot));
	return buffer;
}

static const char *hash_name_of(const char *name, char buffer[static ENTRY_NAME_SIZE])
{
	snprintf(buffer, ENTRY_NAME_SIZE, "%.50s" HASH_SUFFIX, name);
	return buffer;
}

/* perf looks for kallsyms by its full name, and for all else through the link. */
static int open_id_directory(struct cache *cache, const struct cache_key *key)
{
	char hex[BUILD_ID_HEX_SIZE], path[PATH_MAX];
	int fd;

	if (key->id.size < 2)
		return -ENOENT;
	build_id_format(&key->id, hex);
	if (key->role == CACHE_KALLSYMS)
		snprintf(path, sizeof(path), "." KALLSYMS_PATH "/%s", hex);
	else
		snprintf(path, sizeof(path), ".build-id/%.2s/%s", hex, hex + 2);
	fd = cache_open_directory(cache, path, false);
	return fd == -ENOTDIR || fd == -ELOOP || fd == -EPERM ? -ENOENT : fd;
}

static bool read_hash(int directory, const char *name, struct content_hash *ret)
{
	char link[ENTRY_NAME_SIZE], hex[CONTENT_HASH_HEX_SIZE] = {};

	return readlinkat(directory, hash_name_of(name, link), hex, sizeof(hex) - 1) > 0 &&
	       content_hash_parse(hex, ret) >= 0;
}

/* What perf or an earlier release put there has no hash, so only its ID and its length can be checked. */
static int check_file(struct cache *cache, const struct cache_key *key, int fd, struct entry_file *file)
{
	int r = file->own ? cache_check_content(cache, fd, &file->hash) : 0;

	if (r < 0)
		return r;
	if (key->role == CACHE_KALLSYMS)
		return file->status.st_size > 0 ? 0 : -EBADMSG;
	if (!id_note_matches(fd, &key->id) || elf_outline_read(fd, &file->outline) < 0)
		return -EBADMSG;
	return file->own || file->outline.whole ? 0 : -EBADMSG;
}

static struct entry_file open_named(struct cache *cache, const struct cache_key *key, int directory,
                                    const char *name)
{
	_cleanup_close_ int fd = cache_open_file(directory, name);
	struct entry_file file = {.fd = fd == -EBADFD ? -EBADMSG : fd};
	int r;

	file.own = read_hash(directory, name, &file.hash);
	if (fd < 0)
		return file;
	r = fstat(fd, &file.status) < 0 ? -errno : check_file(cache, key, fd, &file);
	file.fd = r < 0 ? r : TAKE_FD(fd);
	return file;
}

static struct entry_file open_entry(struct cache *cache, const struct cache_key *key)
{
	_cleanup_close_ int directory = open_id_directory(cache, key);
	char buffer[ENTRY_NAME_SIZE];
	struct entry_file file;

	if (directory < 0)
		return (struct entry_file){.fd = directory};
	file = open_named(cache, key, directory, name_of(key, buffer));
	if (key->role == CACHE_DEBUG && (file.fd == -ENOENT || (file.fd >= 0 && file.outline.symbol_file))) {
		entry_file_close(&file);
		return open_named(cache, key, directory, DISPLACED_DEBUG_NAME);
	}
	if (key->role == CACHE_SYMBOL_FILE && file.fd >= 0 && !file.outline.symbol_file) {
		entry_file_close(&file);
		return (struct entry_file){.fd = -ENOENT};
	}
	return file;
}

static int open_lock(struct cache *cache)
{
	_cleanup_close_ int directory = cache_open_directory(cache, CACHE_CONTENTS, false);
	struct stat status;
	int fd;

	if (directory < 0)
		return directory;
	fd = openat(directory, "lock", O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
	if (fd >= 0 && geteuid() == 0 && fstat(directory, &status) == 0)
		(void)!fchown(fd, status.st_uid, status.st_gid);
	return fd >= 0 ? fd : cache_open_file(directory, "lock");
}

/* Keeps others from changing an entry until `ret` is closed. Without the lock, each step is still atomic. */
static void lock_entries(struct cache *cache, int *ret)
{
	*ret = open_lock(cache);
	/* The owner of the cache could hold it for ever, and so stop root. */
	for (int i = 0;
	     *ret >= 0 && i < LOCK_ATTEMPTS && flock(*ret, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
	     i++)
		usleep(LOCK_PAUSE_US);
}

/* Makes the ID's directory under `path`, and the link to it unless there is one that leads somewhere. */
static int create_id_directory_at(struct cache *cache, const struct cache_key *key, const char *path)
{
	_cleanup_close_ int directory = -1, links = -1, linked = -1;
	char hex[BUILD_ID_HEX_SIZE], target[PATH_MAX], parent[32];
	int r;

	build_id_format(&key->id, hex);
	snprintf(parent, sizeof(parent), ".build-id/%.2s", hex);
	if (format_path(target, "../..%s/%s", path, hex) < 0)
		return -ENAMETOOLONG;
	directory = cache_open_directory(cache, target + strlen("../../"), true);
	links = directory < 0 ? directory : cache_open_directory(cache, parent, true);
	if (links < 0)
		return links;
	linked = walk_to_directory(links, hex + 2, false);
	r = linked >= 0 ? 0 : walk_set_link(links, hex + 2, target);
	return r < 0 ? r : TAKE_FD(directory);
}

/* An ID has one directory, which may have been made for another path. */
static int create_id_directory(struct cache *cache, const struct cache_key *key)
{
	int fd = open_id_directory(cache, key);
	char path[PATH_MAX];

	if (fd != -ENOENT)
		return fd;
	if (key->role == CACHE_KALLSYMS || key->role == CACHE_VDSO)
		return create_id_directory_at(cache, key,
		                              key->role == CACHE_VDSO ? "/[vdso]" : KALLSYMS_PATH);
	if (key->path && format_path(path, "%.*s", path_length_when_linked(key->path), key->path) == 0 &&
	    path_is_tame(path))
		fd = create_id_directory_at(cache, key, path);
	return fd >= 0 ? fd : create_id_directory_at(cache, key, OTHER_PATH);
}

static void remove_named(int directory, const char *name)
{
	char link[ENTRY_NAME_SIZE];

	(void)unlinkat(directory, name, 0);
	(void)unlinkat(directory, hash_name_of(name, link), 0);
}

/* perf checks nothing but the ID, and would take wrong names from a damaged copy. */
static void remove_if_damaged(struct cache *cache, const struct cache_key *key)
{
	_cleanup_close_ int lock = -1, directory = open_id_directory(cache, key);
	_cleanup_entry_file_ struct entry_file file = {.fd = -1};
	char buffer[ENTRY_NAME_SIZE];

	lock_entries(cache, &lock);
	file = open_named(cache, key, directory, name_of(key, buffer));
	if (file.fd == -EBADMSG && file.own)
		remove_named(directory, name_of(key, buffer));
}

int cache_entry_open(struct cache *cache, const struct cache_key *key, struct cache_entry *ret)
{
	struct entry_file file = open_entry(cache, key);

	if (file.fd == -EBADMSG && cache_check_of(cache) == CACHE_CHECK_ALL)
		remove_if_damaged(cache, key);
	if (file.fd < 0)
		return file.fd;
	*ret = (struct cache_entry){.fd = file.fd, .hard_link = !file.own && file.status.st_nlink > 1};
	return 0;
}

/* For a file system without hard links, and a cache that spans several. */
static int copy_content(struct cache *cache, const struct content_hash *hash, int directory, const char *name)
{
	_cleanup_close_ int from = cache_open_content(cache, hash), to = -1;
	struct stat status;

	if (from < 0 || fstat(from, &status) < 0)
		return from < 0 ? from : -errno;
	if (!cache_has_room(cache, directory, (uint64_t)status.st_blocks * 512))
		return -ENOSPC;
	to = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, status.st_mode & 0644);
	return to < 0 ? -errno : file_copy(from, to, NULL, NULL);
}

/* The hash goes first and comes last, so that no file is ever seen with that of another. */
static int link_named(struct cache *cache, int directory, const char *name, const struct content_hash *hash)
{
	_cleanup_close_ int contents = cache_open_directory(cache, CACHE_CONTENTS, false);
	char hex[CONTENT_HASH_HEX_SIZE], temporary[TEMPORARY_NAME_SIZE], link[ENTRY_NAME_SIZE];
	int r;

	if (contents < 0)
		return contents;
	r = linkat(contents, content_hash_format(hash, hex), directory, temporary_name(temporary), 0);
	if (r < 0)
		r = copy_content(cache, hash, directory, temporary);
	if (r < 0) {
		(void)unlinkat(directory, temporary, 0);
		return r;
	}
	(void)unlinkat(directory, hash_name_of(name, link), 0);
	r = rename_temporary(directory, temporary, name);
	return r < 0 ? r : walk_set_link(directory, link, hex);
}

static int displace_debug_file(struct cache *cache, const struct cache_key *key, int directory)
{
	_cleanup_entry_file_ struct entry_file file = open_named(cache, key, directory, DEBUG_NAME);
	char hex[CONTENT_HASH_HEX_SIZE];

	if (file.fd < 0 || file.outline.symbol_file)
		return 0;
	remove_named(directory, DISPLACED_DEBUG_NAME);
	if (renameat(directory, DEBUG_NAME, directory, DISPLACED_DEBUG_NAME) < 0)
		return -errno;
	return file.own ? walk_set_link(directory, DISPLACED_DEBUG_NAME HASH_SUFFIX,
	                                content_hash_format(&file.hash, hex))
	                : 0;
}

static int link_entry(struct cache *cache, const struct cache_key *key, const struct content_hash *hash)
{
	_cleanup_close_ int directory = create_id_directory(cache, key);
	char buffer[ENTRY_NAME_SIZE];
	int r;

	if (directory < 0)
		return directory;
	r = key->role == CACHE_SYMBOL_FILE ? displace_debug_file(cache, key, directory) : 0;
	if (r >= 0)
		r = link_named(cache, directory, name_of(key, buffer), hash);
	if (r >= 0 && key->role == CACHE_DEBUG)
		remove_named(directory, DISPLACED_DEBUG_NAME);
	if (r >= 0 && key->role == CACHE_KALLSYMS && !id128_is_null(key->boot))
		r = link_named(cache, directory, "kallsyms", hash);
	return r;
}

/* The ID is in the first page, so a file that is being overwritten can show it and still be cut short. */
static int give_id(int copy, const struct content_hash *hash, const void *userdata)
{
	const struct cache_key *key = userdata;
	struct build_id found = id_note_read(copy);
	int r;

	if (build_id_compare(&found, &key->id) == 0)
		return 0;
	if (key->role == CACHE_ELF && !content_id_matches(&key->id, hash) && !id_note_matches(copy, &key->id))
		return -ESTALE;
	r = id_note_add(copy, &key->id);
	return r < 0 ? r : 1;
}

static int store(struct cache *cache, const struct cache_key *key, int fd, struct content_hash *ret)
{
	struct build_id found = id_note_read(fd);
	_cleanup_close_ int copy = -1;
	int r;

	if (key->role == CACHE_KALLSYMS)
		return cache_store(cache, fd, NULL, ret);
	if (build_id_compare(&found, &key->id) != 0)
		return cache_store_revised(cache, fd, NULL, give_id, key, ret);

	r = cache_store(cache, fd, NULL, ret);
	copy = r < 0 ? r : cache_open_content(cache, ret);
	return copy < 0 ? copy : id_note_matches(copy, &key->id) ? 0 : -ESTALE;
}

/* Returns the descriptor of the file that the entry should have, or -EEXIST if neither may give way. */
static int choose_twin(const struct cache_key *key, const struct entry_file *old, int fd)
{
	struct elf_outline outline;
	int r;

	if (old->fd < 0)
		return fd;
	/* The kernel patches its vdso for the CPU, which changes no symbol. */
	if (key->role == CACHE_VDSO || file_contents_equal(old->fd, fd))
		return old->fd;
	if (key->role == CACHE_KALLSYMS || key->role == CACHE_SYMBOL_FILE)
		return fd;

	r = elf_outline_read(fd, &outline);
	if (r < 0 || !outline.whole)
		return r < 0 ? r : -ESTALE;
	r = twins_compare(old->fd, fd);
	/* The caller has matched a debug file with the binary, which is more than the old one can show. */
	if (r <= 0)
		return key->role == CACHE_DEBUG ? fd : r < 0 ? r : -EEXIST;
	return outline.richness > old->outline.richness ? fd : old->fd;
}

static bool is_unchanged(struct cache *cache, const struct cache_key *key, const struct entry_file *old)
{
	_cleanup_entry_file_ struct entry_file now = open_entry(cache, key);

	return now.fd < 0 || (old->fd >= 0 && now.status.st_ino == old->status.st_ino);
}

/* A symbol file shows what the binary and its debug file, if there is one, show. */
static bool hides_nothing(struct cache *cache, const struct cache_key *key, enum cache_role role)
{
	_cleanup_entry_file_ struct entry_file file =
		open_entry(cache, &(struct cache_key){.id = key->id, .role = role});

	return file.fd >= 0 ? file.status.st_mode & S_IROTH : file.fd == -ENOENT && role == CACHE_DEBUG;
}

/* A copy of kallsyms serves the recordings that ended before its time. The nanoseconds are its seal. */
static void renew_kallsyms(const struct entry_file *old, int equal)
{
	struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, old->status.st_mtim};
	struct stat status;

	if (fstat(equal, &status) < 0 || status.st_mtim.tv_sec - 1 <= times[1].tv_sec)
		return;
	times[1].tv_sec = status.st_mtim.tv_sec - 1;
	(void)futimens(old->fd, times);
}

/* Returns -EAGAIN if another run changed the entry while the file was copied. */
static int try_put(struct cache *cache, const struct cache_key *key, int fd)
{
	_cleanup_entry_file_ struct entry_file old = open_entry(cache, key);
	int winner = choose_twin(key, &old, fd), r;
	_cleanup_close_ int lock = -1;
	struct content_hash hash = old.hash;

	if (winner < 0)
		return winner;
	if (winner == old.fd && old.own && key->role != CACHE_KALLSYMS)
		return 0;
	if (winner == old.fd && old.own)
		renew_kallsyms(&old, fd);
	r = store(cache, key, winner, &hash);
	if (r < 0)
		return r;
	/* A private copy of another user may be of another program. */
	if (old.fd == -EACCES && key->role == CACHE_ELF && old.own &&
	    memcmp(&hash, &old.hash, sizeof(hash)) != 0)
		return -EEXIST;
	if (key->role == CACHE_VDSO ||
	    (key->role == CACHE_SYMBOL_FILE && hides_nothing(cache, key, CACHE_ELF) &&
	     hides_nothing(cache, key, CACHE_DEBUG)))
		cache_publish(cache, &hash);

	lock_entries(cache, &lock);
	if (!is_unchanged(cache, key, &old))
		return -EAGAIN;
	r = link_entry(cache, key, &hash);
	/* These are made anew for each recording, and nothing else refers to them. */
	if (r >= 0 && old.own && (key->role == CACHE_KALLSYMS || key->role == CACHE_SYMBOL_FILE))
		cache_forget(cache, &old.hash);
	return r;
}

static int mend_copy(int copy, const struct content_hash *hash, const void *userdata)
{
	return mends_apply(copy, *(const unsigned *)userdata) ?: 1;
}

/* If it needs one of `mends`, it also gets those for the stubs, to spare a further copy. */
static int mend_entry(struct cache *cache, const struct cache_key *key, unsigned mends)
{
	_cleanup_entry_file_ struct entry_file old = open_entry(cache, key);
	_cleanup_close_ int lock = -1;
	struct content_hash hash;
	int r;

	if (old.fd < 0 || !mends_needed(old.fd, mends))
		return 0;
	mends |= MEND_STUBS;
	r = cache_store_revised(cache, old.fd, &(struct file_copy_options){.ctime_may_move = true}, mend_copy,
	                        &mends, &hash);
	if (r < 0)
		return r;
	if (old.own && old.status.st_mode & S_IROTH)
		cache_publish(cache, &hash);
	lock_entries(cache, &lock);
	if (!is_unchanged(cache, key, &old))
		return 0;
	r = link_entry(cache, key, &hash);
	/* A capture may refer to a file as it was, but never to a copy to which we have added a note. */
	if (r >= 0 && old.own && build_id_is_content_id(&key->id))
		cache_forget(cache, &old.hash);
	return r;
}

int cache_entry_mend_stubs(struct cache *cache, const struct build_id *id)
{
	_cleanup_entry_file_ struct entry_file symbol_file =
		open_entry(cache, &(struct cache_key){.id = *id, .role = CACHE_SYMBOL_FILE});
	int r = mend_entry(cache, &(struct cache_key){.id = *id, .role = CACHE_ELF}, MEND_STUBS);

	/* perf does not see the debug file behind a symbol file. */
	if (r < 0 || symbol_file.fd != -ENOENT)
		return r;
	return mend_entry(cache, &(struct cache_key){.id = *id, .role = CACHE_DEBUG}, MEND_STUBS);
}

int cache_entry_put(struct cache *cache, const struct cache_key *key, int fd)
{
	int r = -EAGAIN;

	assert(cache && fd >= 0);

	/* An ID of one byte leaves the link without a name. */
	if (key->id.size < 2)
		return -EINVAL;
	for (int i = 0; i < MAX_ATTEMPTS && r == -EAGAIN; i++)
		r = try_put(cache, key, fd);
	/* The copy with the note takes the place of the one that was captured. */
	if (r >= 0 && build_id_is_content_id(&key->id))
		cache_forget_file(cache, fd);
	if (r < 0 || key->role != CACHE_SYMBOL_FILE)
		return r;
	return mend_entry(cache, &(struct cache_key){.id = key->id, .role = CACHE_ELF}, MEND_HIDE_SYMTAB);
}
