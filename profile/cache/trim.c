/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/cache/trim.h"

#include <fcntl.h>

#include "lib/array.h"
#include "lib/clock.h"
#include "profile/cache/jit-store.h"
#include "profile/cache/paths.h"
#include "profile/cache/walk.h"

#define LINKS ".build-id"
#define LINK_TO_TOP "../../"
#define BLOCK_BYTES 512

enum item_kind {
	ITEM_ID,
	ITEM_CONTENT, /* that no entry has */
	ITEM_RECORDING,
	ITEM_RUN,
};

struct trim_item {
	int64_t needed_ns;
	enum item_kind kind;
	char name[CONTENT_HASH_HEX_SIZE];
};

struct trim {
	struct cache *cache;
	struct trim_item *items;
	size_t n_items, room;
	uint64_t bytes;
};

static int open_links(struct cache *cache, const char *hex)
{
	char path[sizeof(LINKS "/xx")];

	snprintf(path, sizeof(path), LINKS "/%.2s", hex);
	return cache_open_directory(cache, path, false);
}

/* The bytes of the files in the directory that have at most `max_links` names. */
static uint64_t count_bytes(int parent, const char *name, nlink_t max_links)
{
	_cleanup_(closedirp) DIR *list = list_directory(parent, name);
	struct stat status;
	uint64_t bytes = 0;

	for (const char *member; (member = next_in_directory(list));)
		if (fstatat(dirfd(list), member, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		    status.st_nlink <= max_links)
			bytes += (uint64_t)status.st_blocks * BLOCK_BYTES;
	return bytes;
}

static uint64_t forget_content(struct cache *cache, const char *hex)
{
	_cleanup_close_ int contents = cache_open_directory(cache, CACHE_CONTENTS, false);
	struct content_hash hash;
	struct stat status;

	if (content_hash_parse(hex, &hash) < 0 || fstatat(contents, hex, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return 0;
	cache_forget(cache, &hash);
	return status.st_nlink == 1 ? (uint64_t)status.st_blocks * BLOCK_BYTES : 0;
}

/* Each of our files has a link beside it with its hash. The files of perf or an earlier release stay. */
static uint64_t remove_own_files(struct cache *cache, int directory)
{
	_cleanup_(closedirp) DIR *list = list_directory(directory, ".");
	uint64_t bytes = 0;

	for (const char *link; (link = next_in_directory(list));) {
		char hex[CONTENT_HASH_HEX_SIZE] = {}, file[NAME_MAX + 1];
		const char *suffix = strrchr(link, '.');

		if (!suffix || readlinkat(directory, link, hex, sizeof(hex) - 1) < 0)
			continue;
		snprintf(file, sizeof(file), "%.*s", (int)(suffix - link), link);
		(void)unlinkat(directory, link, 0);
		(void)unlinkat(directory, file, 0);
		bytes += forget_content(cache, hex);
	}
	return bytes;
}

static void remove_empty_directories(struct cache *cache, char *path)
{
	for (char *slash; (slash = strrchr(path, '/'));) {
		_cleanup_close_ int parent = -1;

		*slash = '\0';
		parent = cache_open_directory(cache, path + 1, false);
		if (unlinkat(parent, slash + 1, AT_REMOVEDIR) < 0 || slash == path)
			return;
	}
}

static uint64_t remove_id(struct cache *cache, const char *hex)
{
	_cleanup_close_ int links = open_links(cache, hex), directory = -1;
	char target[PATH_MAX] = {}, *path = target + strlen(LINK_TO_TOP) - 1;
	uint64_t bytes;

	/* The owner of the cache must not be able to aim root at another directory. */
	if (readlinkat(links, hex + 2, target, sizeof(target) - 1) < 0 ||
	    strncmp(target, LINK_TO_TOP, strlen(LINK_TO_TOP)) != 0 || strstr(path, "/../") ||
	    path[1] == '/' || !streq(strrchr(path, '/') + 1, hex))
		return 0;
	directory = cache_open_directory(cache, path + 1, false);
	bytes = remove_own_files(cache, directory);
	remove_empty_directories(cache, path);
	if (faccessat(links, hex + 2, F_OK, 0) < 0)
		(void)unlinkat(links, hex + 2, 0);
	return bytes;
}

uint64_t cache_remove_id(struct cache *cache, const struct build_id *id)
{
	char hex[BUILD_ID_HEX_SIZE];

	return id->size < 2 ? 0 : remove_id(cache, build_id_format(id, hex));
}

void cache_mark_needed(struct cache *cache, const struct build_id *id)
{
	char hex[BUILD_ID_HEX_SIZE];
	_cleanup_close_ int links = id->size < 2 ? -1 : open_links(cache, build_id_format(id, hex));

	if (links >= 0)
		(void)utimensat(links, hex + 2, NULL, AT_SYMLINK_NOFOLLOW);
}

/* The name of an item is `prefix` and then that of the member. */
static void list_items(struct trim *trim, const char *directory, enum item_kind kind, const char *prefix)
{
	_cleanup_close_ int fd = cache_open_directory(trim->cache, directory, false);
	_cleanup_(closedirp) DIR *list = list_directory(fd, ".");
	struct stat status;

	for (const char *member; (member = next_in_directory(list));) {
		struct trim_item item = {.kind = kind};

		if (fstatat(fd, member, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
		    format_path(item.name, "%s%s", prefix, member) < 0)
			continue;
		trim->bytes += (uint64_t)status.st_blocks * BLOCK_BYTES;
		if (kind == ITEM_RECORDING || kind == ITEM_RUN)
			trim->bytes += count_bytes(fd, member, 1);
		item.needed_ns = timespec_ns(&status.st_ctim);
		if ((kind != ITEM_CONTENT || status.st_nlink == 1) &&
		    ARRAY_RESERVE(trim->items, trim->room, trim->n_items + 1))
			trim->items[trim->n_items++] = item;
	}
}

static void list_ids(struct trim *trim)
{
	for (unsigned first = 0; first <= UINT8_MAX; first++) {
		char directory[sizeof(LINKS "/xx")];

		snprintf(directory, sizeof(directory), LINKS "/%02x", first);
		list_items(trim, directory, ITEM_ID, directory + strlen(LINKS "/"));
	}
}

static uint64_t remove_item(struct cache *cache, const struct trim_item *item)
{
	_cleanup_close_ int runs = -1;
	uint64_t bytes;

	if (item->kind == ITEM_ID)
		return remove_id(cache, item->name);
	if (item->kind == ITEM_CONTENT)
		return forget_content(cache, item->name);
	if (item->kind == ITEM_RECORDING)
		return jit_store_forget(cache, item->name);
	runs = cache_open_directory(cache, CACHE_RUNS, false);
	bytes = count_bytes(runs, item->name, 1);
	walk_remove_directory(runs, item->name);
	return bytes;
}

static int compare_items(const void *a, const void *b)
{
	return COMPARE(((const struct trim_item *)a)->needed_ns, ((const struct trim_item *)b)->needed_ns);
}

struct cache_trimmed cache_trim(struct cache *cache, uint64_t max_bytes, int64_t spare_after_ns,
                                const char *own_run)
{
	_cleanup_close_ int jits = cache_open_directory(cache, CACHE_JITS, false);
	struct trim trim = {.cache = cache, .bytes = count_bytes(jits, ".", (nlink_t)-1)};
	struct cache_trimmed trimmed = {};

	list_items(&trim, CACHE_CONTENTS, ITEM_CONTENT, "");
	list_items(&trim, CACHE_RECORDINGS, ITEM_RECORDING, "");
	list_items(&trim, CACHE_RUNS, ITEM_RUN, "");
	if (trim.bytes > max_bytes)
		list_ids(&trim);
	if (trim.n_items > 0)
		qsort(trim.items, trim.n_items, sizeof(*trim.items), compare_items);

	for (size_t i = 0; i < trim.n_items && trim.bytes > max_bytes + trimmed.bytes_freed; i++) {
		const struct trim_item *item = &trim.items[i];
		uint64_t bytes;

		if (item->needed_ns > spare_after_ns)
			break;
		bytes = streq(item->name, own_run) ? 0 : remove_item(cache, item);
		trimmed.bytes_freed += bytes;
		trimmed.n_removed += bytes > 0;
	}
	free(trim.items);
	trimmed.bytes_left = trim.bytes - MIN(trim.bytes, trimmed.bytes_freed);
	return trimmed;
}
