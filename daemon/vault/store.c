/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/vault/store.h"

#include <fcntl.h>
#include <limits.h>

#include "daemon/vault/disk.h"
#include "daemon/vault/shares.h"
#include "lib/clock.h"
#include "lib/log.h"

#define MAX_INDEX_BYTES (32 << 20)
#define WRITES_BETWEEN_TRIMS 256
#define RECENT_USEC (3600 * USEC_PER_SECOND)

/* The `version` column. */
struct stored_version {
	sd_id128_t boot;
	struct version_key key;
	uint64_t doubt;
};

int store_fail(struct store *store, int error)
{
	if (error == -EUCLEAN) {
		store->corrupt = true;
		return log_warning_errno(error,
		                         "The vault's index is corrupt. The vault begins again, empty.");
	}
	if (TAKE_VALUE(store->last_error, error) == error)
		return error;
	if (error == -EPROTO)
		return log_warning_errno(error, "%s is from a later release, so no binaries are kept.",
		                         store->config.directory);
	return log_warning_errno(error, "Cannot use the vault in %s: %m", store->config.directory);
}

static enum reason reason_for(int error)
{
	return error == -ENOSPC || error == -EDQUOT ? REASON_DISK_FULL : REASON_WRITE_FAILED;
}

static int measure(struct store *store)
{
	_cleanup_statement_ sqlite3_stmt *row = NULL;
	int r = index_query(store->db, &row,
	                    "SELECT count(*), total(" SQL_DISK_SIZE "), (SELECT min(used_usec) FROM files)"
	                    " FROM contents");

	if (r < 0)
		return r;
	store->usage.known = true;
	store->usage.files = (uint64_t)sqlite3_column_int64(row, 0);
	store->usage.bytes = (uint64_t)sqlite3_column_int64(row, 1);
	store->usage.oldest_usec = (uint64_t)sqlite3_column_int64(row, 2);
	return 0;
}

static int drop_content(struct store *store, const struct content_hash *hash)
{
	int r = disk_remove_copy(store->directory, hash);

	if (r < 0)
		return r;
	store->usage.evicted++;
	return index_run(store->db, "DELETE FROM contents WHERE hash = ?1", SQL_OBJECT(*hash));
}

static int drop_unwanted(struct store *store)
{
	_cleanup_statement_ sqlite3_stmt *rows = NULL;
	int r = index_query(store->db, &rows,
	                    "SELECT hash FROM contents"
	                    " WHERE NOT EXISTS (SELECT 1 FROM files WHERE hash = contents.hash)");

	for (; r > 0; r = index_next(rows)) {
		struct content_hash hash;

		if (!index_column_bytes(rows, 0, &hash, sizeof(hash)))
			return -EUCLEAN;
		r = drop_content(store, &hash);
		if (r < 0)
			return r;
	}
	return r < 0 ? r : measure(store);
}

static bool copy_is_there(const struct store *store, const struct content_hash *hash, int64_t size)
{
	_cleanup_close_ int fd = disk_open_copy(store->directory, hash);
	struct stat status;

	if (fd < 0)
		return fd != -ENOENT;
	return fstat(fd, &status) < 0 || status.st_size == size;
}

/* A copy that was not yet on the disk when the machine went down may hold anything. */
static int drop_damaged(struct store *store)
{
	_cleanup_statement_ sqlite3_stmt *rows = NULL;
	int r = index_query(store->db, &rows, "SELECT hash, size, unsynced != ?1 FROM contents",
	                    SQL_OBJECT(store->config.boot));

	for (; r > 0; r = index_next(rows)) {
		struct content_hash hash;

		if (!index_column_bytes(rows, 0, &hash, sizeof(hash)))
			return -EUCLEAN;
		if (!sqlite3_column_int(rows, 2) &&
		    copy_is_there(store, &hash, sqlite3_column_int64(rows, 1)))
			continue;
		r = drop_content(store, &hash);
		if (r < 0)
			return r;
	}
	return r;
}

static int is_known(void *store, const struct content_hash *hash)
{
	return index_run(((struct store *)store)->db, "SELECT 1 FROM contents WHERE hash = ?1",
	                 SQL_OBJECT(*hash));
}

void store_done(struct store *store)
{
	index_close(TAKE_PTR(store->db));
	closep(&(int){TAKE_FD(store->directory)});
	store->usage.known = false;
}

static int open_store(struct store *store)
{
	static const char *const index_files[] = {"index.db-wal", "index.db-shm", "index.db"};
	char path[PATH_MAX];
	int r;

	store_done(store);
	store->directory = disk_open(store->config.directory);
	if (store->directory < 0)
		return store->directory;
	for (size_t i = 0; store->corrupt && i < ARRAY_SIZE(index_files); i++)
		if (unlinkat(store->directory, index_files[i], 0) < 0 && errno != ENOENT)
			return -errno;
	store->corrupt = false;

	snprintf(path, sizeof(path), "%s/index.db", store->config.directory);
	r = index_open(path, &store->db);
	if (r < 0)
		return r;
	r = drop_damaged(store);
	if (r < 0)
		return r;
	r = disk_remove_strays(store->directory, is_known, store);
	return r < 0 ? r : drop_unwanted(store);
}

int store_ready(struct store *store)
{
	int r = 0;

	/* The second try follows an index that turned out to be corrupt. */
	for (int tries = 0; tries < 2 && (store->corrupt || (!store->db && r == 0)); tries++) {
		r = open_store(store);
		if (r < 0) {
			store_fail(store, r);
			store_done(store);
		}
	}
	return r;
}

/* Commits if `result` is positive, and otherwise rolls back. Returns `result` or the commit's error. */
static int end_transaction(struct store *store, int result)
{
	int r = result > 0 ? index_run(store->db, "COMMIT") : 0;

	if (!sqlite3_get_autocommit(store->db) && index_run(store->db, "ROLLBACK") < 0)
		log_debug("Cannot roll back a change of the vault's index");
	return r < 0 ? r : result;
}

static int trim_now_and_then(struct store *store)
{
	return ++store->writes % WRITES_BETWEEN_TRIMS == 0 ? shares_trim_index(store->db, MAX_INDEX_BYTES)
	                                                   : 0;
}

/* Takes the number that a statement with RETURNING gives, and lets the statement finish. */
static int finish_with_id(sqlite3_stmt *row, int result, int64_t *ret)
{
	if (result <= 0)
		return result < 0 ? result : -EIO;
	*ret = sqlite3_column_int64(row, 0);
	return index_next(row);
}

static int put_recorder(struct store *store, struct recorder_id recorder, uint64_t now_usec, int64_t *ret)
{
	_cleanup_statement_ sqlite3_stmt *row = NULL;
	int r = index_query(store->db, &row,
	                    "INSERT INTO recorders (boot, key, uid, used_usec) VALUES (?1, ?2, ?3, ?4)"
	                    " ON CONFLICT DO UPDATE SET used_usec = ?4 RETURNING id",
	                    SQL_OBJECT(store->config.boot), SQL_INT(recorder.key), SQL_INT(recorder.uid),
	                    SQL_INT(now_usec));

	return finish_with_id(row, r, ret);
}

/* A system-wide recording by root copies other users' programs, and those count against their owners. */
static uint32_t payer_of(const struct vault_binary *binary)
{
	return binary->uid != 0 ? binary->uid : binary->owner;
}

/* A later loss does not undo a copy, and what is known of a copy is never carried over to another. */
static int put_file(struct store *store, const struct store_entry *entry, int64_t *ret)
{
	const struct stored_version version = {store->config.boot, entry->key, entry->doubt};
	const struct vault_binary *binary = &entry->binary;
	_cleanup_statement_ sqlite3_stmt *row = NULL;
	int r = index_query(
		store->db, &row,
		"INSERT INTO files (version, uid, device, inode, generation, path, ctime_ns, size, build_id,"
		" owner, public, readable, payer, used_usec, hash, reason)"
		" VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16)"
		" ON CONFLICT DO UPDATE SET generation = max(generation, ?5),"
		" build_id = iif(length(?9) AND hash IS NULL OR ?15 IS NOT NULL, ?9, build_id), used_usec = ?14,"
		" owner = iif(hash IS NULL OR ?15 IS NOT NULL, ?10, owner),"
		" payer = iif(hash IS NULL OR ?15 IS NOT NULL, ?13, payer),"
		" public = iif(hash = ?15, max(public, ?11), iif(?15 IS NULL, public, ?11)),"
		" readable = iif(hash = ?15, max(readable, ?12), iif(?15 IS NULL, readable, ?12)),"
		" hash = coalesce(?15, hash), reason = iif(hash IS NULL, ?16, NULL) RETURNING id",
		SQL_OBJECT(version), SQL_INT(binary->uid), SQL_INT(binary->file.device),
		SQL_INT(binary->file.inode), SQL_INT(binary->file.generation),
		SQL_BYTES(binary->path, (int64_t)strlen(binary->path)), SQL_INT(binary->ctime_ns),
		SQL_INT(binary->size), SQL_BYTES(binary->id.bytes, binary->id.size), SQL_INT(binary->owner),
		SQL_INT(binary->public), SQL_INT(entry->readable), SQL_INT(payer_of(binary)),
		SQL_INT(entry->seen_usec),
		SQL_BYTES(binary->reason == REASON_NONE ? &binary->hash : NULL, sizeof(binary->hash)),
		SQL_TEXT(reason_name(binary->reason)));

	return finish_with_id(row, r, ret);
}

static int put_tie(struct store *store, const struct vault_binary *binary, int64_t recorder, int64_t file)
{
	int r = index_run(store->db,
	                  "INSERT INTO ties VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE SET"
	                  " mapped = max(mapped, ?3), running = max(running, ?4),"
	                  " pid = iif(pid, pid, ?5), address = iif(pid, address, ?6)",
	                  SQL_INT(recorder), SQL_INT(file), SQL_INT(binary->mapped), SQL_INT(binary->running),
	                  SQL_INT(binary->pid), SQL_INT(binary->address));

	if (r < 0 || binary->mapped == PROOF_ABSENT)
		return r;
	return index_run(store->db, "UPDATE recorders SET stored = stored + 1 WHERE id = ?1",
	                 SQL_INT(recorder));
}

static int put_rows(struct store *store, const struct store_entry *entry)
{
	const struct vault_binary *binary = &entry->binary;
	int64_t recorder = 0, file = 0;
	int r;

	if (binary->reason == REASON_NONE) {
		r = index_run(store->db,
		              "INSERT INTO contents VALUES (?1, ?2, ?3, ?4)"
		              " ON CONFLICT DO UPDATE SET public = max(public, ?3)",
		              SQL_OBJECT(binary->hash), SQL_INT(binary->size), SQL_INT(binary->public),
		              SQL_OBJECT(store->config.boot));
		if (r < 0)
			return r;
	}
	r = put_recorder(store, (struct recorder_id){entry->recorder, binary->uid}, entry->seen_usec,
	                 &recorder);
	if (r < 0)
		return r;
	r = put_file(store, entry, &file);
	if (r < 0)
		return r;
	r = put_tie(store, binary, recorder, file);
	if (r < 0)
		return r;
	r = trim_now_and_then(store);
	return r < 0 ? r : 1;
}

static int put_entry(struct store *store, const struct store_entry *entry)
{
	int r = index_run(store->db, "BEGIN");

	if (r < 0)
		return r;
	return end_transaction(store, put_rows(store, entry));
}

/*
 * Returns 1 and fills in the hash if there is a copy of the version, or else 0.
 *
 * With an overlay on FUSE, a user can pass off a file as any version, but not as another user's. So the
 * copy must have the owner of the file that was found. If none was found, it must be root's or the user's.
 */
static int find_version(struct store *store, struct store_entry *entry)
{
	const struct stored_version version = {store->config.boot, entry->key};
	struct vault_binary *binary = &entry->binary;
	_cleanup_statement_ sqlite3_stmt *row = NULL;
	int r = index_query(store->db, &row,
	                    "SELECT hash, build_id, owner, public FROM files WHERE version = ?1"
	                    " AND hash IS NOT NULL AND (build_id = ?2 OR length(?2) = 0)"
	                    " AND iif(?3, owner = ?4, owner IN (0, ?5)) ORDER BY public DESC, owner LIMIT 1",
	                    SQL_OBJECT(version), SQL_BYTES(binary->id.bytes, binary->id.size),
	                    SQL_INT(binary->reason == REASON_NONE || binary->owner != VAULT_OWNER_UNKNOWN),
	                    SQL_INT(binary->owner), SQL_INT(binary->uid));
	const void *id;

	if (r <= 0)
		return r;
	if (!index_column_bytes(row, 0, &binary->hash, sizeof(binary->hash)))
		return -EUCLEAN;
	if (!copy_is_there(store, &binary->hash, (int64_t)binary->size))
		return 0;
	id = sqlite3_column_blob(row, 1);
	if (id)
		binary->id = build_id_make(id, (size_t)sqlite3_column_bytes(row, 1));
	binary->owner = (uint32_t)sqlite3_column_int64(row, 2);
	binary->public |= sqlite3_column_int(row, 3);
	binary->reason = REASON_NONE;
	entry->readable |= binary->public;
	entry->doubt = 0;
	return 1;
}

static int reuse(struct store *store, struct store_entry *entry)
{
	int r = find_version(store, entry);

	if (r <= 0)
		return r;
	r = entry->binary.public ? disk_publish_copy(store->directory, &entry->binary.hash) : 0;
	return r < 0 ? r : put_entry(store, entry);
}

bool store_reuse(struct store *store, struct store_entry *entry)
{
	struct store_entry known = *entry;
	int r;

	if (store_ready(store) < 0)
		return false;
	r = reuse(store, &known);
	if (r < 0)
		store_fail(store, r);
	if (r > 0)
		*entry = known;
	return r > 0;
}

/* Returns 1, or 0 if there is no room. Nothing is removed for a file that does not fit in the end. */
static int make_room(struct store *store, const struct room_request *request)
{
	int r;

	if (store->usage.bytes + request->size <= request->limit)
		return 1;
	r = index_run(store->db, "BEGIN");
	if (r < 0)
		return r;
	r = end_transaction(store, shares_make_room(store->db, request));
	if (r <= 0)
		return r;
	r = drop_unwanted(store);
	return r < 0 ? r : 1;
}

/* Returns an enum reason or a negative errno. */
static int reserve(struct store *store, const struct store_entry *entry, uint64_t size)
{
	struct room_request request = {
		.size = size,
		.payer = payer_of(&entry->binary),
		.recent_usec = (int64_t)entry->seen_usec - RECENT_USEC,
	};
	int64_t by_disk, limit;
	enum reason refusal;
	int r;

	r = disk_spare_bytes(store->directory, store->config.keep_free, &by_disk);
	if (r < 0)
		return r;
	by_disk += (int64_t)store->usage.bytes;
	refusal = by_disk < (int64_t)store->config.max_bytes ? REASON_DISK_FULL : REASON_VAULT_FULL;
	limit = MIN(by_disk, (int64_t)store->config.max_bytes) - (int64_t)store->reserved;
	if (limit < (int64_t)size)
		return (int)refusal;
	request.limit = (uint64_t)limit;

	r = put_recorder(store, (struct recorder_id){entry->recorder, entry->binary.uid}, entry->seen_usec,
	                 &request.recorder_row);
	if (r < 0)
		return r;
	r = make_room(store, &request);
	if (r < 0)
		return r;
	return r > 0 ? REASON_NONE : (int)refusal;
}

enum reason store_begin(struct store *store, const struct store_entry *entry, struct incoming *ret)
{
	uint64_t size = roundup(entry->binary.size, VAULT_BLOCK);
	int fd, r;

	if (entry->binary.size > store->config.max_bytes)
		return REASON_TOO_LARGE;
	r = store_ready(store);
	if (r < 0)
		return reason_for(r);
	r = reserve(store, entry, size);
	if (r != REASON_NONE)
		return r < 0 ? reason_for(store_fail(store, r)) : (enum reason)r;

	fd = disk_create_incoming(store->directory, ++store->last_incoming);
	if (fd < 0)
		return reason_for(store_fail(store, fd));
	store->reserved += size;
	*ret = (struct incoming){.fd = fd, .number = store->last_incoming, .reserved = size};
	return REASON_NONE;
}

/* The name comes before the row. After a crash between the two, the next start removes the copy. */
static int accept_copy(struct store *store, const struct store_entry *entry, const struct incoming *copy)
{
	const struct vault_binary *binary = &entry->binary;
	bool is_new = !copy_is_there(store, &binary->hash, (int64_t)binary->size);
	int r = 0, had_row = is_known(store, &binary->hash);

	if (had_row < 0)
		return had_row;
	if (is_new)
		r = disk_accept_incoming(store->directory, copy->number, &binary->hash, binary->public);
	else if (binary->public)
		r = disk_publish_copy(store->directory, &binary->hash);
	if (r < 0)
		return r;

	r = put_entry(store, entry);
	if (r < 0) {
		if (is_new && disk_remove_copy(store->directory, &binary->hash) < 0)
			log_debug("Cannot remove a copy that is not in the vault's index");
		return r;
	}
	/* Measuring anew would go through all the copies for each one. */
	if (!had_row) {
		store->usage.files++;
		store->usage.bytes += roundup(binary->size, VAULT_BLOCK);
	}
	return 0;
}

enum reason store_accept(struct store *store, const struct store_entry *entry, const struct incoming *copy)
{
	int r = store_ready(store);

	if (r < 0)
		return reason_for(r);
	r = accept_copy(store, entry, copy);
	if (r < 0)
		return reason_for(store_fail(store, r));
	store->last_error = 0;
	return REASON_NONE;
}

void store_end(struct store *store, const struct incoming *copy)
{
	close(copy->fd);
	disk_remove_incoming(store->directory, copy->number);
	store->reserved -= copy->reserved;
}

/* Runs a change that nobody waits for. */
#define TRY_CHANGE(store, change) \
	do { \
		int result_ = store_ready(store) < 0 ? 0 : (change); \
		if (result_ < 0) \
			store_fail(store, result_); \
	} while (0)

void store_note_loss(struct store *store, const struct store_entry *entry)
{
	TRY_CHANGE(store, put_entry(store, entry));
}

static int put_events(struct store *store, struct recorder_id recorder, uint64_t first, uint64_t last,
                      uint64_t now_usec)
{
	int64_t row = 0;
	int r = put_recorder(store, recorder, now_usec, &row);

	if (r < 0)
		return r;
	r = index_run(store->db, "UPDATE recorders SET ended = 0 WHERE id = ?1", SQL_INT(row));
	if (r < 0)
		return r;
	r = index_run(store->db,
	              "INSERT INTO events VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET last = max(last, ?3)",
	              SQL_INT(row), SQL_INT(first), SQL_INT(last));
	return r < 0 ? r : trim_now_and_then(store);
}

void store_add_events(struct store *store, struct recorder_id recorder, uint64_t first, uint64_t last,
                      uint64_t now_usec)
{
	TRY_CHANGE(store, put_events(store, recorder, first, last, now_usec));
}

static int put_end(struct store *store, struct recorder_id recorder, int64_t reported, uint64_t now_usec)
{
	int64_t row = 0;
	int r = put_recorder(store, recorder, now_usec, &row);

	if (r < 0)
		return r;
	r = index_run(store->db,
	              "UPDATE recorders SET ended = 1, reported = reported + nullif(?2, -1) WHERE id = ?1",
	              SQL_INT(row), SQL_INT(reported));
	if (r < 0)
		return r;
	return index_run(
		store->db,
		"UPDATE files SET used_usec = ?2 WHERE id IN (SELECT file FROM ties WHERE recorder = ?1)",
		SQL_INT(row), SQL_INT(now_usec));
}

void store_end_recorder(struct store *store, struct recorder_id recorder, int64_t reported, uint64_t now_usec)
{
	TRY_CHANGE(store, put_end(store, recorder, reported, now_usec));
}

/* Returns 1 if there was a copy to write out, or else 0. */
static int sync_one(struct store *store)
{
	_cleanup_statement_ sqlite3_stmt *row = NULL;
	_cleanup_close_ int fd = -1;
	struct content_hash hash;
	int r;

	r = index_query(store->db, &row, "SELECT hash FROM contents WHERE unsynced IS NOT NULL LIMIT 1");
	if (r <= 0)
		return r;
	if (!index_column_bytes(row, 0, &hash, sizeof(hash)))
		return -EUCLEAN;
	index_release(TAKE_PTR(row));

	fd = disk_open_copy(store->directory, &hash);
	if (fd < 0 && fd != -ENOENT)
		return fd;
	if (fd < 0 || fdatasync(fd) < 0) {
		r = drop_content(store, &hash);
	} else {
		/* The copy may never be read, so it should not take the page cache from what is. */
		(void)posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
		r = index_run(store->db, "UPDATE contents SET unsynced = NULL WHERE hash = ?1",
		              SQL_OBJECT(hash));
	}
	return r < 0 ? r : 1;
}

static int enforce_limits(struct store *store, uint64_t now_usec)
{
	int64_t cutoff_usec = (int64_t)now_usec - (int64_t)store->config.max_age_seconds * USEC_PER_SECOND;
	int r;

	r = index_run(store->db, "DELETE FROM files WHERE used_usec <= ?1", SQL_INT(cutoff_usec));
	if (r < 0)
		return r;
	r = index_run(store->db, "DELETE FROM recorders WHERE used_usec <= ?1", SQL_INT(cutoff_usec));
	if (r < 0)
		return r;
	r = drop_unwanted(store);
	if (r < 0)
		return r;
	/* The limit may have been lowered since the last start. */
	return make_room(store, &(struct room_request){.limit = store->config.max_bytes, .payer = 0});
}

bool store_tidy(struct store *store, uint64_t now_usec)
{
	int r;

	if (store_ready(store) < 0)
		return false;
	r = sync_one(store);
	if (r > 0)
		return true;
	if (r < 0)
		store_fail(store, r);
	TRY_CHANGE(store, enforce_limits(store, now_usec));
	return false;
}
