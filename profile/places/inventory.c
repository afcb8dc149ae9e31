/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/places/inventory.h"

#include "lib/log.h"
#include "profile/places/kernel-files.h"
#include "profile/repair/host.h"
#include "profile/repair/id-table.h"
#include "profile/repair/resolve.h"

/* One mapping, and the file that it needs. */
struct need {
	struct needed_file file;
	const struct mapping *mapping;
};

static struct build_id recorded_kernel(const struct scan *scan)
{
	for (size_t i = 0; i < scan->n_mappings; i++) {
		const struct mapping *mapping = scan->mappings[i];

		if (mapping->kind == MMAP_KERNEL && !mapping->guest && mapping->id.size > 0)
			return mapping->id;
	}
	return scan->recording->perfdata->stats.kernel;
}

static struct build_id recorded_vdso(const struct scan *scan, const struct start *start)
{
	const struct perfdata *perfdata = scan->recording->perfdata;
	struct build_id kernel = recorded_kernel(scan), running = host_build_id(NULL);

	for (size_t i = 0; i < perfdata->n_table; i++)
		if (streq(perfdata->table[i].path, "[vdso]"))
			return perfdata->table[i].id;
	if (kernel.size > 0 ? build_id_compare(&kernel, &running) == 0 : start->this_boot)
		return vdso_build_id();
	return (struct build_id){};
}

static bool has_64_bit_kernel(const struct perfdata *perfdata)
{
	return !perfdata->arch || strstr(perfdata->arch, "64") || streq(perfdata->arch, "s390x");
}

static struct need describe(const struct inventory *inventory, const struct scan *scan,
                            const struct id_table *table, const struct mapping *mapping)
{
	struct needed_file file = {.kind = mapping->kind,
	                           .path = mapping->path,
	                           .id = mapping->id,
	                           .samples = mapping->hits.samples};

	if (mapping->kind == MMAP_VDSO) {
		file.low_vdso = mapping->low_vdso && has_64_bit_kernel(scan->recording->perfdata);
		if (file.id.size == 0 && !file.low_vdso)
			file.id = inventory->vdso;
	} else if (mmap_kind_has_id(mapping->kind) && file.id.size == 0) {
		file.reason = mapping->reason;
		if (!reason_is_lack_of_id(mapping->reason) && id_table_find(table, mapping, &file.id) >= 0)
			file.guessed = mapping->kind == MMAP_FILE;
		else if (mapping->kind == MMAP_KERNEL)
			file.id = scan->recording->perfdata->stats.kernel;
	}
	if (mapping->kind == MMAP_KSYMBOL)
		file.path = "[ksymbol]";
	if (mapping->kind == MMAP_KERNEL)
		file.path = "[kernel.kallsyms]";
	return (struct need){.file = file, .mapping = mapping};
}

/*
 * perf fills its table by path when the recording ends. That is too little for a repair, but perf goes by it,
 * and it is right unless the path had several versions. --trust-path knows the signs of that, so its origin
 * is run, each file whose row it confirms stops being a guess, and the mappings are put back as they were.
 */
static int believe_table(struct scan *scan, const struct start *start, struct need *needs, size_t n_needs)
{
	_cleanup_free_ struct mapping *saved = NULL;
	bool any = false;
	int r;

	for (size_t i = 0; i < n_needs; i++)
		any |= needs[i].file.guessed;
	if (!any)
		return 0;
	saved = calloc(scan->n_mappings, sizeof(*saved));
	if (!saved)
		return log_oom();
	for (size_t i = 0; i < scan->n_mappings; i++)
		saved[i] = *scan->mappings[i];

	r = resolve_from(ORIGIN_PATH, scan, start,
	                 &(struct resolve_options){
				 .trust_path = true, .table_only = start->other_host, .plain = true});
	for (size_t i = 0; i < n_needs; i++) {
		struct needed_file *file = &needs[i].file;

		if (!file->guessed)
			continue;
		file->guessed = build_id_compare(&needs[i].mapping->id, &file->id) != 0;
		file->reason = needs[i].mapping->reason;
	}

	for (size_t i = 0; i < scan->n_mappings; i++)
		*scan->mappings[i] = saved[i];
	return r;
}

/* An ID is only a claim, so files that the records tell apart stay apart. */
static int compare_needs(const void *left, const void *right)
{
	const struct need *a = left, *b = right;
	const struct mapping *x = a->mapping, *y = b->mapping;
	int order = COMPARE(a->file.kind, b->file.kind) ?: build_id_compare(&a->file.id, &b->file.id);

	if (order == 0 && x->jit)
		return COMPARE(x->pid, y->pid) ?: COMPARE(x->jit->began, y->jit->began);
	order = order ?: strcmp(a->file.path, b->file.path) ?: memcmp(&x->file, &y->file, sizeof(x->file));
	return order ?: COMPARE(x->from_time, y->from_time) ?: COMPARE(x->variant, y->variant) ?: COMPARE(a->file.guessed, b->file.guessed) ?: COMPARE(x->low_vdso, y->low_vdso);
}

static int compare_weights(const void *left, const void *right)
{
	const struct needed_file *a = left, *b = right;

	return COMPARE(b->samples, a->samples) ?: COMPARE(a->mappings, b->mappings);
}

static void group(struct inventory *inventory, struct need *needs, size_t n_needs)
{
	qsort(needs, n_needs, sizeof(*needs), compare_needs);
	for (size_t i = 0; i < n_needs; i++) {
		struct needed_file *file = &inventory->files[inventory->n_files];

		if (i > 0 && compare_needs(&needs[i - 1], &needs[i]) == 0) {
			(--file)->samples += needs[i].file.samples;
		} else {
			*file = needs[i].file;
			file->mappings = &inventory->mappings[i];
			inventory->n_files++;
		}
		inventory->mappings[i] = needs[i].mapping;
		file->n_mappings++;
	}

	qsort(inventory->files, inventory->n_files, sizeof(*inventory->files), compare_weights);

	for (struct needed_file *file = inventory->files; file < inventory->files + inventory->n_files;
	     file++)
		for (size_t i = 0; i < file->n_mappings; i++)
			((struct mapping *)file->mappings[i])->needed = file;
}

/* A JIT's code may be in the map of its parent, and a module's names are in the kernel's table. */
static void need_what_names_others(const struct scan *scan)
{
	bool any_module = false;

	for (size_t i = 0; i < scan->n_jits; i++) {
		const struct mapping *heir = scan->jits[i];

		for (; heir->hits.needed && heir->jit->parent && !heir->jit->parent->hits.needed;
		     heir = heir->jit->parent)
			heir->jit->parent->hits.needed = true;
	}
	for (size_t i = 0; i < scan->n_mappings; i++)
		any_module |= scan->mappings[i]->kind == MMAP_MODULE && scan->mappings[i]->hits.needed;
	for (size_t i = 0; i < scan->n_mappings; i++)
		scan->mappings[i]->hits.needed |= any_module && scan->mappings[i]->kind == MMAP_KERNEL;
}

int inventory_make(struct inventory *inventory, struct scan *scan, const struct start *start)
{
	size_t n_mappings = scan->n_mappings + scan->n_memory, n_needs = 0;
	_cleanup_free_ struct need *needs = calloc(n_mappings + 1, sizeof(*needs));
	_cleanup_(id_table_done) struct id_table table = {};
	/* A hardware trace has no samples, and can lead through any file. */
	bool need_all = !scan_samples_exact(scan) || scan->recording->perfdata->has_feature[FEATURE_AUXTRACE];
	int r;

	*inventory = (struct inventory){
		.scan = scan,
		.files = calloc(n_mappings + 1, sizeof(*inventory->files)),
		.mappings = calloc(n_mappings + 1, sizeof(struct mapping *)),
		.vdso = recorded_vdso(scan, start),
	};
	if (!needs || !inventory->files || !inventory->mappings ||
	    id_table_init(&table, scan->recording->perfdata) < 0)
		return log_oom();

	need_what_names_others(scan);
	for (size_t i = 0; i < n_mappings; i++) {
		const struct mapping *mapping =
			i < scan->n_mappings ? scan->mappings[i] : scan->memory[i - scan->n_mappings];

		if (mapping->guest || (mapping->kind == MMAP_ANONYMOUS && !mapping->jit))
			continue;
		/* `perf archive` wants the vdso of the table's row, with or without samples. */
		if (mapping->hits.needed || need_all || mapping->kind == MMAP_VDSO)
			needs[n_needs++] = describe(inventory, scan, &table, mapping);
	}
	r = believe_table(scan, start, needs, n_needs);
	if (r < 0)
		return r;
	group(inventory, needs, n_needs);
	return 0;
}

void inventory_done(struct inventory *inventory)
{
	free(inventory->files);
	free(inventory->mappings);
}
