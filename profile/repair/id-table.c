/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/repair/id-table.h"

#include "lib/array.h"
#include "profile/recording/perfdata/table.h"
#include "profile/repair/covers.h"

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

/* The image goes by the name of its vmlinux, if perf found one. Old perfs mark modules as user space. */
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
		if (perfdata->table[i].id.size > 0 && !perfdata->table[i].stale)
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

static struct id_row make_key(const struct mapping *mapping)
{
	struct id_row key = {
		.kind = mapping->kind,
		.machine = mapping->guest ? mapping->pid : HOST,
		.path = mapping->path,
	};

	/* A row whose path is like a module's counts as one, whoever mapped the file. */
	if (mapping->kind != MMAP_KERNEL && module_name(key.path, key.module))
		key.kind = MMAP_MODULE;
	return key;
}

int id_table_find(const struct id_table *table, const struct mapping *mapping, struct build_id *ret)
{
	struct id_row key = make_key(mapping);
	const struct id_row *row;

	row = bsearch(&key, table->rows, table->n_rows, sizeof(key), compare_rows);
	if (!row || row->ambiguous)
		return row ? -ENOTUNIQ : -ENOENT;
	*ret = row->id;
	return 0;
}

/* What an old row or a mapping says about a name. */
struct claim {
	struct id_row row;
	const struct mapping *mapping; /* NULL for an old row */
	size_t index;                  /* of the old row */
};

/* Returns false if no row of the host applies to the mapping. `path` has room for a JIT cover's path. */
static bool make_claim(const struct stats *stats, const struct mapping *mapping, char *path,
                       struct claim *ret)
{
	*ret = (struct claim){.row = make_key(mapping), .mapping = mapping};
	ret->row.id = *mapping_final_id(mapping);
	if (mapping->kind == MMAP_KERNEL && ret->row.id.size == 0)
		ret->row.id = stats->kernel;

	/* To perf, a JIT's memfd is a file like any other of that name, and so is what has a path of ours. */
	if (mapping->kind == MMAP_ANONYMOUS || mapping->kind == MMAP_VDSO)
		ret->row.kind = MMAP_FILE;
	if (mapping->jit) {
		ret->row.path = cover_path(mapping, path);
		return ret->row.id.size > 0;
	}
	if (mapping->kind == MMAP_VDSO) {
		ret->row.path = LOW_VDSO_ALIAS;
		return mapping_final_alias(mapping) && ret->row.id.size > 0;
	}
	return !mapping->guest && mapping->records > 0 && mapping->kind != MMAP_KSYMBOL &&
	       !mapping->dropped && !mapping_final_alias(mapping);
}

/* Claims about one name lie together. Among them, those of one ID do, and there the mappings come first. */
static int compare_claims(const void *left, const void *right)
{
	const struct claim *a = left, *b = right;

	return compare_rows(&a->row, &b->row) ?: build_id_compare(&a->row.id, &b->row.id) ?:
	       COMPARE(!a->mapping, !b->mapping);
}

/* The version with the most samples, or else the one that was mapped last. NULL if no mapping has an ID. */
static const struct claim *main_version(const struct claim *claims, size_t n)
{
	const struct claim *best = NULL;
	uint64_t samples = 0, most = 0;

	for (size_t i = 0; i < n; i++) {
		const struct mapping *mapping = claims[i].mapping;

		if (i > 0 && build_id_compare(&claims[i].row.id, &claims[i - 1].row.id) != 0)
			samples = 0;
		if (!mapping || claims[i].row.id.size == 0)
			continue;
		samples += mapping->hits.samples;
		if (!best || samples > most ||
		    (samples == most && mapping->last_time > best->mapping->last_time)) {
			best = &claims[i];
			most = samples;
		}
	}
	return best;
}

/*
 * Readers keep one row for a name, and give its ID to each record of that name that has none. So while the
 * ID of any record is unknown, we neither add a row nor can tell that one is stale.
 */
static int settle_name(struct perfdata *perfdata, const struct claim *claims, size_t n)
{
	const struct claim *previous = NULL, *best = main_version(claims, n);
	bool mapped = false, without_id = false, has_row = false;

	for (size_t i = 0; i < n; i++) {
		const struct mapping *mapping = claims[i].mapping;

		if (mapping && claims[i].row.id.size == 0 && !reason_is_lack_of_id(mapping->reason))
			return 0;
		mapped |= mapping != NULL;
		without_id |= mapping && claims[i].row.id.size == 0;
	}
	if (!mapped)
		return 0;

	for (size_t i = 0; i < n; i++) {
		if (claims[i].mapping) {
			previous = &claims[i];
		} else if (!without_id && previous &&
		           build_id_compare(&previous->row.id, &claims[i].row.id) == 0) {
			has_row = true;
		} else {
			perfdata->table[claims[i].index].stale = true;
			perfdata->table_changed = true;
		}
	}
	if (without_id || has_row || !best)
		return 0;

	return table_append(perfdata, best->row.kind == MMAP_KERNEL ? "[kernel.kallsyms]" : best->row.path,
	                    &best->row.id,
	                    best->mapping->kind == MMAP_KERNEL || best->mapping->kind == MMAP_MODULE
	                            ? PERF_RECORD_MISC_KERNEL
	                            : PERF_RECORD_MISC_USER);
}

int id_table_update(const struct scan *scan)
{
	struct perfdata *perfdata = scan->recording->perfdata;
	_cleanup_free_ struct claim *claims =
		calloc(perfdata->n_table + scan->n_mappings + scan->n_memory + 1, sizeof(*claims));
	_cleanup_free_ char *paths = calloc(scan->n_memory + 1, COVER_PATH_SIZE);
	size_t n = 0;

	if (!claims || !paths)
		return -ENOMEM;
	if (perfdata->table_opaque)
		return 0;
	for (size_t i = 0; i < perfdata->n_table; i++)
		if (!perfdata->table[i].stale)
			claims[n++] = (struct claim){.row = make_row(&perfdata->table[i]), .index = i};
	for (size_t i = 0; i < scan->n_mappings; i++)
		n += make_claim(&perfdata->stats, scan->mappings[i], NULL, &claims[n]);
	for (size_t i = 0; i < scan->n_memory; i++)
		n += make_claim(&perfdata->stats, scan->memory[i], paths + i * COVER_PATH_SIZE, &claims[n]);
	qsort(claims, n, sizeof(*claims), compare_claims);

	for (size_t first = 0, end = 0; first < n; first = end) {
		int r;

		while (end < n && compare_rows(&claims[first].row, &claims[end].row) == 0)
			end++;
		r = settle_name(perfdata, claims + first, end - first);
		if (r < 0)
			return r;
	}
	return perfdata->table_changed;
}

int id_table_add_vdso(struct perfdata *perfdata, const struct build_id *id)
{
	int r;

	for (size_t i = 0; i < perfdata->n_table; i++)
		if (perfdata->table[i].cpumode == PERF_RECORD_MISC_USER &&
		    streq(perfdata->table[i].path, "[vdso]"))
			return 0;
	r = table_append(perfdata, "[vdso]", id, PERF_RECORD_MISC_USER);
	return MIN(r, 0);
}
