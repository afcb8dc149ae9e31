/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/repair/outcome.h"

#include "lib/content-id.h"
#include "lib/log.h"

static int compare_fates(const void *left, const void *right)
{
	const struct mapping *a = ((const struct outcome_row *)left)->mapping;
	const struct mapping *b = ((const struct outcome_row *)right)->mapping;

	return strcmp(a->path, b->path) ?: build_id_compare(mapping_final_id(a), mapping_final_id(b)) ?: COMPARE(a->origin, b->origin) ?:
	       COMPARE(a->reason, b->reason);
}

static int compare_weights(const void *left, const void *right)
{
	const struct outcome_row *a = left, *b = right;

	return COMPARE(b->samples, a->samples) ?: COMPARE(b->records, a->records) ?: compare_fates(a, b);
}

static int compare_content_ids(const void *left, const void *right)
{
	const struct mapping *a = *(const struct mapping *const *)left,
			     *b = *(const struct mapping *const *)right;

	return strcmp(a->path, b->path) ?: build_id_compare(mapping_final_id(a), mapping_final_id(b));
}

static int collect_content_ids(struct outcome *outcome, const struct scan *scan)
{
	const struct mapping **found = calloc(scan->n_mappings + 1, sizeof(struct mapping *));
	size_t n = 0;

	if (!found)
		return log_oom();
	for (size_t i = 0; i < scan->n_mappings; i++)
		if (build_id_is_content_id(mapping_final_id(scan->mappings[i])) &&
		    !scan->mappings[i]->over_jit)
			found[n++] = scan->mappings[i];
	qsort(found, n, sizeof(struct mapping *), compare_content_ids);
	outcome->content_ids = found;
	for (size_t i = 0; i < n; i++)
		if (i == 0 || compare_content_ids(&found[i], &found[outcome->n_content_ids - 1]) != 0)
			found[outcome->n_content_ids++] = found[i];
	return 0;
}

int outcome_collect(struct outcome *outcome, const struct scan *scan, bool plain_too)
{
	struct outcome_row *rows = calloc(scan->n_mappings + scan->n_memory + 1, sizeof(*rows));
	size_t n = 0;

	if (!rows)
		return log_oom();
	outcome_done(outcome);
	*outcome = (struct outcome){.stats = &scan->recording->perfdata->stats,
	                            .rows = rows,
	                            .samples_known = scan->samples_known};
	for (size_t i = 0; i < scan->n_mappings + scan->n_memory; i++) {
		const struct mapping *mapping =
			i < scan->n_mappings ? scan->mappings[i] : scan->memory[i - scan->n_mappings];

		if (!mmap_kind_has_id(mapping->kind) && !mapping_is_loaded_image(mapping))
			continue;
		if (mapping->had_id || mapping->records == 0 || (mapping->plain && !plain_too))
			continue;
		rows[n++] = (struct outcome_row){.mapping = mapping,
		                                 .records = mapping->records,
		                                 .synthesized = mapping->synthesized ? mapping->records : 0,
		                                 .samples = mapping->hits.samples};
		*(mapping_final_id(mapping)->size ? &outcome->with_id : &outcome->without_id) +=
			mapping->records;
	}

	qsort(rows, n, sizeof(*rows), compare_fates);
	for (size_t i = 0; i < n; i++) {
		struct outcome_row *last = outcome->n_rows ? &rows[outcome->n_rows - 1] : NULL;

		if (!last || compare_fates(last, &rows[i]) != 0) {
			rows[outcome->n_rows++] = rows[i];
			continue;
		}
		last->records += rows[i].records;
		last->synthesized += rows[i].synthesized;
		last->samples += rows[i].samples;
	}
	qsort(rows, outcome->n_rows, sizeof(*rows), compare_weights);
	return collect_content_ids(outcome, scan);
}

void outcome_done(struct outcome *outcome)
{
	free(outcome->rows);
	free(outcome->content_ids);
}
