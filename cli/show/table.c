/* SPDX-License-Identifier: GPL-2.0-only */
#include "cli/show/table.h"

#include <inttypes.h>
#include <libsmartcols.h>
#include <stdarg.h>

#include "cli/show/output.h"
#include "lib/log.h"
#include "lib/text.h"

struct table {
	struct libscols_table *columns;
	struct libscols_line *row;
	size_t cells;
	bool out_of_memory;
};

struct table *table_new_full(const char *const *headings)
{
	_cleanup_table_ struct table *table = calloc(1, sizeof(*table));
	bool has_heading = false;

	if (!table || !(table->columns = scols_new_table()))
		return NULL;
	for (; *headings; headings++) {
		bool right = **headings == '>';
		const char *name = *headings + right;
		struct libscols_column *column =
			scols_table_new_column(table->columns, name, 0, right ? SCOLS_FL_RIGHT : 0);

		if (!column || scols_column_set_safechars(column, "\\") < 0)
			return NULL;
		has_heading |= *name != '\0';
	}
	scols_table_enable_noheadings(table->columns, !has_heading);
	scols_table_set_column_separator(table->columns, "  ");
	/* The cells are escaped already. But without a UTF-8 locale, measuring them would never end. */
	scols_table_enable_noencoding(table->columns, MB_CUR_MAX > 1);
	/* A narrow terminal must not cut a path short. */
	scols_table_set_termforce(table->columns, SCOLS_TERMFORCE_NEVER);
	return TAKE_PTR(table);
}

void table_free(struct table *table)
{
	if (!table)
		return;
	scols_unref_table(table->columns);
	free(table);
}

/* Takes over `text`, which is NULL when memory ran out. */
static void add_cell(struct table *table, char *text, const char *colour)
{
	_cleanup_free_ char *owned = text;
	size_t column;

	if (!table || table->out_of_memory)
		return;
	column = table->cells++ % scols_table_get_ncols(table->columns);
	if (column == 0)
		table->row = scols_table_new_line(table->columns, NULL);
	table->out_of_memory =
		!owned || !table->row || scols_line_set_data(table->row, column, owned) < 0 ||
		(colour && scols_cell_set_color(scols_line_get_cell(table->row, column), colour) < 0);
}

void table_add_raw(struct table *table, const char *bytes)
{
	add_cell(table, text_escape(bytes ?: "-"), NULL);
}

void table_add(struct table *table, const char *text)
{
	add_cell(table, text_sanitize(text ?: "-"), NULL);
}

void table_addf(struct table *table, const char *format, ...)
{
	_cleanup_free_ char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	add_cell(table, text ? text_sanitize(text) : NULL, NULL);
}

static void add_number(struct table *table, uint64_t value, const char *colour)
{
	char digits[21];

	snprintf(digits, sizeof(digits), "%" PRIu64, value);
	add_cell(table, strdup(digits), colour);
}

void table_add_u64(struct table *table, uint64_t value)
{
	add_number(table, value, NULL);
}

void table_add_alarm(struct table *table, uint64_t value)
{
	add_number(table, value, value > 0 ? "red" : NULL);
}

int table_print(struct table *table, FILE *out)
{
	int r;

	if (!table || table->out_of_memory)
		return log_oom();
	scols_table_set_stream(table->columns, out);
	scols_table_enable_colors(table->columns, output_wants_colour(out));
	r = scols_print_table(table->columns);
	return r < 0 ? log_error_errno(r, "Cannot print a table: %m") : 0;
}
