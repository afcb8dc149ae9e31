/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/vault/index.h"

#include "daemon/shared/database.h"

DEFINE_CLEANUP(sqlite3 *, sqlite3_close)

static const char settings[] = "PRAGMA journal_mode = WAL;"
			       "PRAGMA synchronous = NORMAL;"
			       "PRAGMA wal_autocheckpoint = 256;"
			       "PRAGMA journal_size_limit = 1048576;"
			       "PRAGMA cache_size = -256;"
			       "PRAGMA temp_store = MEMORY;"
			       "PRAGMA foreign_keys = ON;";

/*
 *   events --> recorders <-- ties --> files --> contents --> public/HASH or private/HASH
 *
 * A row of `files` is a struct vault_binary. Its `payer` is the user whose share it counts against.
 * A recorder's ties are complete if it has `ended`, and as many binaries were `stored` as were `reported`.
 * A content has the boot in `unsynced` until it is known to be on the disk.
 */
static const char schema[] =
	"BEGIN;"
	"CREATE TABLE contents (hash BLOB PRIMARY KEY, size INTEGER NOT NULL, public INTEGER NOT NULL,"
	" unsynced BLOB) WITHOUT ROWID;"
	"CREATE INDEX contents_to_sync ON contents (unsynced) WHERE unsynced IS NOT NULL;"
	"CREATE TABLE files (id INTEGER PRIMARY KEY, version BLOB NOT NULL, uid INTEGER NOT NULL,"
	" device INTEGER NOT NULL, inode INTEGER NOT NULL, generation INTEGER NOT NULL, path BLOB NOT NULL,"
	" ctime_ns INTEGER NOT NULL, size INTEGER NOT NULL, build_id BLOB NOT NULL, owner INTEGER NOT NULL,"
	" public INTEGER NOT NULL, readable INTEGER NOT NULL, payer INTEGER NOT NULL,"
	" used_usec INTEGER NOT NULL, hash BLOB REFERENCES contents ON DELETE SET NULL, reason TEXT,"
	" UNIQUE (version, uid, device, inode, path));"
	"CREATE INDEX files_by_hash ON files (hash, payer);"
	"CREATE INDEX files_by_build_id ON files (build_id);"
	"CREATE INDEX files_by_age ON files (used_usec);"
	"CREATE TABLE recorders (id INTEGER PRIMARY KEY, boot BLOB NOT NULL, key INTEGER NOT NULL,"
	" uid INTEGER NOT NULL, used_usec INTEGER NOT NULL, ended INTEGER NOT NULL DEFAULT 0,"
	" reported INTEGER DEFAULT 0, stored INTEGER NOT NULL DEFAULT 0, UNIQUE (boot, key, uid));"
	"CREATE TABLE events (recorder INTEGER NOT NULL REFERENCES recorders ON DELETE CASCADE,"
	" first INTEGER NOT NULL, last INTEGER NOT NULL, PRIMARY KEY (recorder, first)) WITHOUT ROWID;"
	"CREATE INDEX events_by_first ON events (first);"
	"CREATE TABLE ties (recorder INTEGER NOT NULL REFERENCES recorders ON DELETE CASCADE,"
	" file INTEGER NOT NULL REFERENCES files ON DELETE CASCADE, mapped INTEGER NOT NULL,"
	" running INTEGER NOT NULL, pid INTEGER NOT NULL, address INTEGER NOT NULL,"
	" PRIMARY KEY (recorder, file)) WITHOUT ROWID;"
	"CREATE TRIGGER tie_lost AFTER DELETE ON ties BEGIN"
	" UPDATE recorders SET reported = NULL WHERE id = old.recorder; END;"
	"CREATE INDEX ties_by_file ON ties (file);"
	"PRAGMA user_version = 1;"
	"COMMIT;";

static int to_errno(int code)
{
	if (database_is_corrupt(code))
		return -EUCLEAN;
	if (code == SQLITE_FULL)
		return -ENOSPC;
	return code == SQLITE_NOMEM ? -ENOMEM : -EIO;
}

int index_next(sqlite3_stmt *statement)
{
	int code = sqlite3_step(statement);

	return code == SQLITE_ROW ? 1 : code == SQLITE_DONE ? 0 : to_errno(code);
}

static int bind_value(sqlite3_stmt *statement, int position, const struct sql_value *value)
{
	if (value->type == SQLITE_INTEGER)
		return sqlite3_bind_int64(statement, position, value->number);
	if (value->type == SQLITE_TEXT)
		return sqlite3_bind_text(statement, position, value->bytes, -1, SQLITE_STATIC);
	return sqlite3_bind_blob(statement, position, value->bytes, (int)value->number, SQLITE_STATIC);
}

void index_release(sqlite3_stmt *statement)
{
	if (!statement)
		return;
	sqlite3_reset(statement);
	sqlite3_clear_bindings(statement);
}

static int prepare(sqlite3 *db, const char *sql, sqlite3_stmt **ret)
{
	for (sqlite3_stmt *known = sqlite3_next_stmt(db, NULL); known; known = sqlite3_next_stmt(db, known))
		if (!sqlite3_stmt_busy(known) && streq(sqlite3_sql(known), sql)) {
			*ret = known;
			return SQLITE_OK;
		}
	return sqlite3_prepare_v3(db, sql, -1, SQLITE_PREPARE_PERSISTENT, ret, NULL);
}

int index_query_full(sqlite3 *db, sqlite3_stmt **ret, const char *sql, const struct sql_value *values)
{
	_cleanup_statement_ sqlite3_stmt *statement = NULL;
	int code = prepare(db, sql, &statement), r;

	for (int i = 0; code == SQLITE_OK && values[i].type != 0; i++)
		code = bind_value(statement, i + 1, &values[i]);
	if (code != SQLITE_OK)
		return to_errno(code);
	r = index_next(statement);
	if (ret)
		*ret = TAKE_PTR(statement);
	return r;
}

bool index_column_bytes(sqlite3_stmt *statement, int column, void *ret, size_t size)
{
	const void *bytes = sqlite3_column_blob(statement, column);

	if (!bytes || (size_t)sqlite3_column_bytes(statement, column) != size)
		return false;
	memcpy(ret, bytes, size);
	return true;
}

int index_open(const char *path, sqlite3 **ret)
{
	_cleanup_(sqlite3_closep) sqlite3 *db = NULL;
	sqlite3_int64 version = 0;
	int code;

	code = sqlite3_open_v2(path, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
	                       NULL);
	if (code != SQLITE_OK)
		return to_errno(code);
	code = database_ask(db, "PRAGMA user_version", &version);
	if (code != SQLITE_OK)
		return to_errno(code);
	if (version > INDEX_SCHEMA)
		return -EPROTO;
	code = sqlite3_exec(db, settings, NULL, NULL, NULL);
	if (code != SQLITE_OK)
		return to_errno(code);
	code = version == 0 ? sqlite3_exec(db, schema, NULL, NULL, NULL) : SQLITE_OK;
	if (code != SQLITE_OK)
		return to_errno(code);
	*ret = TAKE_PTR(db);
	return 0;
}

void index_close(sqlite3 *db)
{
	sqlite3_stmt *statement;

	while (db && (statement = sqlite3_next_stmt(db, NULL)))
		sqlite3_finalize(statement);
	sqlite3_close(db);
}
