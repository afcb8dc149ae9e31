/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/vault/tidy.h"

#include <fcntl.h>
#include <inttypes.h>

#include "daemon/vault/copies.h"
#include "daemon/vault/disk.h"
#include "daemon/vault/shares.h"
#include "lib/log.h"

#define MAX_INDEX_BYTES (32 << 20)
#define SETTLE_FILES 32
#define SETTLE_BYTES (16 << 20)
#define HOUR_USEC (3600 * USEC_PER_SECOND)
#define DAY_USEC (24 * HOUR_USEC)

/* Copies that are not known to be whole and on the disk. */
struct unsettled {
	struct {
		struct content_hash hash;
		int64_t stamp;
		int fd; /* or an error */
	} copies[SETTLE_FILES];
	size_t count;
};

static void unsettled_done(struct unsettled *batch)
{
	for (size_t i = 0; i < batch->count; i++)
		closep(&batch->copies[i].fd);
}

static int find_unsettled(struct store *store, struct unsettled *batch)
{
	_cleanup_row_ sqlite3_stmt *rows = NULL;
	uint64_t bytes = 0;
	int r = database_query(store->index, &rows,
	                       "SELECT hash, stamp, size FROM contents WHERE unsynced IS NOT NULL");

	for (; r > 0 && batch->count < SETTLE_FILES && bytes < SETTLE_BYTES; r = row_next(rows)) {
		__auto_type copy = &batch->copies[batch->count];

		if (!row_object(rows, "hash", copy->hash))
			return -EUCLEAN;
		copy->stamp = (int64_t)row_number(rows, "stamp");
		copy->fd = copy->stamp == 0 ? copies_check(store, &copy->hash)
		                            : disk_open_copy(store->directory, &copy->hash);
		bytes += row_number(rows, "size");
		batch->count++;
		/* All start before the first is waited for, and so share a commit of the file system. */
		if (copy->fd >= 0)
			(void)sync_file_range(copy->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
	}
	return r;
}

/* A copy that cannot be read or synced just now stays. Having no stamp, it is checked again later. */
static int settle_copy(struct store *store, const struct content_hash *hash, int fd, int64_t stamp)
{
	struct stat status;

	if (fd == -EBADMSG || fd == -ENOENT)
		return copies_drop_damaged(store, hash);
	if (fd < 0 || fdatasync(fd) < 0)
		stamp = 0;
	else if (stamp == 0 && fstat(fd, &status) == 0)
		stamp = timespec_ns(&status.st_ctim);
	/* The copy may never be read, so it should not take the page cache from what is. */
	if (fd >= 0)
		(void)posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	return database_run(store->index,
	                    "UPDATE contents SET stamp = :stamp, unsynced = NULL WHERE hash = :hash",
	                    SQL_INT(stamp, stamp), SQL_OBJECT(hash, *hash));
}

/* Like the other steps, it returns 1 if there is more to do, or else 0. */
static int settle_copies(struct store *store)
{
	_cleanup_(unsettled_done) struct unsettled batch = {};
	int has_more = find_unsettled(store, &batch), r = has_more;

	if (r >= 0 && batch.count > 0 && store_write(store) < 0)
		return 0;
	for (size_t i = 0; r >= 0 && i < batch.count; i++)
		r = settle_copy(store, &batch.copies[i].hash, batch.copies[i].fd, batch.copies[i].stamp);
	return r < 0 ? r : has_more;
}

static int expire(struct store *store, int64_t now_usec)
{
	const int64_t max_age_usec = (int64_t)store->config.max_age_seconds * USEC_PER_SECOND;
	const int64_t cutoff_usec = now_usec - max_age_usec;
	/* A recorder that still runs has not mapped those files since, or it would have told within a day. */
	const int64_t unmapped_usec = now_ns(CLOCK_MONOTONIC) / NS_PER_USEC - max_age_usec + DAY_USEC;
	int r;

	store->recorder_row = 0;
	r = database_run(store->index, "DELETE FROM recorders WHERE used_usec <= :cutoff",
	                 SQL_INT(cutoff, cutoff_usec));
	if (r >= 0)
		r = database_run(store->index,
		                 "INSERT INTO leaving SELECT id FROM files WHERE used_usec <= :cutoff",
		                 SQL_INT(cutoff, cutoff_usec));
	if (r >= 0)
		r = index_drop_leaving(store, (uint64_t)(MAX(unmapped_usec, 1) * NS_PER_USEC));
	if (r >= 0)
		r = database_run(store->index, "DELETE FROM holdings WHERE used_usec <= :cutoff",
		                 SQL_INT(cutoff, cutoff_usec));
	return r < 0 ? r : copies_remove_doomed(store, REMOVAL_AGE);
}

static int tidy_hourly(struct store *store)
{
	const int64_t now_usec = age_clock_now(&store->clock);
	int r;

	if (now_usec < store->next_expiry_usec || store_write(store) < 0)
		return 0;
	r = expire(store, now_usec);
	/* The limit may have been lowered since the last start. */
	if (r >= 0)
		r = shares_make_room(store, &(struct room_request){.payer = 0});
	if (r >= 0)
		r = copies_remove_doomed(store, REMOVAL_SIZE);
	if (r >= 0)
		r = copies_mark_doubtful(store);
	if (r >= 0)
		r = database_run(store->index, "DELETE FROM checked");
	if (r >= 0)
		r = database_run(store->index, "DELETE FROM twins");
	if (r >= 0)
		store->next_expiry_usec = now_usec + HOUR_USEC;
	return r;
}

static int trim_index(struct store *store)
{
	uint64_t size, rows = 0;
	int r = database_size(store->index, &size);

	if (r < 0 || size <= MAX_INDEX_BYTES || store_write(store) < 0)
		return r;
	r = shares_trim_index(store, MAX_INDEX_BYTES, &rows);
	if (r < 0)
		return r;
	log_info("The vault removed %" PRIu64 " rows from its index, to keep that within %d MiB.", rows,
	         MAX_INDEX_BYTES >> 20);
	return copies_remove_doomed(store, REMOVAL_INDEX);
}

bool store_tidy(struct store *store)
{
	static int (*const steps[])(struct store *) = {tidy_hourly, trim_index, settle_copies};
	bool has_more = false;

	if (!store->caught_up)
		(void)store_commit(store);
	for (size_t i = 0; store->caught_up && i < ARRAY_SIZE(steps); i++) {
		int r = steps[i](store);

		if (r < 0)
			store_fail(store, r);
		has_more |= r > 0;
	}
	if (store_is_dirty(store))
		(void)store_commit(store);
	if (!has_more)
		copies_tell(store);
	return has_more && store->caught_up;
}

static int read_retry(sqlite3_stmt *row, struct store_entry *ret)
{
	struct stored_version version = {};

	row_bytes(row, "version", &version, sizeof(version));
	*ret = (struct store_entry){
		.recorder = row_number(row, "recorder_key"),
		.key = version.key,
		.payer = row_number(row, "payer"),
		.readable = row_number(row, "readable") != 0,
	};
	return index_read_binary(row, &ret->binary);
}

/* A file's identity holds only within its boot. */
static int find_retries(struct store *store, uint64_t spare, struct store_retries *retries, int64_t *ret_rows)
{
	_cleanup_row_ sqlite3_stmt *rows = NULL;
	int r = database_query(
		store->index, &rows,
		"SELECT *, (SELECT key FROM ties JOIN recorders ON recorders.id = recorder WHERE file = files.id"
		"  ORDER BY recorder DESC) AS recorder_key FROM files WHERE retry = 1"
		" AND substr(version, 1, 16) = :boot AND (hash IS NOT NULL OR used_usec > :since) ORDER BY size",
		SQL_OBJECT(boot, store->config.boot),
		SQL_INT(since, age_clock_now(&store->clock) - DAY_USEC));

	for (; r > 0 && retries->count < RETRIES_AT_ONCE; r = row_next(rows)) {
		const uint64_t size = roundup(row_number(rows, "size"), VAULT_BLOCK);

		retries->await_room = size > spare;
		if (retries->await_room)
			return 0;
		spare -= size;
		ret_rows[retries->count] = (int64_t)row_number(rows, "id");
		r = read_retry(rows, &retries->entries[retries->count]);
		if (r < 0)
			return r;
		retries->count++;
	}
	return r;
}

void store_take_retries(struct store *store, struct store_retries *retries)
{
	int64_t rows[RETRIES_AT_ONCE];
	uint64_t spare;
	int r;

	if (!store->caught_up || disk_spare_bytes(store->directory, store->config.keep_free, &spare) < 0)
		return;
	r = find_retries(store, spare, retries, rows);
	for (size_t i = 0; r >= 0 && i < retries->count && store_write(store) >= 0; i++)
		r = database_run(store->index, "UPDATE files SET retry = :done WHERE id = :row",
		                 SQL_INT(done, RETRY_DONE), SQL_INT(row, rows[i]));
	if (r < 0)
		store_fail(store, r);
}

void store_retries_done(struct store_retries *retries)
{
	for (size_t i = 0; i < retries->count; i++)
		free(retries->entries[i].binary.path);
	*retries = (struct store_retries){};
}
