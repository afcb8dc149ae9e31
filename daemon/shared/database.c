/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/shared/database.h"

#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>

#include "lib/clock.h"
#include "lib/log.h"

#define FILE_MAGIC "SQLite format 3"
#define FILE_USER_VERSION_AT 60

DEFINE_CLEANUP(sqlite3 *, sqlite3_close)
DEFINE_CLEANUP(sqlite3_stmt *, sqlite3_finalize)

/* The first only has an effect on a new file. With the log, a crash loses no more than the last commits. */
static const char settings[] = "PRAGMA auto_vacuum = FULL;"
			       "PRAGMA journal_mode = WAL;"
			       "PRAGMA synchronous = NORMAL;"
			       "PRAGMA wal_autocheckpoint = 256;"
			       "PRAGMA journal_size_limit = 1048576;"
			       "PRAGMA temp_store = MEMORY;";

/* Each step leads from one schema to the next. A new file takes them all. */
static const char *const steps[LEDGER_SCHEMA] = {
	"BEGIN;"
	"CREATE TABLE sightings ("
	" boot BLOB NOT NULL, key BLOB NOT NULL, uid INTEGER NOT NULL, event INTEGER NOT NULL,"
	" device INTEGER NOT NULL, inode INTEGER NOT NULL, generation INTEGER NOT NULL,"
	" ctime_ns INTEGER NOT NULL, records INTEGER NOT NULL,"
	" first_ns INTEGER NOT NULL, last_ns INTEGER NOT NULL,"
	" record_ns INTEGER NOT NULL, record_pid INTEGER NOT NULL, record_start INTEGER NOT NULL,"
	" reason TEXT NOT NULL, build_id BLOB, checksum INTEGER NOT NULL, proven INTEGER NOT NULL,"
	" updated INTEGER NOT NULL, UNIQUE (boot, key));"
	"CREATE INDEX sightings_by_event ON sightings (event);"
	"CREATE INDEX sightings_by_age ON sightings (uid, updated);"
	"CREATE TABLE spans ("
	" boot BLOB NOT NULL, complete INTEGER NOT NULL, from_ns INTEGER NOT NULL, to_ns INTEGER NOT NULL,"
	" updated INTEGER NOT NULL, UNIQUE (boot, complete, from_ns));"
	"PRAGMA user_version = 1; COMMIT;",

	"BEGIN;"
	"ALTER TABLE sightings ADD last_event INTEGER NOT NULL DEFAULT 0;"
	"ALTER TABLE sightings ADD first_time INTEGER NOT NULL DEFAULT 0;"
	"ALTER TABLE sightings ADD last_time INTEGER NOT NULL DEFAULT 0;"
	"ALTER TABLE sightings ADD clock INTEGER NOT NULL DEFAULT 0;"
	"ALTER TABLE sightings ADD path_hash INTEGER NOT NULL DEFAULT 0;"
	"ALTER TABLE sightings ADD untimed INTEGER NOT NULL DEFAULT 0;"
	"ALTER TABLE sightings ADD sole INTEGER NOT NULL DEFAULT 0;"
	"UPDATE sightings SET last_event = event;"
	"DROP INDEX sightings_by_event;"
	"CREATE INDEX sightings_by_event ON sightings (last_event);"
	"PRAGMA user_version = 2; COMMIT;",
};

int database_ask(sqlite3 *db, const char *sql, sqlite3_int64 *ret)
{
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *statement = NULL;
	int code = sqlite3_prepare_v2(db, sql, -1, &statement, NULL);

	if (code != SQLITE_OK)
		return code;
	code = sqlite3_step(statement);
	if (code != SQLITE_ROW && code != SQLITE_DONE)
		return code;
	*ret = sqlite3_column_int64(statement, 0);
	return SQLITE_OK;
}

/* Read by hand, because SQLite may write when it opens a file. */
static int schema_in_header(const char *path)
{
	_cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
	char header[FILE_USER_VERSION_AT + sizeof(uint32_t)];
	uint32_t version;

	if (fd < 0 || read(fd, header, sizeof(header)) != sizeof(header) ||
	    memcmp(header, FILE_MAGIC, sizeof(FILE_MAGIC)) != 0)
		return 0;
	memcpy(&version, header + FILE_USER_VERSION_AT, sizeof(version));
	return (int)be32toh(version);
}

static int check(sqlite3 *db, int *ret_schema)
{
	sqlite3_int64 version = 0, faults = 0, tables = 0;
	int code = database_ask(db, "PRAGMA user_version", &version);

	*ret_schema = (int)version;
	if (code == SQLITE_OK && version > LEDGER_SCHEMA)
		return SQLITE_SCHEMA;
	if (code == SQLITE_OK)
		code = database_ask(db, "SELECT count(*) FROM pragma_quick_check WHERE quick_check != 'ok'",
		                    &faults);
	if (code == SQLITE_OK)
		code = database_ask(db, "SELECT count(*) FROM sqlite_schema", &tables);
	if (code == SQLITE_OK && (faults > 0 || version < 0 || (version == 0) != (tables == 0)))
		return SQLITE_CORRUPT;
	return code == SQLITE_ERROR ? SQLITE_CORRUPT : code;
}

int database_open(const char *path, sqlite3 **ret, int *ret_schema)
{
	_cleanup_(sqlite3_closep) sqlite3 *db = NULL;
	int code;

	*ret_schema = path ? schema_in_header(path) : 0;
	if (*ret_schema > LEDGER_SCHEMA)
		return SQLITE_SCHEMA;
	/* SQLite would make it readable by everyone. Its other files take this one's mode. */
	if (path)
		closep(&(int){open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)});

	code = sqlite3_open_v2(path ?: ":memory:", &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
	if (code != SQLITE_OK)
		return code;
	sqlite3_busy_timeout(db, 1000);

	/* Until it has passed, closing must not fold the log into the file. */
	sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	code = sqlite3_exec(db, "PRAGMA cache_size = -256", NULL, NULL, NULL);
	if (code == SQLITE_OK)
		code = check(db, ret_schema);
	if (code == SQLITE_OK)
		code = sqlite3_exec(db, settings, NULL, NULL, NULL);
	for (int step = *ret_schema; code == SQLITE_OK && step < LEDGER_SCHEMA; step++)
		code = sqlite3_exec(db, steps[step], NULL, NULL, NULL);
	if (code != SQLITE_OK)
		return code;
	sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);

	*ret = TAKE_PTR(db);
	return SQLITE_OK;
}

int database_set_aside(const char *path)
{
	/* The database goes last, so that a new one never meets the old log. */
	static const char *const suffixes[] = {"-wal", "-shm", ""};
	int64_t stamp = now_ns(CLOCK_REALTIME) / NS_PER_USEC;
	char from[PATH_MAX], to[PATH_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		snprintf(from, sizeof(from), "%s%s", path, suffixes[i]);
		snprintf(to, sizeof(to), "%s.corrupt-%" PRId64 "%s", path, stamp, suffixes[i]);
		if (rename(from, to) < 0 && errno != ENOENT)
			return log_warning_errno(errno, "Cannot set the corrupt %s aside: %m", from);
	}
	log_warning("The ledger is corrupt. It is now %s, and a new one begins.", to);
	return 0;
}
