/* SPDX-License-Identifier: GPL-2.0-only */
#include "cli/show/names.h"

#include <inttypes.h>

#include "cli/show/table.h"
#include "lib/content-id.h"

#define MAX_ROWS 10
#define LABEL_SIZE 32

/* Rounds down, so that 100% means all. */
static double percent(uint64_t part, uint64_t whole)
{
	return (double)(uint64_t)(1000.0 * (double)part / (double)whole) / 10;
}

const char *names_headline(const struct coverage *coverage, char text[static HEADLINE_SIZE])
{
	if (coverage->samples == 0)
		return "The recording has no samples";
	if (!coverage->known)
		return "The recording has too many mappings to tell which samples will keep their names";
	snprintf(text, HEADLINE_SIZE,
	         "%.1f%% of the samples will keep their names (%" PRIu64 " of %" PRIu64 ")",
	         percent(coverage->kept, coverage->samples), coverage->kept, coverage->samples);
	return text;
}

static const char *shown_path(const struct coverage_gap *gap, char label[static LABEL_SIZE])
{
	if (!gap->file)
		return gap->risk == RISK_KERNEL_HIDDEN ? "[kernel.kallsyms]" : "[unknown]";
	if (gap->file->kind != MMAP_ANONYMOUS)
		return gap->file->path;
	snprintf(label, LABEL_SIZE, "/tmp/perf-%" PRIu32 ".map", gap->file->mappings[0]->pid);
	return label;
}

static const char *shown_reason(const struct coverage_gap *gap)
{
	return gap->file ? reason_name(gap->file->reason) : NULL;
}

static bool has_callers(const struct coverage *coverage)
{
	return coverage->frames > coverage->samples;
}

static void add_row(struct table *table, const struct coverage *coverage, const struct coverage_gap *gap)
{
	const char *risk = risk_name(gap->risk), *reason = shown_reason(gap);
	char label[LABEL_SIZE];

	table_add_u64(table, gap->samples);
	table_addf(table, "%.1f%%", percent(gap->samples, coverage->samples));
	if (has_callers(coverage))
		table_add_u64(table, gap->frames);
	if (reason && !streq(reason, risk))
		table_addf(table, "%s (%s)", risk, reason);
	else
		table_add(table, risk);
	table_add_raw(table, shown_path(gap, label));
}

/* A few callers without a name are usual, and not worth a row. */
static size_t count_notable(const struct coverage *coverage)
{
	size_t n = 0;

	while (n < coverage->n_gaps &&
	       (coverage->gaps[n].samples > 0 || coverage->gaps[n].frames > coverage->frames / 100))
		n++;
	return n;
}

int names_print_risks(const struct coverage *coverage, FILE *out)
{
	_cleanup_table_ struct table *table =
		has_callers(coverage) ? table_new(">SAMPLES", ">SHARE", ">FRAMES", "AT RISK", "PATH")
				      : table_new(">SAMPLES", ">SHARE", "AT RISK", "PATH");
	bool shown[RISK_COUNT] = {};
	size_t n_gaps = count_notable(coverage);
	uint64_t other_samples = 0;
	int r;

	if (n_gaps == 0)
		return 0;
	for (size_t i = 0; i < n_gaps; i++) {
		const struct coverage_gap *gap = &coverage->gaps[i];

		if (i < MAX_ROWS) {
			add_row(table, coverage, gap);
			shown[gap->risk] = true;
		} else {
			other_samples += gap->samples;
		}
	}
	if (has_callers(coverage))
		fprintf(out,
		        "With their callers they have %" PRIu64
		        " frames, of which %.1f%% will keep their names.\n",
		        coverage->frames, percent(coverage->frames_named, coverage->frames));
	r = table_print(table, out);
	if (r < 0)
		return r;

	if (n_gaps > MAX_ROWS)
		fprintf(out, "Samples in %zu more, which --json lists: %" PRIu64 "\n", n_gaps - MAX_ROWS,
		        other_samples);
	if (coverage->of_bundle)
		fputs("A bundle cannot be mended. These cures are for the recording that it was made from.\n",
		      out);
	for (enum risk risk = 0; risk < RISK_COUNT; risk++)
		if (shown[risk])
			fprintf(out, "%s: %s\n", risk_name(risk), risk_advice(risk));
	return 1;
}

void names_set_json(const struct coverage *coverage, json_object *object)
{
	json_object *names = json_set_object(object, "names"), *at_risk = json_set_array(object, "at_risk");
	json_object *callers = json_set_array(object, "unnamed_callers");
	char hex[BUILD_ID_HEX_SIZE], label[LABEL_SIZE];

	json_set_u64(names, "samples", coverage->samples);
	json_set_u64_or_null(names, "kept", coverage->known, coverage->kept);
	json_set_u64_or_null(names, "frames", coverage->known, coverage->frames);
	json_set_u64_or_null(names, "frames_named", coverage->known, coverage->frames_named);
	for (size_t i = 0; i < coverage->n_gaps; i++) {
		const struct coverage_gap *gap = &coverage->gaps[i];
		const struct build_id id = gap->file ? gap->file->id : (struct build_id){};
		json_object *row = json_append_object(gap->samples > 0 ? at_risk : callers);

		json_set_text(row, "path", shown_path(gap, label));
		json_set_u64(row, "samples", gap->samples);
		json_set_u64(row, "as_caller", gap->as_caller);
		json_set_u64(row, "frames", gap->frames);
		json_set_string(row, "build_id", build_id_format(&id, hex));
		json_set_bool(row, "content_id", build_id_is_content_id(&id));
		json_set_string(row, "risk", risk_name(gap->risk));
		json_set_string(row, "reason", shown_reason(gap));
	}
}
