/* SPDX-License-Identifier: GPL-2.0-only */
/* A store in a scratch directory. The test plays the part of the worker that copies. */
#pragma once

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/resource.h>

#include "daemon/vault/disk.h"
#include "daemon/vault/query.h"
#include "daemon/vault/shares.h"
#include "daemon/vault/store.h"
#include "daemon/vault/tidy.h"
#include "lib/fileid/copy.h"
#include "tests/helpers/image.h"
#include "tests/unit/scratch.h"

#define ALICE 1000
#define BOB 1001
#define ROOM 10 /* blocks */
#define HOUR_USEC (3600 * USEC_PER_SECOND)
#define INDEX_FILE "vault/index.db"

static struct store store;
static uint64_t last_recorder;

/* What has not been committed is lost. */
static inline void crash(void)
{
	const struct store_config config = store.config;

	store_done(&store);
	store_init(&store, &config, WORKER_PATH);
}

static inline void restart(void)
{
	store_commit(&store);
	crash();
}

static inline int set_up_store(void **state)
{
	const struct store_config config = {
		.directory = "vault",
		.boot.bytes = {1},
		.max_bytes = (uint64_t)ROOM * VAULT_BLOCK,
		.max_age_seconds = 86400,
		.keep_free.bytes = 1,
	};

	store_init(&store, &config, WORKER_PATH);
	return enter_scratch(state);
}

static inline int tear_down_store(void **state)
{
	store_done(&store);
	return leave_scratch(state);
}

#define store_test(test) cmocka_unit_test_setup_teardown(test, set_up_store, tear_down_store)

static inline struct build_id id_of(uint8_t name)
{
	struct build_id id = {.size = BUILD_ID_MAX};

	for (uint8_t i = 0; i < id.size; i++)
		id.bytes[i] = name + i;
	return id;
}

/* A file of the user's own, seen by a new recorder. `name` is its inode and last byte, and gives its ID. */
static inline struct store_entry entry_of(uint32_t uid, uint8_t name, uint64_t blocks)
{
	return (struct store_entry){
		.recorder = ++last_recorder,
		.key.version.backing.inode = name,
		.binary = {.path = "/a",
	                   .file.inode = name,
	                   .size = blocks * VAULT_BLOCK,
	                   .id = id_of(name),
	                   .uid = uid,
	                   .owner = uid},
		.payer = uid,
		.readable = true,
	};
}

static inline void write_content(int fd, const struct store_entry *entry)
{
	const struct vault_binary *binary = &entry->binary;

	image_write(fd, &(struct image){.id_size = binary->id.size,
	                                .code_size = binary->size,
	                                .seed = binary->id.bytes[0]});
	assert_int_equal(pwrite(fd, &(uint8_t){entry->key.version.backing.inode}, 1, (off_t)binary->size - 1),
	                 1);
}

static inline struct content_hash hash_of(const struct store_entry *entry)
{
	_cleanup_close_ int fd = open("original", O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	struct content_hash hash;

	write_content(fd, entry);
	assert_int_equal(file_copy(fd, -1, NULL, &hash), 0);
	return hash;
}

/* Copies `source`, or makes a content up for -1. Gives "kept", "reused" or the name of the reason. */
static inline const char *keep_from(struct store_entry entry, int source)
{
	struct incoming copy;

	if (store_reuse(&store, &entry))
		return "reused";
	entry.binary.reason = store_begin(&store, &entry, &copy);
	if (entry.binary.reason == REASON_NONE) {
		if (source < 0)
			write_content(copy.fd, &entry);
		assert_int_equal(file_copy(source < 0 ? copy.fd : source, source < 0 ? -1 : copy.fd, NULL,
		                           &entry.binary.hash),
		                 0);
		entry.binary.reason = store_accept(&store, &entry, &copy);
		store_end(&store, &copy);
	}
	if (entry.binary.reason != REASON_NONE)
		store_note_loss(&store, &entry);
	return reason_name(entry.binary.reason) ?: "kept";
}

static inline const char *keep_entry(struct store_entry entry)
{
	return keep_from(entry, -1);
}

static inline void keep(uint32_t uid, const char *names)
{
	for (; *names; names++)
		assert_string_equal(keep_entry(entry_of(uid, *names, 1)), "kept");
}

static inline char last_byte(int fd)
{
	char byte = '?';

	assert_int_equal(pread(fd, &byte, 1, lseek(fd, 0, SEEK_END) - 1), 1);
	return byte;
}

static inline int compare_letters(const void *a, const void *b)
{
	return *(const char *)a - *(const char *)b;
}

/* The names of the copies that match the pattern, in order. */
static inline const char *copies_in(const char *pattern)
{
	static char names[256];
	glob_t found = {};

	glob(pattern, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		_cleanup_close_ int fd = open(found.gl_pathv[i], O_RDONLY | O_CLOEXEC);

		names[i] = last_byte(fd);
	}
	names[found.gl_pathc] = '\0';
	qsort(names, found.gl_pathc, 1, compare_letters);
	globfree(&found);
	return names;
}

static inline const char *on_disk(void)
{
	return copies_in("vault/p*/*");
}

static inline void tidy(void)
{
	while (store_tidy(&store))
		;
}

static inline void pass_hours(int64_t hours)
{
	assert_int_equal(store_write(&store), 0);
	store.clock.offset_usec += hours * HOUR_USEC;
}

/* Gives the last byte of what was opened, or the name of the reason. */
static inline const char *describe_opened(int result, int fd)
{
	static char name[2];

	assert_true(result >= 0);
	assert_true((result == REASON_NONE) == (fd >= 0));
	if (fd < 0)
		return reason_name(result);
	name[0] = last_byte(fd);
	close(fd);
	return name;
}

static inline const char *open_entry(uint32_t uid, struct store_entry entry)
{
	const struct content_hash hash = hash_of(&entry);
	int fd = -1, r = store_open_by_hash(&store, uid, &hash, &fd);

	return describe_opened(r, fd);
}

static inline bool can_open(uint32_t uid, uint8_t name)
{
	return strlen(open_entry(uid, entry_of(uid, name, 1))) == 1;
}

/* An `event` of 0 names no recorder. */
static inline struct vault_scope scope_of(uint32_t uid, uint64_t event)
{
	return (struct vault_scope){
		.uid = uid,
		.by_events = event != 0,
		.events = {event},
		.n_events = event != 0,
		.boot = store.config.boot,
	};
}

static inline const char *open_by_id(struct vault_scope scope, enum vault_kind kind, struct build_id id)
{
	int fd = -1, r = store_open_by_id(&store, &scope, kind, &id, &fd);

	return describe_opened(r, fd);
}

/* Gives the entry's recorder one event, which has the recorder's number. */
static inline struct recorder_id open_event(const struct store_entry *entry)
{
	const struct recorder_id recorder = {.key = entry->recorder, .uid = entry->binary.uid};

	store_add_events(&store, recorder, recorder.key, recorder.key);
	return recorder;
}

static inline void overwrite(const char *path, off_t offset, const char *text)
{
	_cleanup_close_ int fd = chmod(path, 0600) < 0 ? -1 : open(path, O_WRONLY | O_CLOEXEC);

	assert_int_equal(pwrite(fd, text, strlen(text), offset), strlen(text));
}

static inline const char *path_of_copy(const struct store_entry *entry)
{
	static char path[128];
	const struct content_hash hash = hash_of(entry);
	char hex[CONTENT_HASH_HEX_SIZE];

	snprintf(path, sizeof(path), "vault/%s/%s", entry->binary.public ? "public" : "private",
	         content_hash_format(&hash, hex));
	return path;
}

/* The next change to a file then gets another ctime than the last. */
static inline void wait_for_a_tick(void)
{
	const int64_t before_ns = now_ns(CLOCK_REALTIME);

	while (now_ns(CLOCK_REALTIME_COARSE) <= before_ns)
		usleep(1000);
}

/* No file can grow beyond one byte while the disk is "full". */
static inline void set_disk_full(bool full)
{
	struct rlimit limit;

	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &limit);
	limit.rlim_cur = full ? 1 : limit.rlim_max;
	assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

/* Closing the result lets go. */
static inline sqlite3 *lock_index(void)
{
	sqlite3 *other = NULL;

	assert_int_equal(store_commit(&store), 0);
	assert_int_equal(sqlite3_open(INDEX_FILE, &other), SQLITE_OK);
	assert_int_equal(sqlite3_exec(other, "BEGIN IMMEDIATE", NULL, NULL, NULL), SQLITE_OK);
	return other;
}
