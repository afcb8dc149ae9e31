/* SPDX-License-Identifier: GPL-2.0-only */
#include "cli/show/names.h"

#include <inttypes.h>

#include "cli/show/table.h"

#define MAX_ROWS 10
#define LABEL_SIZE 32

/* Rounds down, so that 100% means all. */
static double percent(uint64_t part, uint64_t whole)
{
	return (double)(uint64_t)(1000.0 * (double)part / (double)whole) / 10;
}

const char *names_headline(const struct inventory *inventory, char text[static HEADLINE_SIZE])
{
	uint64_t kept = inventory_kept(inventory);

	if (inventory->samples == 0)
		return "The recording has no samples";
	if (!inventory->known)
		return "The recording has too many mappings to tell which samples will keep their names";
	snprintf(text, HEADLINE_SIZE,
	         "%.1f%% of the samples will keep their names (%" PRIu64 " of %" PRIu64 ")",
	         percent(kept, inventory->samples), kept, inventory->samples);
	return text;
}

static bool is_at_risk(const struct needed_file *file)
{
	return file->risk != RISK_NONE && file->samples > 0;
}

static const char *shown_path(const struct needed_file *file, char label[static LABEL_SIZE])
{
	if (file->kind != MMAP_ANONYMOUS)
		return file->path;
	snprintf(label, LABEL_SIZE, "/tmp/perf-%" PRIu32 ".map", file->mappings[0]->pid);
	return label;
}

static void add_row(struct table *table, const struct inventory *inventory, const struct needed_file *file)
{
	const char *risk = risk_name(file->risk), *reason = reason_name(file->reason);
	char label[LABEL_SIZE];

	table_add_u64(table, file->samples);
	table_addf(table, "%.1f%%", percent(file->samples, inventory->samples));
	if (reason && !streq(reason, risk))
		table_addf(table, "%s (%s)", risk, reason);
	else
		table_add(table, risk);
	table_add_raw(table, shown_path(file, label));
}

int names_print_risks(const struct inventory *inventory, FILE *out)
{
	_cleanup_table_ struct table *table = table_new(">SAMPLES", ">SHARE", "AT RISK", "PATH");
	bool seen[RISK_COUNT] = {};
	uint64_t other_samples = 0;
	size_t rows = 0;
	int r;

	for (size_t i = 0; i < inventory->n_files; i++) {
		const struct needed_file *file = &inventory->files[i];

		if (!is_at_risk(file))
			continue;
		if (rows++ < MAX_ROWS) {
			add_row(table, inventory, file);
			seen[file->risk] = true;
		} else {
			other_samples += file->samples;
		}
	}
	if (rows == 0)
		return 0;
	r = table_print(table, out);
	if (r < 0)
		return r;

	if (rows > MAX_ROWS)
		fprintf(out, "Samples in %zu more, which --json lists: %" PRIu64 "\n", rows - MAX_ROWS,
		        other_samples);
	for (enum risk risk = 0; risk < RISK_COUNT; risk++)
		if (seen[risk])
			fprintf(out, "%s: %s\n", risk_name(risk), risk_advice(risk));
	return 1;
}

void names_set_json(const struct inventory *inventory, json_object *object)
{
	json_object *names = json_set_object(object, "names"), *rows = json_set_array(object, "at_risk");
	char hex[BUILD_ID_HEX_SIZE], label[LABEL_SIZE];

	json_set_u64(names, "samples", inventory->samples);
	json_set_u64_or_null(names, "kept", inventory->known, inventory_kept(inventory));
	for (size_t i = 0; i < inventory->n_files; i++) {
		const struct needed_file *file = &inventory->files[i];
		json_object *row;

		if (!is_at_risk(file))
			continue;
		row = json_append_object(rows);
		json_set_text(row, "path", shown_path(file, label));
		json_set_u64(row, "samples", file->samples);
		json_set_string(row, "build_id", build_id_format(&file->id, hex));
		json_set_string(row, "risk", risk_name(file->risk));
		json_set_string(row, "reason", reason_name(file->reason));
	}
}
