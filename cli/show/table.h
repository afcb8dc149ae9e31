/* SPDX-License-Identifier: GPL-2.0-only */
/* Aligned tables for people. Cells are added left to right, and a full row starts the next. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/macro.h"

struct table;

/*
 * One heading a column, ended by NULL. A leading '>' aligns the column to the right. If every heading is
 * empty, no heading line is printed. A table that runs out of memory says so in table_print().
 */
struct table *table_new_full(const char *const *headings);
#define table_new(...) table_new_full((const char *const[]){__VA_ARGS__, NULL})
void table_free(struct table *table);
DEFINE_CLEANUP(struct table *, table_free)
#define _cleanup_table_ _cleanup_(table_freep)

/* For both, NULL is a value that is not known and prints as "-". */
void table_add_raw(struct table *table, const char *bytes); /* see text_escape() */
void table_add(struct table *table, const char *text);      /* ours, or escaped already */

void table_addf(struct table *table, const char *format, ...) _printf_(2, 3);
void table_add_u64(struct table *table, uint64_t value);

/* A count of things that went wrong: stands out unless it is 0. */
void table_add_alarm(struct table *table, uint64_t value);

/* Logs its error. A failed write is left in ferror(out). */
int table_print(struct table *table, FILE *out);
