/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/shared/database.h"

#include <assert.h>
#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>

#include "lib/array.h"
#include "lib/clock.h"
#include "lib/log.h"

#define FILE_MAGIC "SQLite format 3"
#define FILE_USER_VERSION_AT 60
#define BUSY_TIMEOUT_MS 250

struct database {
	sqlite3 *db;
	struct {
		const char *sql;
		sqlite3_stmt *statement;
	} * compiled;
	size_t n_compiled, room;
};

/* With the log, a power cut loses no more than the last commits, and a commit waits for no disk. */
static const char common_settings[] = "PRAGMA journal_mode = WAL;"
				      "PRAGMA synchronous = NORMAL;"
				      "PRAGMA wal_autocheckpoint = 256;"
				      "PRAGMA journal_size_limit = 1048576;"
				      "PRAGMA secure_delete = OFF;"
				      "PRAGMA temp_store = MEMORY;";

static const struct {
	int code;
	int error;
} errors[] = {
	{SQLITE_CORRUPT, EUCLEAN},    {SQLITE_NOTADB, EUCLEAN},
	{SQLITE_ERROR, EUCLEAN}, /* our statements do not fit its tables */
	{SQLITE_CONSTRAINT, EUCLEAN}, {SQLITE_FULL, ENOSPC},
	{SQLITE_BUSY, EBUSY},         {SQLITE_NOMEM, ENOMEM},
	{SQLITE_CANTOPEN, EACCES},    {SQLITE_READONLY, EROFS},
	{SQLITE_IOERR, EIO},
};

static int to_errno(int code)
{
	for (size_t i = 0; i < ARRAY_SIZE(errors); i++)
		if (errors[i].code == code)
			return -errors[i].error;
	return code == SQLITE_OK ? 0 : -EIO;
}

const char *database_strerror(int error)
{
	for (size_t i = 0; i < ARRAY_SIZE(errors); i++)
		if (errors[i].error == -error)
			return sqlite3_errstr(errors[i].code);
	return strerrordesc_np(-error);
}

static int compile(struct database *database, const char *sql, sqlite3_stmt **ret)
{
	int code;

	for (size_t i = 0; i < database->n_compiled; i++)
		if (database->compiled[i].sql == sql) {
			*ret = database->compiled[i].statement;
			assert(!sqlite3_stmt_busy(*ret));
			return 0;
		}
	if (!ARRAY_RESERVE(database->compiled, database->room, database->n_compiled + 1))
		return -ENOMEM;
	code = sqlite3_prepare_v3(database->db, sql, -1, SQLITE_PREPARE_PERSISTENT, ret, NULL);
	if (code != SQLITE_OK)
		return log_debug_errno(to_errno(code), "SQLite: %s", sqlite3_errmsg(database->db));
	database->compiled[database->n_compiled].sql = sql;
	database->compiled[database->n_compiled++].statement = *ret;
	return 0;
}

static int bind_value(sqlite3_stmt *statement, int position, const struct sql_value *value)
{
	/* Values usually come in the order of the statement, which spares the search. */
	if (!streq(sqlite3_bind_parameter_name(statement, position) ?: "", value->name))
		position = sqlite3_bind_parameter_index(statement, value->name);
	assert(position > 0);

	if (value->type == SQLITE_INTEGER)
		return sqlite3_bind_int64(statement, position, value->number);
	if (value->type == SQLITE_TEXT)
		return sqlite3_bind_text(statement, position, value->bytes, -1, SQLITE_STATIC);
	return sqlite3_bind_blob(statement, position, value->bytes, (int)value->number, SQLITE_STATIC);
}

int row_next(sqlite3_stmt *row)
{
	int code = sqlite3_step(row);

	return code == SQLITE_ROW ? 1 : code == SQLITE_DONE ? 0 : to_errno(code);
}

void row_release(sqlite3_stmt *row)
{
	sqlite3_reset(row);
}

int database_query_full(struct database *database, sqlite3_stmt **ret, const char *sql,
                        const struct sql_value *values)
{
	_cleanup_row_ sqlite3_stmt *statement = NULL;
	int bound = 0, r = compile(database, sql, &statement);

	for (; r >= 0 && values[bound].name; bound++)
		r = to_errno(bind_value(statement, bound + 1, &values[bound]));
	if (r < 0)
		return r;
	assert(bound == sqlite3_bind_parameter_count(statement));

	r = row_next(statement);
	if (ret)
		*ret = TAKE_PTR(statement);
	return r;
}

int database_ask_full(struct database *database, int64_t *ret, const char *sql,
                      const struct sql_value *values)
{
	_cleanup_row_ sqlite3_stmt *row = NULL;
	int r = database_query_full(database, &row, sql, values);

	*ret = r > 0 ? sqlite3_column_int64(row, 0) : 0;
	return r;
}

static int find_column(sqlite3_stmt *row, const char *name)
{
	int column = sqlite3_column_count(row) - 1;

	while (column >= 0 && !streq(sqlite3_column_name(row, column) ?: "", name))
		column--;
	assert(column >= 0);
	return column;
}

int database_run_with_row(struct database *database, const char *sql, sqlite3_stmt *row)
{
	_cleanup_row_ sqlite3_stmt *statement = NULL;
	int r = compile(database, sql, &statement);

	for (int i = 1; r >= 0 && i <= sqlite3_bind_parameter_count(statement); i++) {
		int column = find_column(row, sqlite3_bind_parameter_name(statement, i) + strlen(":"));

		r = to_errno(sqlite3_bind_value(statement, i, sqlite3_column_value(row, column)));
	}
	return r < 0 ? r : row_next(statement);
}

uint64_t row_number(sqlite3_stmt *row, const char *column)
{
	return (uint64_t)sqlite3_column_int64(row, find_column(row, column));
}

const char *row_text(sqlite3_stmt *row, const char *column)
{
	return (const char *)sqlite3_column_text(row, find_column(row, column));
}

size_t row_bytes(sqlite3_stmt *row, const char *column, void *ret, size_t room)
{
	int index = find_column(row, column);
	const void *bytes = sqlite3_column_blob(row, index);
	size_t size = (size_t)sqlite3_column_bytes(row, index);

	if (!bytes || size > room)
		return 0;
	memcpy(ret, bytes, size);
	return size;
}

uint64_t database_changes(struct database *database)
{
	return (uint64_t)sqlite3_changes64(database->db);
}

int database_size(struct database *database, uint64_t *ret)
{
	int64_t pages = 0, unused = 0, page_size = 0;
	int r = database_ask(database, &pages, "PRAGMA page_count");

	if (r >= 0)
		r = database_ask(database, &unused, "PRAGMA freelist_count");
	if (r >= 0)
		r = database_ask(database, &page_size, "PRAGMA page_size");
	*ret = (uint64_t)((pages - unused) * page_size);
	return MIN(r, 0);
}

bool database_in_transaction(struct database *database)
{
	return !sqlite3_get_autocommit(database->db);
}

void database_roll_back(struct database *database)
{
	if (database_in_transaction(database) && database_run(database, "ROLLBACK") < 0)
		log_debug("Cannot roll back: %s", sqlite3_errmsg(database->db));
}

bool database_has_moved(struct database *database)
{
	int moved = 0;

	sqlite3_file_control(database->db, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
	return moved;
}

static int run_script(struct database *database, const char *sql)
{
	int r = sql ? to_errno(sqlite3_exec(database->db, sql, NULL, NULL, NULL)) : 0;

	return r < 0 ? log_debug_errno(r, "SQLite: %s", sqlite3_errmsg(database->db)) : 0;
}

/* Read by hand, because SQLite may write when it opens a file. */
static int version_in_header(const char *path)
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

static int check(struct database *database, const struct database_schema *schema, int *ret_version)
{
	int64_t version = 0, faults = 0, tables = 0;
	int r = database_ask(database, &version, "PRAGMA user_version");

	*ret_version = (int)version;
	if (version > schema->n_steps)
		return -EPROTO;
	if (r >= 0)
		r = database_ask(database, &faults,
		                 "SELECT count(*) FROM pragma_quick_check WHERE quick_check != 'ok'");
	if (r >= 0)
		r = database_ask(database, &tables, "SELECT count(*) FROM sqlite_schema");
	if (r < 0)
		return r;
	return faults > 0 || version < 0 || (version == 0) != (tables == 0) ? -EUCLEAN : 0;
}

/* All steps or none, so that a failure leaves the file to the release that wrote it. */
static int migrate(struct database *database, const struct database_schema *schema, int version)
{
	char finish[64];
	int r;

	if (version == schema->n_steps)
		return 0;
	r = run_script(database, "BEGIN IMMEDIATE");
	for (int step = version; r >= 0 && step < schema->n_steps; step++)
		r = run_script(database, schema->steps[step]);
	snprintf(finish, sizeof(finish), "PRAGMA user_version = %d; COMMIT", schema->n_steps);
	return r < 0 ? r : run_script(database, finish);
}

/* Counting its memory makes SQLite take a lock for each allocation. */
static void configure_library(void)
{
	sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

int database_open(const char *path, const struct database_schema *schema, struct database **ret,
                  int *ret_version)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	_cleanup_(database_closep) struct database *database = calloc(1, sizeof(*database));
	int r;

	*ret_version = path ? version_in_header(path) : 0;
	if (*ret_version > schema->n_steps)
		return -EPROTO;
	if (!database)
		return -ENOMEM;
	/* SQLite would make it readable by everyone. Its other files take this one's mode. */
	if (path)
		closep(&(int){open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)});

	pthread_once(&once, configure_library);
	r = to_errno(sqlite3_open_v2(path ?: ":memory:", &database->db,
	                             SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL));
	if (r < 0)
		return r;
	sqlite3_busy_timeout(database->db, BUSY_TIMEOUT_MS);

	/* Until it has passed, closing must not fold the log into the file. */
	sqlite3_db_config(database->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	r = run_script(database, "PRAGMA cache_size = -256");
	if (r >= 0)
		r = check(database, schema, ret_version);
	if (r >= 0)
		r = run_script(database, schema->settings);
	if (r >= 0)
		r = run_script(database, common_settings);
	if (r >= 0)
		r = migrate(database, schema, *ret_version);
	if (r >= 0)
		r = run_script(database, schema->temporaries);
	if (r < 0)
		return r;
	sqlite3_db_config(database->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);

	*ret = TAKE_PTR(database);
	return 0;
}

void database_close(struct database *database)
{
	if (!database)
		return;
	for (size_t i = 0; i < database->n_compiled; i++)
		sqlite3_finalize(database->compiled[i].statement);
	sqlite3_close(database->db);
	free(database->compiled);
	free(database);
}

int database_set_aside(struct database *database, const char *path, const char *what)
{
	/* The database goes last, so that a new one never meets the old log. */
	static const char *const suffixes[] = {"-wal", "-shm", ""};
	int64_t stamp = now_ns(CLOCK_REALTIME) / NS_PER_USEC;
	char from[PATH_MAX], to[PATH_MAX];

	if (database)
		sqlite3_db_config(database->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	database_close(database);
	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		snprintf(from, sizeof(from), "%s%s", path, suffixes[i]);
		snprintf(to, sizeof(to), "%s.corrupt-%" PRId64 "%s", path, stamp, suffixes[i]);
		if (rename(from, to) < 0 && errno != ENOENT)
			return log_warning_errno(errno, "Cannot set the corrupt %s aside: %m", from);
	}
	log_warning("%s is corrupt. It is now %s, and a new one begins.", what, to);
	return 0;
}
