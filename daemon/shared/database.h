/* SPDX-License-Identifier: GPL-2.0-only */
/* Opens the ledger's file, and judges whether it may be used. These return SQLite's result codes. */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>

#define LEDGER_SCHEMA 2

/*
 * Creates the schema, or brings it up to date. A NULL `path` is in memory. Gives SQLITE_SCHEMA for a later
 * release's file, with its version in `ret_schema`, and does not write to it.
 */
int database_open(const char *path, sqlite3 **ret, int *ret_schema);

/* For a statement that gives one number. */
int database_ask(sqlite3 *db, const char *sql, sqlite3_int64 *ret);

static inline bool database_is_corrupt(int code)
{
	return code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
}

/* Renames a closed database and its log, and says so. Returns a negative errno, which it has logged. */
int database_set_aside(const char *path);
