/* SPDX-License-Identifier: GPL-2.0-only */
/*
 *   events, gaps --> recorders <-- ties --> files --> contents --> public/HASH or private/HASH
 *                                                        ^
 *                                                     holdings
 *
 * A row of `files` is a struct vault_binary. It keeps its hash when the copy goes, and has a copy whenever
 * `contents` has that hash. A holding charges a content to one payer, and the content goes with its last one.
 * A content has a boot in `unsynced` until it is known to be whole and on the disk. Each `used_usec` is on
 * the age clock.
 *
 * Foreign keys are not enforced: the triggers and statements here say what goes with what.
 */
#include "daemon/vault/index.h"

#include <assert.h>
#include <linux/magic.h>

#define BLOCKS_OF(size) "((" size " + 4095) / 4096 * 4096)"
static_assert(VAULT_BLOCK == 4096, "BLOCKS_OF() repeats it");

/* clang-format off */
static const char *const steps[] = {
	"CREATE TABLE contents (hash BLOB PRIMARY KEY, size INTEGER NOT NULL, public INTEGER NOT NULL,"
	" unsynced BLOB) WITHOUT ROWID;"
	"CREATE INDEX contents_to_sync ON contents (unsynced) WHERE unsynced IS NOT NULL;"
	"CREATE TABLE files (id INTEGER PRIMARY KEY, version BLOB NOT NULL, uid INTEGER NOT NULL,"
	" device INTEGER NOT NULL, inode INTEGER NOT NULL, generation INTEGER NOT NULL, path BLOB NOT NULL,"
	" ctime_ns INTEGER NOT NULL, size INTEGER NOT NULL, build_id BLOB NOT NULL, owner INTEGER NOT NULL,"
	" public INTEGER NOT NULL, readable INTEGER NOT NULL, payer INTEGER NOT NULL,"
	" used_usec INTEGER NOT NULL, hash BLOB, reason TEXT, UNIQUE (version, uid, device, inode, path));"
	"CREATE INDEX files_by_hash ON files (hash, payer);"
	"CREATE INDEX files_by_build_id ON files (build_id);"
	"CREATE TABLE recorders (id INTEGER PRIMARY KEY, boot BLOB NOT NULL, key INTEGER NOT NULL,"
	" uid INTEGER NOT NULL, used_usec INTEGER NOT NULL, ended INTEGER NOT NULL DEFAULT 0,"
	" reported INTEGER DEFAULT 0, stored INTEGER NOT NULL DEFAULT 0, UNIQUE (boot, key, uid));"
	"CREATE TABLE events (recorder INTEGER NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL,"
	" PRIMARY KEY (recorder, first)) WITHOUT ROWID;"
	"CREATE INDEX events_by_first ON events (first);"
	"CREATE TABLE ties (recorder INTEGER NOT NULL, file INTEGER NOT NULL, mapped INTEGER NOT NULL,"
	" running INTEGER NOT NULL, pid INTEGER NOT NULL, address INTEGER NOT NULL,"
	" PRIMARY KEY (recorder, file)) WITHOUT ROWID;"
	"CREATE INDEX ties_by_file ON ties (file);",

	"DROP TRIGGER IF EXISTS tie_lost;"
	"DROP INDEX IF EXISTS files_by_age;"
	"ALTER TABLE contents DROP public;"
	"ALTER TABLE contents ADD stamp INTEGER NOT NULL DEFAULT 0;"
	"ALTER TABLE files ADD seen_usec INTEGER NOT NULL DEFAULT 0;"
	"ALTER TABLE files ADD kind INTEGER NOT NULL DEFAULT 0;"
	"ALTER TABLE files ADD process INTEGER NOT NULL DEFAULT 0;"
	"ALTER TABLE files ADD process_start_ns INTEGER NOT NULL DEFAULT 0;"
	"ALTER TABLE files ADD retry INTEGER NOT NULL DEFAULT 0;"
	"CREATE INDEX files_by_process ON files (process, process_start_ns) WHERE process != 0;"
	"CREATE INDEX files_to_retry ON files (size) WHERE retry = 1;"
	"ALTER TABLE ties ADD first_ns INTEGER NOT NULL DEFAULT 0;"
	"UPDATE recorders SET ended = ended AND reported IS stored;"
	"ALTER TABLE recorders DROP reported;"
	"ALTER TABLE recorders DROP stored;"
	"ALTER TABLE recorders ADD vouched_ns INTEGER NOT NULL DEFAULT 0;"
	"CREATE TABLE gaps (recorder INTEGER NOT NULL, payer INTEGER NOT NULL, until_ns INTEGER NOT NULL,"
	" PRIMARY KEY (recorder, payer)) WITHOUT ROWID;"
	AGE_CLOCK_CREATE("files", "used_usec", "1")
	"UPDATE files SET seen_usec = used_usec, used_usec = min(used_usec, (SELECT last_usec FROM clock));"
	"UPDATE recorders SET used_usec = min(used_usec, (SELECT last_usec FROM clock));"
	"CREATE TABLE holdings (hash BLOB NOT NULL, payer INTEGER NOT NULL, used_usec INTEGER NOT NULL,"
	" PRIMARY KEY (hash, payer)) WITHOUT ROWID;"
	"CREATE INDEX holdings_by_age ON holdings (payer, used_usec);"
	"INSERT INTO holdings SELECT hash, payer, max(used_usec) FROM files JOIN contents USING (hash)"
	" GROUP BY hash, payer;"
	"DELETE FROM contents WHERE hash NOT IN (SELECT hash FROM holdings);",
};
static_assert(RETRY_WANTED == 1, "files_to_retry repeats it");

/* The sums are kept up to date, so that making room never goes through all the copies. */
static const char temporaries[] =
	"CREATE TEMP TABLE total AS"
	" SELECT count(*) AS files, ifnull(sum(" BLOCKS_OF("size") "), 0) AS bytes FROM contents;"
	"CREATE TEMP TABLE shares (payer INTEGER PRIMARY KEY, bytes);"
	"CREATE INDEX shares_by_size ON shares (bytes);"
	"INSERT INTO shares"
	" SELECT payer, sum(" BLOCKS_OF("size") ") FROM holdings JOIN contents USING (hash) GROUP BY payer;"
	"CREATE TEMP TABLE doomed (hash BLOB, size, is_replaced);"        /* copies to be unlinked */
	"CREATE TEMP TABLE leaving (file INTEGER PRIMARY KEY);"           /* see index_drop_leaving() */
	"CREATE TEMP TABLE asked (recorder INTEGER PRIMARY KEY);"         /* those of the present question */
	"CREATE TEMP TABLE checked (hash BLOB PRIMARY KEY, stamp, usec);" /* large copies that were hashed */
	"CREATE TEMP TABLE twins (a BLOB, b BLOB, verdict, PRIMARY KEY (a, b));"

	"CREATE TEMP TRIGGER content_added AFTER INSERT ON contents BEGIN"
	" UPDATE total SET files = files + 1, bytes = bytes + " BLOCKS_OF("new.size") ";"
	" UPDATE files SET reason = NULL, retry = 0 WHERE hash = new.hash; END;"

	"CREATE TEMP TRIGGER content_dropped AFTER DELETE ON contents BEGIN"
	" UPDATE total SET files = files - 1, bytes = bytes - " BLOCKS_OF("old.size") ";"
	" INSERT INTO doomed VALUES (old.hash, old.size, 0); END;"

	"CREATE TEMP TRIGGER holding_added AFTER INSERT ON holdings BEGIN"
	" INSERT INTO shares SELECT new.payer, " BLOCKS_OF("size") " FROM contents WHERE hash = new.hash"
	"  ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes; END;"

	"CREATE TEMP TRIGGER holding_dropped AFTER DELETE ON holdings BEGIN"
	" UPDATE shares SET bytes = bytes - (SELECT " BLOCKS_OF("size") " FROM contents WHERE hash = old.hash)"
	"  WHERE payer = old.payer;"
	" DELETE FROM contents WHERE hash = old.hash"
	"  AND NOT EXISTS (SELECT 1 FROM holdings WHERE hash = old.hash); END;"

	"CREATE TEMP TRIGGER file_dropped AFTER DELETE ON files BEGIN"
	" DELETE FROM ties WHERE file = old.id;"
	" DELETE FROM holdings WHERE hash = old.hash AND payer = old.payer"
	"  AND NOT EXISTS (SELECT 1 FROM files WHERE hash = old.hash AND payer = old.payer); END;"

	"CREATE TEMP TRIGGER recorder_dropped AFTER DELETE ON recorders BEGIN"
	" DELETE FROM events WHERE recorder = old.id;"
	" DELETE FROM gaps WHERE recorder = old.id;"
	" DELETE FROM ties WHERE recorder = old.id; END;";
/* clang-format on */

const struct database_schema index_schema = {
	.steps = steps,
	.n_steps = ARRAY_SIZE(steps),
	.temporaries = temporaries,
};

int index_put_content(struct store *store, const struct content_hash *hash, uint64_t size, int64_t stamp)
{
	return database_run(
		store->index,
		"INSERT INTO contents (hash, size, stamp, unsynced) VALUES (:hash, :size, :stamp, :boot)"
		" ON CONFLICT DO UPDATE SET stamp = :stamp, unsynced = :boot",
		SQL_OBJECT(hash, *hash), SQL_INT(size, size), SQL_INT(stamp, stamp),
		SQL_OBJECT(boot, store->config.boot));
}

int index_put_holding(struct store *store, const struct content_hash *hash, uint32_t payer)
{
	const int64_t now_usec = age_clock_now(&store->clock);
	int r = database_run(store->index,
	                     "UPDATE holdings SET used_usec = :now WHERE hash = :hash AND payer = :payer",
	                     SQL_INT(now, now_usec), SQL_OBJECT(hash, *hash), SQL_INT(payer, payer));

	if (r < 0 || database_changes(store->index) > 0)
		return r;
	return database_run(store->index,
	                    "INSERT INTO holdings SELECT hash, :payer, :now FROM contents WHERE hash = :hash",
	                    SQL_INT(payer, payer), SQL_INT(now, now_usec), SQL_OBJECT(hash, *hash));
}

int index_put_recorder(struct store *store, struct recorder_id recorder, int64_t *ret_row)
{
	int r = 0;

	if (store->recorder_row == 0 || store->recorder.key != recorder.key ||
	    store->recorder.uid != recorder.uid)
		r = database_ask(
			store->index, &store->recorder_row,
			"INSERT INTO recorders (boot, key, uid, used_usec) VALUES (:boot, :key, :uid, :now)"
			" ON CONFLICT DO UPDATE SET used_usec = :now RETURNING id",
			SQL_OBJECT(boot, store->config.boot), SQL_INT(key, recorder.key),
			SQL_INT(uid, recorder.uid), SQL_INT(now, age_clock_now(&store->clock)));
	store->recorder = recorder;
	*ret_row = store->recorder_row;
	return MIN(r, 0);
}

#define INSERT_FILE \
	"INSERT INTO files (version, uid, device, inode, generation, path, ctime_ns, size, build_id, owner," \
	" public, readable, payer, used_usec, seen_usec, kind, process, process_start_ns, hash, reason, retry)" \
	" VALUES (:version, :uid, :device, :inode, :generation, :path, :ctime_ns, :size, :id, :owner, :public," \
	" :readable, :payer, :now, :seen, :kind, :process, :process_start_ns, :hash, :reason, :retry)" \
	" ON CONFLICT DO UPDATE SET generation = max(generation, :generation), used_usec = :now, seen_usec = :seen,"

/* What is known of a copy is never carried over to another. */
static const char put_kept_file[] =
	INSERT_FILE " build_id = :id, owner = :owner, payer = :payer, size = :size, reason = NULL, retry = 0,"
		    " public = :public OR (hash IS :hash AND public),"
		    " readable = :readable OR (hash IS :hash AND readable), hash = :hash RETURNING id";

/* A later loss does not undo a copy. */
static const char put_lost_file[] =
	INSERT_FILE " build_id = iif(hash IS NULL AND length(:id), :id, build_id),"
		    " owner = iif(hash IS NULL, :owner, owner), payer = iif(hash IS NULL, :payer, payer),"
		    " reason = :reason, retry = max(retry, :retry) RETURNING id";

static int put_file(struct store *store, const struct store_entry *entry, int64_t *ret_row)
{
	const struct stored_version version = index_version(store, entry);
	const struct vault_binary *binary = &entry->binary;
	const bool is_kept = binary->reason == REASON_NONE, is_jit = vault_kind_is_jit(binary->kind);

	return database_ask(
		store->index, ret_row, is_kept ? put_kept_file : put_lost_file, SQL_OBJECT(version, version),
		SQL_INT(uid, binary->uid), SQL_INT(device, binary->file.device),
		SQL_INT(inode, binary->file.inode), SQL_INT(generation, binary->file.generation),
		SQL_BYTES(path, binary->path, strlen(binary->path)), SQL_INT(ctime_ns, binary->ctime_ns),
		SQL_INT(size, binary->size), SQL_BYTES(id, binary->id.bytes, binary->id.size),
		SQL_INT(owner, binary->owner), SQL_INT(public, binary->public),
		SQL_INT(readable, entry->readable), SQL_INT(payer, entry->payer),
		SQL_INT(now, age_clock_now(&store->clock)), SQL_INT(seen, entry->seen_usec),
		SQL_INT(kind, binary->kind), SQL_INT(process, is_jit ? binary->pid : 0),
		SQL_INT(process_start_ns, binary->process_start_ns),
		SQL_BYTES(hash, is_kept ? &binary->hash : NULL, sizeof(binary->hash)),
		SQL_TEXT(reason, reason_name(binary->reason)),
		SQL_INT(retry, binary->reason == REASON_DISK_FULL && !is_jit ? RETRY_WANTED : RETRY_NOT));
}

/* The other states of the same process's file. One that has a copy gives way only to another that has. */
#define OLDER_STATES \
	"SELECT old.id FROM files AS new JOIN files AS old USING (process, process_start_ns, kind, uid)" \
	" WHERE new.id = :row AND old.id != :row AND old.process != 0" \
	" AND substr(old.version, 1, 16) = substr(new.version, 1, 16)" \
	" AND (new.hash IS NOT NULL OR old.hash IS NULL)"

static int replace_older_states(struct store *store, int64_t row)
{
	int r = database_run(store->index,
	                     "UPDATE OR IGNORE ties SET file = :row WHERE file IN (" OLDER_STATES ")",
	                     SQL_INT(row, row));

	if (r >= 0)
		r = database_run(store->index, "DELETE FROM files WHERE id IN (" OLDER_STATES ")",
		                 SQL_INT(row, row));
	return r < 0 ? r : database_run(store->index, "UPDATE doomed SET is_replaced = 1");
}

int index_put_tie(struct store *store, const struct store_entry *entry, int64_t row)
{
	const struct vault_binary *binary = &entry->binary;
	int64_t recorder = 0;
	int r = index_put_recorder(store, store_entry_recorder(entry), &recorder);

	if (r < 0)
		return r;
	return database_run(
		store->index,
		"INSERT INTO ties VALUES (:recorder, :file, :mapped, :running, :pid, :address, :time)"
		" ON CONFLICT DO UPDATE SET mapped = max(mapped, :mapped),"
		" running = max(running, :running), pid = iif(pid, pid, :pid),"
		" address = iif(pid, address, :address), first_ns = iif(pid, first_ns, :time)",
		SQL_INT(recorder, recorder), SQL_INT(file, row), SQL_INT(mapped, binary->mapped),
		SQL_INT(running, binary->running), SQL_INT(pid, binary->pid),
		SQL_INT(address, binary->address), SQL_INT(time, binary->first_ns));
}

int index_put_entry(struct store *store, const struct store_entry *entry, int64_t row)
{
	int r;

	assert(database_in_transaction(store->index));

	if (row != 0)
		r = database_run(store->index,
		                 "UPDATE files SET used_usec = :now, seen_usec = :seen WHERE id = :row",
		                 SQL_INT(now, age_clock_now(&store->clock)), SQL_INT(seen, entry->seen_usec),
		                 SQL_INT(row, row));
	else
		r = put_file(store, entry, &row);
	if (r >= 0 && entry->binary.reason == REASON_NONE)
		r = index_put_holding(store, &entry->binary.hash, entry->payer);
	if (r >= 0 && vault_kind_is_jit(entry->binary.kind))
		r = replace_older_states(store, row);
	return r < 0 ? r : index_put_tie(store, entry, row);
}

#define WIDEN_GAP " ON CONFLICT DO UPDATE SET until_ns = max(until_ns, excluded.until_ns)"

int index_put_gap(struct store *store, int64_t recorder_row, int64_t payer, uint64_t until_ns)
{
	return database_run(store->index, "INSERT INTO gaps VALUES (:recorder, :payer, :until)" WIDEN_GAP,
	                    SQL_INT(recorder, recorder_row), SQL_INT(payer, payer),
	                    SQL_INT(until, MIN(until_ns, INT64_MAX)));
}

int index_drop_leaving(struct store *store, uint64_t until_ns)
{
	int r = database_run(
		store->index,
		"INSERT INTO gaps SELECT DISTINCT recorder, payer, iif(boot = :boot, :until, :for_ever) FROM leaving"
		" CROSS JOIN files ON files.id = leaving.file CROSS JOIN ties ON ties.file = leaving.file"
		" CROSS JOIN recorders ON recorders.id = recorder WHERE kind = :binary" WIDEN_GAP,
		SQL_OBJECT(boot, store->config.boot), SQL_INT(until, MIN(until_ns, INT64_MAX)),
		SQL_INT(for_ever, INT64_MAX), SQL_INT(binary, VAULT_KIND_BINARY));

	if (r >= 0)
		r = database_run(store->index, "DELETE FROM files WHERE id IN leaving");
	return r < 0 ? r : database_run(store->index, "DELETE FROM leaving");
}

/* An overlay's device number is used again by the next, which may show an older file. */
static bool is_sole(const struct version_key *key, const struct file_id *file)
{
	return (key->filesystem_magic == EXT4_SUPER_MAGIC || key->filesystem_magic == XFS_SUPER_MAGIC ||
	        key->filesystem_magic == TMPFS_MAGIC) &&
	       file_id_same_inode(file, &key->version.backing);
}

int index_read_binary(sqlite3_stmt *row, struct vault_binary *ret)
{
	struct stored_version version;

	*ret = (struct vault_binary){
		.path = strdup(row_text(row, "path") ?: ""),
		.file.device = row_number(row, "device"),
		.file.inode = row_number(row, "inode"),
		.file.generation = row_number(row, "generation"),
		.ctime_ns = (int64_t)row_number(row, "ctime_ns"),
		.size = row_number(row, "size"),
		.uid = row_number(row, "uid"),
		.owner = row_number(row, "owner"),
		.public = row_number(row, "public") != 0,
		.last_seen = row_number(row, "seen_usec") / USEC_PER_SECOND,
		.pid = row_number(row, "process"),
		.kind = MIN(row_number(row, "kind"), VAULT_KIND_COUNT - 1),
		.process_start_ns = row_number(row, "process_start_ns"),
	};
	ret->id.size = row_bytes(row, "build_id", ret->id.bytes, sizeof(ret->id.bytes));
	ret->sole = row_object(row, "version", version) && is_sole(&version.key, &ret->file);
	return ret->path ? 0 : -ENOMEM;
}
