/* SPDX-License-Identifier: GPL-2.0-only */
#include "cli/show/outcome.h"

#include "cli/show/table.h"
#include "lib/content-id.h"
#include "lib/log.h"
#include "profile/repair/resolve.h"

/* A recording of a whole machine can have hundreds, which would hide the files that are left. */
#define MAX_REPAIRED_ROWS 10

static const char *shown_origin(const struct mapping *mapping)
{
	if (build_id_is_content_id(&mapping->new_id))
		return "content";
	return origin_name(mapping->new_id.size > 0 ? ORIGIN_FILE : mapping->origin);
}

/* For a content ID, the reason says why the file needed one. */
static const char *shown_reason(const struct mapping *mapping)
{
	return mapping->new_id.size == 0 || build_id_is_content_id(&mapping->new_id)
	               ? reason_name(mapping->reason)
	               : NULL;
}

static int print_rows(const struct outcome *outcome, FILE *out)
{
	_cleanup_table_ struct table *table = NULL;
	char hex[BUILD_ID_HEX_SIZE];
	size_t repaired = 0;
	bool linked = false, paths_mislead = false;
	int r;

	if (outcome->n_rows == 0)
		return 0;
	table = outcome->samples_known
	                ? table_new(">SAMPLES", ">RECORDS", "BUILD ID", "FROM", "REASON", "PATH")
	                : table_new(">RECORDS", "BUILD ID", "FROM", "REASON", "PATH");
	for (size_t i = 0; i < outcome->n_rows; i++) {
		const struct outcome_row *row = &outcome->rows[i];

		if (mapping_final_id(row->mapping)->size > 0 && repaired++ >= MAX_REPAIRED_ROWS)
			continue;
		if (outcome->samples_known)
			table_add_u64(table, row->samples);
		table_add_u64(table, row->records);
		table_add(table, build_id_format(mapping_final_id(row->mapping), hex));
		table_add(table, shown_origin(row->mapping));
		table_add(table, shown_reason(row->mapping));
		table_add_raw(table, row->mapping->path);
		linked |= row->mapping->reason == REASON_LINKED;
		paths_mislead |= mapping_path_misleads(row->mapping);
	}
	r = table_print(table, out);
	if (r >= 0 && repaired > MAX_REPAIRED_ROWS)
		fprintf(out, "More files that get an ID, which --json lists: %zu\n",
		        repaired - MAX_REPAIRED_ROWS);
	if (r >= 0 && linked)
		fprintf(out, "\nlinked: probably by perf's own cache, which 'perf record -N' turns off.%s\n",
		        paths_mislead ? "" : " If the file is unchanged, use --trust-path.");
	return r;
}

int outcome_print(const struct outcome *outcome, FILE *out)
{
	int r = print_rows(outcome, out);

	if (r >= 0 && outcome->n_content_ids > 0)
		fprintf(out,
		        "Files with a content ID from buildidctl, which perf finds only in its cache: %zu\n",
		        outcome->n_content_ids);
	return r;
}

void outcome_set_content_ids_json(const struct outcome *outcome, json_object *object)
{
	json_object *rows = json_set_array(object, "content_ids");
	char hex[BUILD_ID_HEX_SIZE];

	for (size_t i = 0; i < outcome->n_content_ids; i++) {
		const struct build_id *id = mapping_final_id(outcome->content_ids[i]);
		json_object *row = json_append_object(rows);
		struct replaced replaced;

		(void)stats_get_replaced(outcome->stats, id, &replaced);
		json_set_text(row, "path", outcome->content_ids[i]->path);
		json_set_string(row, "build_id", build_id_format(id, hex));
		json_set_string(row, "replaces", build_id_format(&replaced.id, hex));
	}
}

void outcome_to_json(const struct outcome *outcome, json_object *with_id, json_object *without_id)
{
	char hex[BUILD_ID_HEX_SIZE];

	for (size_t i = 0; i < outcome->n_rows; i++) {
		const struct outcome_row *row = &outcome->rows[i];
		json_object *object =
			json_append_object(mapping_final_id(row->mapping)->size ? with_id : without_id);

		json_set_text(object, "path", row->mapping->path);
		json_set_u64(object, "records", row->records);
		json_set_u64(object, "synthesized", row->synthesized);
		json_set_u64_or_null(object, "samples", outcome->samples_known, row->samples);
		json_set_string(object, "build_id", build_id_format(mapping_final_id(row->mapping), hex));
		json_set_string(object, "origin", shown_origin(row->mapping));
		json_set_string(object, "reason", shown_reason(row->mapping));
	}
}

void outcome_set_repair_json(const struct outcome *outcome, json_object *object)
{
	json_object *repaired;

	json_set_u64(object, "fixed", outcome->with_id);
	repaired = json_set_array(object, "repaired");
	outcome_to_json(outcome, repaired, json_set_array(object, "unfixed"));
	outcome_set_content_ids_json(outcome, object);
}

void start_set_json(const struct start *start, json_object *object)
{
	json_set_u64_or_null(object, "start_ns", start->basis != START_UNKNOWN, (uint64_t)start->ns);
	json_set_string(object, "start_basis", start_basis_name(start->basis));
}
