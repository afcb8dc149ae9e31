/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/stacks/view.h"

#include <sys/sysmacros.h>

#include "daemon/labels/owner.h"
#include "lib/varlink/call.h"

static void add_causes(const struct stack_model *model, const struct stack_totals *totals, json_object *rows)
{
	static const enum stack_cause order[CAUSE_COUNT] = {CAUSE_PAGE_NOT_CACHED, CAUSE_NO_ID,
	                                                    CAUSE_ANONYMOUS, CAUSE_OTHER};

	for (size_t i = 0; i < CAUSE_COUNT; i++) {
		json_object *row = json_append_object(rows);
		uint64_t in_kernel = order[i] == CAUSE_OTHER ? totals->missing_in_kernel : 0;

		json_set_string(row, "cause", stack_cause_name(order[i]));
		json_set_u64(row, "missing", model->missing_by_cause[order[i]] + in_kernel);
	}
}

int stack_view_status(const struct stack_view *view, json_object *reply)
{
	json_object *stacks = json_set_object(reply, "stacks"), *causes;
	bool counting = view->collector;
	struct stack_counts counts = {};
	const struct stack_totals *totals = &counts.totals;
	int r = counting ? stack_collector_read(view->collector, &counts) : 0;

	if (r < 0)
		return r;
	json_set_bool(stacks, "counting", counting);
	json_set_string(stacks, "reason", counting ? NULL : view->why_not.text);
	json_set_u64_or_null(stacks, "frames", counting, totals->frames);
	json_set_u64_or_null(stacks, "missing", counting,
	                     totals->missing_in_user + totals->missing_in_kernel);
	json_set_u64_or_null(stacks, "held", counting, counts.held);
	json_set_u64(stacks, "hold_limit", view->hold_limit);
	json_set_u64_or_null(stacks, "skipped", counting, counts.skipped);
	causes = json_set_array(stacks, "missing_by_cause");
	if (counting)
		add_causes(view->model, totals, causes);
	return 0;
}

json_object *stack_view_file(const struct stack_file *file, const struct filter *filter)
{
	const struct hold_finding *finding = &file->finding;
	const struct cgroup cgroup = {.path = file->cgroup[0] ? (char *)file->cgroup : NULL};
	int64_t time_ns = now_ns(CLOCK_REALTIME) - (now_ns(CLOCK_MONOTONIC) - file->failed_ns);
	bool is_file = finding->cause != CAUSE_ANONYMOUS;
	char id[BUILD_ID_HEX_SIZE], device[24];
	json_object *row;

	/* We do not know whose profiler asked, so every row is root's. */
	if (!filter_passes(filter, 0, &cgroup, file->pid, 0) ||
	    (filter->only_faults && finding->cause != CAUSE_PAGE_NOT_CACHED))
		return NULL;

	snprintf(device, sizeof(device), "%u:%u", major(finding->file.device), minor(finding->file.device));
	row = json_new_object();
	json_set_text(row, "path", is_file ? finding->path : NULL);
	json_set_string(row, "cause", stack_cause_name(finding->cause));
	json_set_string(row, "reason", reason_name(finding->reason));
	json_set_u64(row, "missing", file->missing);
	json_set_bool(row, "held", finding->held);
	json_set_string(row, "build_id", build_id_format(&finding->id, id));
	json_set_string(row, "device", is_file ? device : NULL);
	json_set_u64_or_null(row, "inode", is_file, finding->file.inode);
	json_set_u64(row, "time_usec", time_ns / NS_PER_USEC);
	json_set_u64(row, "pid", file->pid);
	json_set_text(row, "comm", file->comm);
	json_set_text(row, "cgroup", cgroup.path);
	owner_set_json(row, cgroup.path);
	return row;
}

int stack_view_files(const struct stack_view *view, const struct filter *filter, const char *after,
                     json_object *reply)
{
	json_object *rows = json_set_array(reply, "stack_files");
	uint64_t count = view->model ? view->model->file_count : 0, index = 0;
	size_t bytes = 0;
	char next[24];

	if (after && parse_u64(after, 0, MAX_STACK_FILES, &index) < 0)
		return -EINVAL;
	for (; index < count && bytes < VARLINK_PAGE_BYTES; index++) {
		json_object *row = stack_view_file(&view->model->files[index], filter);

		if (!row)
			continue;
		bytes += strlen(json_format(row));
		json_append(rows, row);
	}
	snprintf(next, sizeof(next), "%u", (unsigned int)index);
	json_set_string(reply, "next", index < count ? next : NULL);
	return 0;
}
