/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/vault/copies.h"

#include <inttypes.h>

#include "daemon/vault/disk.h"
#include "lib/fileid/copy.h"
#include "lib/log.h"

/* A large copy that is asked for again and again is hashed once in this time, unless it is written to. */
#define LARGE_BYTES (1 << 20)
#define CHECK_HOLDS_USEC (600 * USEC_PER_SECOND)
#define TELL_INTERVAL_NS (2 * NS_PER_SECOND)

int copies_check(struct store *store, const struct content_hash *hash)
{
	_cleanup_close_ int fd = disk_open_copy(store->directory, hash);
	const int64_t now_usec = age_clock_now(&store->clock);
	struct content_hash found;
	struct stat status;
	int64_t stamp;
	int r;

	if (fd < 0)
		return fd == -ENOENT ? -EBADMSG : fd;
	if (fstat(fd, &status) < 0)
		return negative_errno(errno);
	stamp = timespec_ns(&status.st_ctim);
	if (database_run(store->index,
	                 "SELECT 1 FROM checked WHERE hash = :hash AND stamp = :stamp AND usec > :since",
	                 SQL_OBJECT(hash, *hash), SQL_INT(stamp, stamp),
	                 SQL_INT(since, now_usec - CHECK_HOLDS_USEC)) > 0)
		return TAKE_FD(fd);

	r = file_copy(fd, -1, NULL, &found);
	if (r < 0)
		return r;
	if (memcmp(&found, hash, sizeof(found)) != 0)
		return -EBADMSG;
	/* A write within the same tick of the clock would leave the stamp as it is. */
	if (status.st_size >= LARGE_BYTES && llabs(now_ns(CLOCK_REALTIME) - stamp) > NS_PER_SECOND)
		(void)database_run(store->index, "REPLACE INTO checked VALUES (:hash, :stamp, :now)",
		                   SQL_OBJECT(hash, *hash), SQL_INT(stamp, stamp), SQL_INT(now, now_usec));
	return TAKE_FD(fd);
}

int copies_measure(struct store *store)
{
	_cleanup_row_ sqlite3_stmt *row = NULL;
	int r = database_query(store->index, &row, "SELECT files, bytes FROM total");

	store->usage.known = r > 0;
	if (r <= 0)
		return r;
	store->usage.files = row_number(row, "files");
	store->usage.bytes = row_number(row, "bytes");
	return 0;
}

int copies_remove_doomed(struct store *store, enum removal why)
{
	_cleanup_row_ sqlite3_stmt *rows = NULL;
	int r = database_query(store->index, &rows, "SELECT * FROM doomed");
	bool has_any = r > 0;

	for (; r > 0; r = row_next(rows)) {
		struct content_hash hash;

		if (!row_object(rows, "hash", hash))
			return -EUCLEAN;
		r = disk_remove_copy(store->directory, &hash);
		if (r < 0 && r != -ENOENT)
			return r;
		/* A transaction that failed may have unlinked it, and counted it, already. */
		if (r == -ENOENT && why != REMOVAL_DAMAGE)
			continue;
		/* The newer state of a JIT's file stands for it, so nothing is lost. */
		if (row_number(rows, "is_replaced"))
			continue;
		store->usage.removed[why]++;
		store->untold[why].files++;
		store->untold[why].bytes += row_number(rows, "size");
	}
	/* The first removal is told at once. Those right after it are summed up by store_tidy(). */
	if (has_any && now_ns(CLOCK_MONOTONIC) - store->told_ns >= TELL_INTERVAL_NS)
		copies_tell(store);
	if (r >= 0 && has_any)
		r = database_run(store->index, "DELETE FROM doomed");
	return r < 0 ? r : copies_measure(store);
}

void copies_tell(struct store *store)
{
	static const char *const causes[REMOVAL_COUNT] = {
		[REMOVAL_SIZE] = "to stay within --vault-max-size",
		[REMOVAL_AGE] = "that no recorder had seen within --vault-max-age",
		[REMOVAL_INDEX] = "to keep its index within its size",
		[REMOVAL_DAMAGE] = "that were damaged or missing",
	};

	for (enum removal why = 0; why < REMOVAL_COUNT; why++) {
		uint64_t files = TAKE_VALUE(store->untold[why].files, 0);
		uint64_t bytes = TAKE_VALUE(store->untold[why].bytes, 0);

		if (files == 0)
			continue;
		log_full(why == REMOVAL_DAMAGE ? LOG_WARNING : LOG_INFO, 0,
		         "The vault removed %" PRIu64 " copies (%.1f MiB) %s.", files,
		         (double)bytes / (1 << 20), causes[why]);
		store->told_ns = now_ns(CLOCK_MONOTONIC);
	}
}

int copies_drop_damaged(struct store *store, const struct content_hash *hash)
{
	int r = database_run(
		store->index,
		"UPDATE files SET reason = :reason, retry = iif(process, retry, :retry) WHERE hash = :hash",
		SQL_TEXT(reason, reason_name(REASON_COPY_DAMAGED)), SQL_INT(retry, RETRY_WANTED),
		SQL_OBJECT(hash, *hash));

	if (r >= 0)
		r = database_run(store->index, "DELETE FROM holdings WHERE hash = :hash",
		                 SQL_OBJECT(hash, *hash));
	return r < 0 ? r : copies_remove_doomed(store, REMOVAL_DAMAGE);
}

/* A copy that was not yet on the disk when the machine went down may hold anything. */
int copies_mark_doubtful(struct store *store)
{
	_cleanup_row_ sqlite3_stmt *rows = NULL;
	int r = database_query(
		store->index, &rows,
		"SELECT hash, size, stamp, ifnull(unsynced != :boot, 0) AS was_cut_off FROM contents",
		SQL_OBJECT(boot, store->config.boot));

	for (; r > 0; r = row_next(rows)) {
		struct content_hash hash;
		struct disk_copy copy;

		if (!row_object(rows, "hash", hash))
			return -EUCLEAN;
		if (!row_number(rows, "was_cut_off") && disk_stat_copy(store->directory, &hash, &copy) >= 0 &&
		    (uint64_t)copy.stamp == row_number(rows, "stamp"))
			continue;
		r = index_put_content(store, &hash, row_number(rows, "size"), 0);
		if (r < 0)
			return r;
	}
	return r;
}

/* The row has no path. Only root's file can have come into public/. */
static int put_found_copy(struct store *store, const struct content_hash *hash, const struct disk_copy *copy,
                          const struct inspect_reply *found)
{
	const uint32_t owner = copy->public ? 0 : VAULT_OWNER_UNKNOWN;
	int r = index_put_content(store, hash, copy->size, 0);

	if (r >= 0)
		r = index_put_holding(store, hash, owner);
	if (r < 0)
		return r;
	return database_run(
		store->index,
		"INSERT OR IGNORE INTO files (version, uid, device, inode, generation, path, ctime_ns, size, build_id,"
		" owner, public, readable, payer, used_usec, seen_usec, kind, hash)"
		" VALUES (:hash, 0, 0, 0, 0, x'', 0, :size, :id, :owner, :public, 1, :owner, :now, :seen, :kind, :hash)",
		SQL_OBJECT(hash, *hash), SQL_INT(size, copy->size),
		SQL_BYTES(id, found->id.bytes, found->id.size), SQL_INT(owner, owner),
		SQL_INT(public, copy->public), SQL_INT(now, age_clock_now(&store->clock)),
		SQL_INT(seen, MAX(copy->mtime_ns, 0) / NS_PER_USEC),
		SQL_INT(kind, found->is_debug_file ? VAULT_KIND_DEBUG : VAULT_KIND_BINARY));
}

static int adopt_if_unknown(void *userdata, const struct content_hash *hash)
{
	struct store *store = userdata;
	_cleanup_close_ int fd = -1;
	struct inspect_reply found;
	struct disk_copy copy;
	int r = database_run(store->index, "SELECT 1 FROM contents WHERE hash = :hash",
	                     SQL_OBJECT(hash, *hash));

	if (r != 0)
		return r;
	fd = disk_open_copy(store->directory, hash);
	r = fd < 0 ? fd : disk_stat_copy(store->directory, hash, &copy);
	if (r < 0) {
		log_warning_errno(r, "Cannot open a copy in the vault: %m");
		return 0;
	}
	r = inspector_ask(&store->inspector, fd, -1, &found);
	return r < 0 ? r : put_found_copy(store, hash, &copy, &found);
}

int copies_adopt(struct store *store)
{
	int r = copies_measure(store);
	const uint64_t before = store->usage.files;

	if (r >= 0)
		r = disk_walk_copies(store->directory, adopt_if_unknown, store);
	inspector_stop(&store->inspector);
	if (r >= 0)
		r = copies_measure(store);
	if (r >= 0 && store->usage.files > before)
		log_warning("The vault's index lacked %" PRIu64
		            " copies. They are kept, and only root can have them.",
		            store->usage.files - before);
	return r;
}
