/* SPDX-License-Identifier: GPL-2.0-only */
#include "cli/show/render.h"

#include <inttypes.h>

#include "cli/show/cells.h"

/* As many digits as container tools show. */
#define SHORT_CONTAINER_ID 12
/* The longest name of a cgroup, escaped. */
#define OWNER_SIZE 1024

/* The name that says most: a pod's, else a container's, else a machine's, else a unit's. */
static const char *format_owner(json_object *row, char out[OWNER_SIZE])
{
	const char *pod = member_string(row, "pod_name"), *container = member_string(row, "container");
	const char *machine = member_string(row, "machine");

	if (pod)
		snprintf(out, OWNER_SIZE, "%s/%s", member_string(row, "pod_namespace") ?: "-", pod);
	else if (container)
		snprintf(out, OWNER_SIZE, "%.*s", SHORT_CONTAINER_ID, container);
	else
		snprintf(out, OWNER_SIZE, "%s", machine ?: member_string(row, "unit") ?: "-");
	return out;
}

static void add_owner(struct table *table, json_object *row)
{
	char owner[OWNER_SIZE];

	table_add(table, format_owner(row, owner));
}

static const struct {
	const char *key;
	bool alarming;
} event_counts[] = {
	{"mmaps", false}, {"faults", true}, {"missing", false}, {"lost", true}, {"kernel_faults", true},
};

static void add_event_counts(struct table *table, json_object *row)
{
	table_addf(table, "%s%s", member_bool(row, "open") ? "open" : "closed",
	           member_bool(row, "partial") ? ",partial" : "");
	for (size_t i = 0; i < ARRAY_SIZE(event_counts); i++)
		add_count(table, row, event_counts[i].key, event_counts[i].alarming);
}

/* A count that no event knows stays unknown. */
static void sum_event(json_object *sum, json_object *event)
{
	for (size_t i = 0; i < ARRAY_SIZE(event_counts); i++) {
		const char *key = event_counts[i].key;
		uint64_t value;

		if (json_get_u64(event, key, &value) == 0)
			json_set_u64(sum, key, member_u64(sum, key) + value);
	}
	json_set_bool(sum, "open", member_bool(sum, "open") || member_bool(event, "open"));
	json_set_bool(sum, "partial", member_bool(sum, "partial") || member_bool(event, "partial"));
}

/* Its events, and then their sum if there are several. */
static int add_recorder(struct table *table, const struct listing *events, size_t first, size_t end)
{
	_cleanup_json_ json_object *sum = json_new_object();

	for (size_t i = first; i < end; i++) {
		_cleanup_json_ json_object *event = NULL;
		int r = listing_get(events, i, &event);

		if (r < 0)
			return r;
		add_text(table, event, "comm");
		add_count(table, event, "pid", false);
		add_count(table, event, "id", false);
		add_count(table, event, "cpu", false);
		add_event_counts(table, event);
		sum_event(sum, event);

		if (i > first && i + 1 == end) {
			add_text(table, event, "comm");
			add_count(table, event, "pid", false);
			table_add(table, "total");
			table_add(table, "");
			add_event_counts(table, sum);
		}
	}
	return 0;
}

int render_events(const struct listing *events, FILE *out)
{
	_cleanup_table_ struct table *table =
		table_new("RECORDER", ">PID", ">EVENT", ">CPU", "STATE", ">MMAPS", ">FAULTS", ">MISSING",
	                  ">LOST", ">KERNEL-FAULTS");

	for (size_t first = 0, end; first < events->count; first = end) {
		int r;

		end = listing_recorder_end(events, first);
		r = add_recorder(table, events, first, end);
		if (r < 0)
			return r;
	}
	return table_print(table, out);
}

/* Files and cgroups differ only in the columns that `add_details` fills, if any. */
static int render_paths(struct table *table, const struct listing *listing,
                        void (*add_details)(struct table *table, json_object *row), FILE *out)
{
	for (size_t i = 0; i < listing->count; i++) {
		_cleanup_json_ json_object *row = NULL;
		int r = listing_get(listing, i, &row);

		if (r < 0)
			return r;
		add_count(table, row, "faults", true);
		add_count(table, row, "missing", false);
		if (add_details)
			add_details(table, row);
		add_owner(table, row);
		add_text(table, row, "path");
	}
	return table_print(table, out);
}

static void add_file_details(struct table *table, json_object *file)
{
	add_text(table, file, "reason");
	add_text(table, file, "build_id");
	add_count(table, file, "pid", false);
	add_text(table, file, "comm");
}

int render_files(const struct listing *files, FILE *out)
{
	_cleanup_table_ struct table *table = table_new(">FAULTS", ">MISSING", "REASON", "BUILD-ID", ">PID",
	                                                "COMM", "UNIT/CONTAINER", "PATH");

	return render_paths(table, files, add_file_details, out);
}

int render_cgroups(const struct listing *cgroups, FILE *out)
{
	_cleanup_table_ struct table *table = table_new(">FAULTS", ">MISSING", "UNIT/CONTAINER", "CGROUP");

	return render_paths(table, cgroups, NULL, out);
}

/* A reason tells more than the cause "other". */
static const char *finest_cause(json_object *file)
{
	const char *cause = member_string(file, "cause") ?: "-", *reason = member_string(file, "reason");

	return reason && streq(cause, "other") ? reason : cause;
}

int render_stack_files(const struct listing *files, FILE *out)
{
	_cleanup_table_ struct table *table =
		table_new(">FRAMES", "CAUSE", "HELD", ">PID", "COMM", "UNIT/CONTAINER", "PATH");

	fputs("Frames of BPF stacks that got no build ID, estimated from a sample:\n", out);
	for (size_t i = 0; i < files->count; i++) {
		_cleanup_json_ json_object *file = NULL;
		int r = listing_get(files, i, &file);

		if (r < 0)
			return r;
		add_count(table, file, "missing", false);
		table_add(table, finest_cause(file));
		table_add(table, member_bool(file, "held") ? "yes" : "no");
		add_count(table, file, "pid", false);
		add_text(table, file, "comm");
		add_owner(table, file);
		add_text(table, file, "path");
	}
	return table_print(table, out);
}

/* Leaves the line open. */
static void print_watch_line(json_object *row, const char *kind, FILE *out)
{
	uint64_t usec = member_u64(row, "time_usec");
	char clock[16], owner[OWNER_SIZE];

	fprintf(out, "%s.%03u  %-7s  %s[%" PRIu64 "]  %s  %s", format_time(usec, false, clock, sizeof(clock)),
	        (unsigned int)(usec % USEC_PER_SECOND / 1000), kind, member_string(row, "comm") ?: "-",
	        member_u64(row, "pid"), format_owner(row, owner), member_string(row, "path") ?: "-");
}

void render_watch_record(json_object *record, FILE *out)
{
	print_watch_line(record, member_bool(record, "fault") ? "fault" : "missing", out);
	fputc('\n', out);
}

void render_watch_stack(json_object *file, FILE *out)
{
	print_watch_line(file, "stack", out);
	fprintf(out, " (%s%s)\n", finest_cause(file), member_bool(file, "held") ? ", held" : "");
}
