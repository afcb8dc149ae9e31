/* SPDX-License-Identifier: GPL-2.0-only */
#include "cli/show/outcome.h"

#include "cli/show/table.h"
#include "lib/log.h"
#include "profile/repair/resolve.h"

/* A recording of a whole machine can have hundreds, which would hide the files that are left. */
#define MAX_REPAIRED_ROWS 10

int outcome_print(const struct outcome *outcome, FILE *out)
{
	_cleanup_table_ struct table *table = NULL;
	char hex[BUILD_ID_HEX_SIZE];
	size_t repaired = 0;
	bool linked = false;
	int r;

	if (outcome->n_rows == 0)
		return 0;
	table = outcome->samples_known
	                ? table_new(">SAMPLES", ">RECORDS", "BUILD ID", "FROM", "REASON", "PATH")
	                : table_new(">RECORDS", "BUILD ID", "FROM", "REASON", "PATH");
	for (size_t i = 0; i < outcome->n_rows; i++) {
		const struct outcome_row *row = &outcome->rows[i];

		if (row->mapping->id.size > 0 && repaired++ >= MAX_REPAIRED_ROWS)
			continue;
		if (outcome->samples_known)
			table_add_u64(table, row->samples);
		table_add_u64(table, row->records);
		table_add(table, build_id_format(&row->mapping->id, hex));
		table_add(table, origin_name(row->mapping->origin));
		table_add(table, reason_name(row->mapping->reason));
		table_add_raw(table, row->mapping->path);
		linked |= row->mapping->reason == REASON_LINKED;
	}
	r = table_print(table, out);
	if (r >= 0 && repaired > MAX_REPAIRED_ROWS)
		fprintf(out, "More files that get an ID, which --json lists: %zu\n",
		        repaired - MAX_REPAIRED_ROWS);
	if (r >= 0 && linked)
		fprintf(out,
		        "\nlinked: probably by perf's own cache, which 'perf record -N' turns off. If the file "
		        "is unchanged, use --trust-path.\n");
	return r;
}

void outcome_to_json(const struct outcome *outcome, json_object *with_id, json_object *without_id)
{
	char hex[BUILD_ID_HEX_SIZE];

	for (size_t i = 0; i < outcome->n_rows; i++) {
		const struct outcome_row *row = &outcome->rows[i];
		json_object *object = json_append_object(row->mapping->id.size ? with_id : without_id);

		json_set_text(object, "path", row->mapping->path);
		json_set_u64(object, "records", row->records);
		json_set_u64(object, "synthesized", row->synthesized);
		json_set_u64_or_null(object, "samples", outcome->samples_known, row->samples);
		json_set_string(object, "build_id", build_id_format(&row->mapping->id, hex));
		json_set_string(object, "origin", origin_name(row->mapping->origin));
		json_set_string(object, "reason", reason_name(row->mapping->reason));
	}
}

void outcome_set_repair_json(const struct outcome *outcome, json_object *object)
{
	json_object *repaired;

	json_set_u64(object, "fixed", outcome->with_id);
	repaired = json_set_array(object, "repaired");
	outcome_to_json(outcome, repaired, json_set_array(object, "unfixed"));
}

void start_set_json(const struct start *start, json_object *object)
{
	json_set_u64_or_null(object, "start_ns", start->basis != START_UNKNOWN, (uint64_t)start->ns);
	json_set_string(object, "start_basis", start_basis_name(start->basis));
}
