/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The SQLite files of the ledger and the vault. One thread at a time uses a database.
 *
 * Errors are returned silently: -EUCLEAN for a corrupt file, -ENOSPC, -EBUSY for one that is locked, -ENOMEM,
 * -EACCES for one that cannot be opened, or -EIO.
 */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/macro.h"

struct database;

struct database_schema {
	const char *settings; /* those that must come before the first table; may be NULL */
	/* Each step leads from one version to the next. A new file takes them all. */
	const char *const *steps;
	int n_steps;
	const char *temporaries; /* what each connection makes for itself */
};

/*
 * Checks the file and brings it up to date. A NULL `path` is in memory. `ret_version` is the version that it
 * had, and 0 for a new one. The file of a later release gives -EPROTO, and is not written to.
 */
int database_open(const char *path, const struct database_schema *schema, struct database **ret,
                  int *ret_version);
void database_close(struct database *database);
DEFINE_CLEANUP(struct database *, database_close)

/* Closes `database`, which may be NULL, as it is, and renames its files. It logs both success and failure. */
int database_set_aside(struct database *database, const char *path, const char *what);

/* Whether the file has been deleted or replaced since it was opened. */
bool database_has_moved(struct database *database);

const char *database_strerror(int error);

/* A named parameter. What it points to must stay valid while the statement is in use. */
struct sql_value {
	const char *name;
	int type;
	int64_t number;    /* or the size of `bytes` */
	const void *bytes; /* NULL binds NULL */
};

/* clang-format off */
#define SQL_INT(key, value) {.name = ":" #key, .type = SQLITE_INTEGER, .number = (int64_t)(value)}
#define SQL_BYTES(key, pointer, size) \
	{.name = ":" #key, .type = SQLITE_BLOB, .number = (int64_t)(size), .bytes = (pointer)}
#define SQL_OBJECT(key, object) SQL_BYTES(key, &(object), sizeof(object))
#define SQL_TEXT(key, text) {.name = ":" #key, .type = SQLITE_TEXT, .bytes = (text)}
#define SQL_VALUES(...) (const struct sql_value[]){__VA_ARGS__ __VA_OPT__(,) {}}
/* clang-format on */

/* Ends a use of a statement. It stays compiled for the next, since compiling costs more than running. */
void row_release(sqlite3_stmt *row);
DEFINE_CLEANUP(sqlite3_stmt *, row_release)
#define _cleanup_row_ _cleanup_(row_releasep)

/*
 * Runs a statement up to its first row. Returns 1 if there is one, or else 0. `sql` is a constant, and each
 * of its parameters gets a value. `ret` may be NULL.
 */
int database_query_full(struct database *database, sqlite3_stmt **ret, const char *sql,
                        const struct sql_value *values);
#define database_query(database, ret, sql, ...) \
	database_query_full(database, ret, sql, SQL_VALUES(__VA_ARGS__))
#define database_run(database, sql, ...) database_query(database, NULL, sql, __VA_ARGS__)

/* The same for one number. Without a row it gives 0. */
int database_ask_full(struct database *database, int64_t *ret, const char *sql,
                      const struct sql_value *values);
#define database_ask(database, ret, sql, ...) database_ask_full(database, ret, sql, SQL_VALUES(__VA_ARGS__))

/* Runs `sql` with the columns of `row`, which may be another database's, as the parameters of their names. */
int database_run_with_row(struct database *database, const char *sql, sqlite3_stmt *row);

/* The number of rows that the last statement changed, without those of triggers. */
uint64_t database_changes(struct database *database);

/* The bytes that hold data. */
int database_size(struct database *database, uint64_t *ret);

bool database_in_transaction(struct database *database);

/* Undoes the transaction, if one is open. */
void database_roll_back(struct database *database);

/* Returns 1 if there is another row, or else 0. */
int row_next(sqlite3_stmt *row);

/* These read a column by its name. NULL reads as 0, and as a NULL text. */
uint64_t row_number(sqlite3_stmt *row, const char *column);
const char *row_text(sqlite3_stmt *row, const char *column);

/* Returns the size. If that is more than `room`, it copies nothing and returns 0. */
size_t row_bytes(sqlite3_stmt *row, const char *column, void *ret, size_t room);
#define row_object(row, column, object) (row_bytes(row, column, &(object), sizeof(object)) == sizeof(object))
