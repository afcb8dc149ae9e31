/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/cache/capture-index.h"

#include <assert.h>
#include <fcntl.h>
#include <sodium.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "lib/array.h"
#include "lib/log.h"
#include "profile/cache/paths.h"
#include "profile/cache/walk.h"

#define INDEX_NAME "index"
/* Enough for most runs, so that a disk that fills up costs no entry. */
#define RESERVED_BYTES (128 << 10)
#define MAX_ENTRIES (1 << 23)

static_assert(sizeof(struct index_entry) == 128, "no entry lies across two pages");

struct retired_slot {
	uint32_t slot;
	uint64_t until;
};

uint64_t index_path_key(const char *path)
{
	static const uint8_t key[crypto_shorthash_KEYBYTES];
	uint64_t hash;

	crypto_shorthash((uint8_t *)&hash, (const uint8_t *)path, (size_t)path_length_when_linked(path), key);
	return hash;
}

static int open_run_directory(struct cache *cache, struct id128 id, bool create)
{
	char path[sizeof(CACHE_RUNS "/") + ID128_HEX_SIZE];

	snprintf(path, sizeof(path), CACHE_RUNS "/%s", ID128_TO_HEX(id));
	return cache_open_directory(cache, path, create);
}

static int create_on_disk(struct cache *cache, struct capture_run *run)
{
	run->directory = open_run_directory(cache, run->id, true);
	if (run->directory < 0)
		return run->directory;
	run->index = openat(run->directory, INDEX_NAME, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
	if (run->index < 0)
		return -errno;
	if (fallocate(run->index, FALLOC_FL_KEEP_SIZE, 0, RESERVED_BYTES) < 0 && errno != EOPNOTSUPP)
		return -errno;
	return 0;
}

int capture_run_create(struct cache *cache, struct capture_run *run)
{
	int r;

	uuid_generate_random(run->id.bytes);
	r = create_on_disk(cache, run);
	if (r >= 0)
		return 0;
	if (cache)
		log_debug_errno(r, "Cannot note in %s what is captured: %m", cache_directory(cache));
	capture_run_end(cache, run, false);
	run->index = memfd_create("buildidctl-index", MFD_CLOEXEC);
	return run->index < 0 ? -errno : 0;
}

int capture_run_find(struct cache *cache, bool (*accept)(const struct index_entry *header, void *userdata),
                     void *userdata, struct capture_run *run)
{
	_cleanup_close_ int runs = cache_open_directory(cache, CACHE_RUNS, false);
	_cleanup_(closedirp) DIR *list = list_directory(runs, ".");
	struct index_entry header;

	for (const char *name; (name = next_in_directory(list));) {
		if (id128_parse(name, &run->id) < 0)
			continue;
		run->directory = open_run_directory(cache, run->id, false);
		run->index = cache_open_file(run->directory, INDEX_NAME);
		if (pread(run->index, &header, sizeof(header), 0) == sizeof(header) &&
		    accept(&header, userdata))
			return 0;
		capture_run_close(run);
	}
	return -ENOENT;
}

void capture_run_end(struct cache *cache, struct capture_run *run, bool keep)
{
	_cleanup_close_ int runs = run->directory < 0 ? -1 : cache_open_directory(cache, CACHE_RUNS, false);

	if (runs >= 0 && keep)
		(void)!ftruncate(run->index, lseek(run->index, 0, SEEK_END));
	else if (runs >= 0)
		walk_remove_directory(runs, ID128_TO_HEX(run->id));
	capture_run_close(run);
}

void capture_run_close(struct capture_run *run)
{
	closep(&run->directory);
	closep(&run->index);
	run->directory = run->index = -1;
}

/* This kind of lock belongs to the process, so it also works on a descriptor that two of them share. */
static void set_lock(int fd, short type)
{
	while (fcntl(fd, F_SETLKW, &(struct flock){.l_type = type}) < 0 && errno == EINTR)
		;
}

static int read_locked(int fd, struct index_entry **ret, size_t *ret_count)
{
	_cleanup_free_ struct index_entry *entries = NULL;
	struct stat status;
	size_t count;
	ssize_t size;

	if (fstat(fd, &status) < 0)
		return -errno;
	count = MIN((size_t)status.st_size / sizeof(*entries), MAX_ENTRIES);
	entries = calloc(count + 1, sizeof(*entries));
	if (!entries)
		return -ENOMEM;
	size = pread(fd, entries, count * sizeof(*entries), 0);
	if (size < 0)
		return -errno;
	if (entries->kind != INDEX_HEADER || entries->header.format != INDEX_FORMAT)
		return -EBADMSG;
	*ret_count = (size_t)size / sizeof(*entries);
	*ret = TAKE_PTR(entries);
	return 0;
}

int index_read(int fd, struct index_entry **ret, size_t *ret_count)
{
	int r;

	set_lock(fd, F_RDLCK);
	r = read_locked(fd, ret, ret_count);
	set_lock(fd, F_UNLCK);
	return r;
}

void index_lock(struct index_writer *writer)
{
	if (!TAKE_VALUE(writer->locked, true))
		set_lock(writer->fd, F_WRLCK);
}

void index_unlock(struct index_writer *writer)
{
	if (TAKE_VALUE(writer->locked, false))
		set_lock(writer->fd, F_UNLCK);
}

static void write_slot(struct index_writer *writer, uint32_t slot, const struct index_entry *entry)
{
	index_lock(writer);
	if (pwrite(writer->fd, entry, sizeof(*entry), (off_t)(slot * sizeof(*entry))) < 0)
		log_debug_errno(errno, "Cannot note what was captured: %m");
}

void index_put_header(struct index_writer *writer, const struct index_entry *header)
{
	assert(header->kind == INDEX_HEADER);
	write_slot(writer, 0, header);
}

void index_put(struct index_writer *writer, uint32_t *slot, const struct index_entry *entry)
{
	if (*slot == 0 && writer->n_free > 0)
		*slot = writer->free_slots[--writer->n_free];
	else if (*slot == 0 && writer->last_slot + 1 < MAX_ENTRIES)
		*slot = ++writer->last_slot;
	if (*slot != 0)
		write_slot(writer, *slot, entry);
}

void index_drop(struct index_writer *writer, uint32_t *slot)
{
	if (*slot == 0)
		return;
	write_slot(writer, *slot, &(struct index_entry){.kind = INDEX_FREE});
	if (ARRAY_RESERVE(writer->free_slots, writer->free_room, writer->n_free + 1))
		writer->free_slots[writer->n_free++] = *slot;
	*slot = 0;
}

void index_retire(struct index_writer *writer, uint32_t *slot, uint64_t until)
{
	if (*slot != 0 && ARRAY_RESERVE(writer->retired, writer->retired_room, writer->n_retired + 1))
		writer->retired[writer->n_retired++] = (struct retired_slot){.slot = *slot, .until = until};
	*slot = 0;
}

void index_release(struct index_writer *writer, uint64_t time)
{
	for (size_t i = writer->n_retired; i-- > 0;) {
		if (writer->retired[i].until >= time)
			continue;
		index_drop(writer, &writer->retired[i].slot);
		writer->retired[i] = writer->retired[--writer->n_retired];
	}
}
