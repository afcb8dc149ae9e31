/* SPDX-License-Identifier: GPL-2.0-only */
#include "cli/show/export.h"

#include <inttypes.h>

#include "cli/show/table.h"
#include "lib/json.h"
#include "lib/log.h"
#include "profile/export/changes.h"

#define CHANGES_SHOWN 15
#define CHANGES_IN_JSON 100
#define ENOUGH_NAMED_PERMILLE 950

/* Rounds down, so that 100% means all. */
static uint64_t named_permille(const struct stack_totals *totals)
{
	return totals->samples > 0 ? 1000 * totals->named / totals->samples : 1000;
}

static void print_totals(const struct stacks *stacks, const struct stack_totals *totals, FILE *out)
{
	uint64_t named = named_permille(totals);
	char event[256];

	text_escape_into(event, sizeof(event), stacks_text(stacks, stacks->event));
	if (totals->samples == 0)
		fputs("no samples.\n", out);
	else
		fprintf(out, "%" PRIu64 " samples of %s, %" PRIu64 ".%" PRIu64 "%% of them named.%s\n",
		        totals->samples, event, named / 10, named % 10,
		        named < ENOUGH_NAMED_PERMILLE ? " 'buildidctl report' says why not more." : "");
}

static int print_changes(const struct stacks *stacks, FILE *out)
{
	_cleanup_table_ struct table *table =
		table_new(">CHANGE", ">BASE", ">NOW", ">WITH CALLEES", "FILE", "FUNCTION");
	struct function_change changes[CHANGES_SHOWN];
	int n = changes_find(stacks, changes, ARRAY_SIZE(changes));

	if (n < 0)
		return log_oom();
	fputs(n > 0 ? "\nThe functions whose own share of the samples changed most:\n"
	            : "No function's share has changed.\n",
	      out);
	for (const struct function_change *change = changes; change < changes + n; change++) {
		table_addf(table, "%+.2f%%", change->self[SIDE_INPUT] - change->self[SIDE_BASE]);
		table_addf(table, "%.2f%%", change->self[SIDE_BASE]);
		table_addf(table, "%.2f%%", change->self[SIDE_INPUT]);
		table_addf(table, "%+.2f%%", change->total[SIDE_INPUT] - change->total[SIDE_BASE]);
		table_add_raw(table, change->object[0] ? change->object : NULL);
		table_add_raw(table, change->function);
	}
	return n > 0 ? table_print(table, out) : 0;
}

int export_print(const struct export_request *request, const struct stacks *stacks, FILE *out)
{
	_cleanup_free_ char *name =
		text_escape(streq(request->output, "-") ? "standard output" : request->output);
	struct stack_totals totals = stacks_total(stacks, SIDE_INPUT);

	if (!name)
		return log_oom();
	fprintf(out, "Wrote %s: ", name);
	print_totals(stacks, &totals, out);
	if (!stacks->comparing)
		return 0;
	totals = stacks_total(stacks, SIDE_BASE);
	fputs("The base has ", out);
	print_totals(stacks, &totals, out);
	return print_changes(stacks, out);
}

static void set_totals(json_object *object, const struct stacks *stacks, enum side side)
{
	struct stack_totals totals = stacks_total(stacks, side);

	json_set_u64(object, "samples", totals.samples);
	json_set_u64(object, "samples_named", totals.named);
	json_set_u64(object, "frames", totals.frames);
	json_set_u64(object, "frames_named", totals.frames_named);
}

static void set_percent(json_object *object, const char *key, double percent)
{
	char text[32];

	snprintf(text, sizeof(text), "%.4f", percent);
	json_set(object, key, json_object_new_double_s(percent, text));
}

int export_print_json(const struct export_request *request, const struct stacks *stacks, FILE *out)
{
	_cleanup_json_ json_object *object = json_new_object();
	struct function_change changes[CHANGES_IN_JSON];
	int n = stacks->comparing ? changes_find(stacks, changes, ARRAY_SIZE(changes)) : 0;
	json_object *list = NULL;

	if (n < 0)
		return log_oom();
	json_set_text(object, "output", request->output);
	json_set_string(object, "format", request->format->name);
	json_set_text(object, "event", stacks->event > 0 ? stacks_text(stacks, stacks->event) : NULL);
	set_totals(object, stacks, SIDE_INPUT);
	if (stacks->comparing) {
		set_totals(json_set_object(object, "base"), stacks, SIDE_BASE);
		list = json_set_array(object, "changes");
	}
	for (const struct function_change *change = changes; change < changes + n; change++) {
		json_object *row = json_append_object(list);

		json_set_text(row, "function", change->function);
		json_set_text(row, "file", change->object[0] ? change->object : NULL);
		set_percent(row, "self_percent", change->self[SIDE_INPUT]);
		set_percent(row, "base_self_percent", change->self[SIDE_BASE]);
		set_percent(row, "total_percent", change->total[SIDE_INPUT]);
		set_percent(row, "base_total_percent", change->total[SIDE_BASE]);
	}
	fprintf(out, "%s\n", json_format(object));
	return 0;
}
