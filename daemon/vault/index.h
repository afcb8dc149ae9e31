/* SPDX-License-Identifier: GPL-2.0-only */
/* The vault's SQLite file, and a short way to run statements on it. Errors are returned silently. */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/macro.h"

#define INDEX_SCHEMA 1

/* Ends a use of a statement. It stays compiled for the next, since compiling costs more than running. */
void index_release(sqlite3_stmt *statement);
DEFINE_CLEANUP(sqlite3_stmt *, index_release)
#define _cleanup_statement_ _cleanup_(index_releasep)

/* A parameter of a statement. It must stay valid while the statement is in use. */
struct sql_value {
	int type;
	int64_t number; /* or the size of `bytes` */
	const void *bytes;
};

/* clang-format off */
#define SQL_INT(value) {SQLITE_INTEGER, (int64_t)(value)}
#define SQL_BYTES(pointer, size) {SQLITE_BLOB, size, pointer} /* NULL for a NULL pointer */
#define SQL_OBJECT(object) SQL_BYTES(&(object), sizeof(object))
#define SQL_TEXT(text) {SQLITE_TEXT, -1, text}
#define SQL_VALUES(...) (const struct sql_value[]){__VA_ARGS__ __VA_OPT__(,) {}}
/* clang-format on */

/*
 * All of these may return -EUCLEAN for a corrupt file, -ENOSPC, -ENOMEM or -EIO.
 *
 * Opening creates the tables if there are none. It returns -EPROTO for the file of a later release.
 */
int index_open(const char *path, sqlite3 **ret);
void index_close(sqlite3 *db);

/* Runs a statement, whose text is a constant, up to its first row. Returns 1 if there is one, or else 0.
 * `ret` may be NULL. */
int index_query_full(sqlite3 *db, sqlite3_stmt **ret, const char *sql, const struct sql_value *values);
#define index_query(db, ret, sql, ...) index_query_full(db, ret, sql, SQL_VALUES(__VA_ARGS__))
#define index_run(db, sql, ...) index_query_full(db, NULL, sql, SQL_VALUES(__VA_ARGS__))

/* Returns 1 if there is another row, or else 0. */
int index_next(sqlite3_stmt *statement);

/* Returns false, and leaves `ret` alone, unless the column holds exactly `size` bytes. */
bool index_column_bytes(sqlite3_stmt *statement, int column, void *ret, size_t size);
