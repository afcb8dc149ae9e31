/* SPDX-License-Identifier: GPL-2.0-only */
#include "repair/id-table.h"

#include "lib/array.h"

#define HOST UINT64_MAX

struct id_row {
	enum mmap_kind kind;
	uint64_t machine; /* HOST, or a guest's pid */
	const char *path; /* for a file only */
	char module[MODULE_NAME_SIZE];
	struct build_id id;
	bool ambiguous;
};

static int compare_rows(const void *left, const void *right)
{
	const struct id_row *a = left, *b = right;

	return COMPARE(a->kind, b->kind) ?: COMPARE(a->machine, b->machine) ?:
	       a->kind == MMAP_FILE      ? strcmp(a->path, b->path) : strcmp(a->module, b->module);
}

/* The image goes by the name of its vmlinux, if perf found one. Old versions file modules under user space.
 */
static struct id_row make_row(const struct table_entry *entry)
{
	bool guest = entry->cpumode == PERF_RECORD_MISC_GUEST_KERNEL ||
	             entry->cpumode == PERF_RECORD_MISC_GUEST_USER;
	bool kernel =
		entry->cpumode == PERF_RECORD_MISC_KERNEL || entry->cpumode == PERF_RECORD_MISC_GUEST_KERNEL;
	struct id_row row = {.machine = guest ? entry->machine : HOST, .path = entry->path, .id = entry->id};

	if ((kernel || entry->path[0] == '/') && module_name(entry->path, row.module))
		row.kind = MMAP_MODULE;
	else if (kernel && (strstr(entry->path, "kernel.kallsyms") || strstr(entry->path, "vmlinux")))
		row.kind = MMAP_KERNEL;
	else if (entry->cpumode == PERF_RECORD_MISC_USER)
		row.kind = MMAP_FILE;
	return row;
}

int id_table_init(struct id_table *table, const struct perfdata *perfdata)
{
	struct id_row *rows = calloc(perfdata->n_table + 1, sizeof(*rows));
	size_t n = 0;

	if (!rows)
		return -ENOMEM;
	for (size_t i = 0; i < perfdata->n_table; i++)
		if (perfdata->table[i].id.size > 0)
			rows[n++] = make_row(&perfdata->table[i]);
	qsort(rows, n, sizeof(*rows), compare_rows);

	*table = (struct id_table){.rows = rows};
	for (size_t i = 0; i < n; i++) {
		struct id_row *last = table->n_rows ? &rows[table->n_rows - 1] : NULL;

		if (last && compare_rows(last, &rows[i]) == 0)
			last->ambiguous |= build_id_compare(&last->id, &rows[i].id) != 0;
		else
			rows[table->n_rows++] = rows[i];
	}
	return 0;
}

void id_table_done(struct id_table *table)
{
	free(table->rows);
}

int id_table_find(const struct id_table *table, const struct mapping *mapping, struct build_id *ret)
{
	struct id_row key = {
		.kind = mapping->kind,
		.machine = mapping->guest ? mapping->pid : HOST,
		.path = mapping->path,
	};
	const struct id_row *row;

	if (mapping->kind == MMAP_MODULE)
		module_name(key.path, key.module);
	row = bsearch(&key, table->rows, table->n_rows, sizeof(key), compare_rows);
	if (!row || row->ambiguous)
		return row ? -ENOTUNIQ : -ENOENT;
	*ret = row->id;
	return 0;
}
