/* SPDX-License-Identifier: GPL-2.0-only */
#include "cli/show/render.h"

#include <inttypes.h>
#include <time.h>

#include "cli/show/table.h"
#include "lib/member.h"
#include "lib/reason.h"

#define USEC_PER_SECOND 1000000
/* As many digits as container tools show. */
#define SHORT_CONTAINER_ID 12
/* The longest name of a cgroup, escaped. */
#define OWNER_SIZE 1024

static void add_text(struct table *table, json_object *row, const char *key)
{
	table_add(table, member_string(row, key));
}

static void add_count(struct table *table, json_object *row, const char *key, bool alarming)
{
	uint64_t value;

	if (json_get_u64(row, key, &value) < 0)
		table_add(table, NULL);
	else if (alarming)
		table_add_alarm(table, value);
	else
		table_add_u64(table, value);
}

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

static const char *format_time(uint64_t usec, bool with_date, char *out, size_t size)
{
	time_t seconds = (time_t)(usec / USEC_PER_SECOND);
	struct tm local;

	if (!localtime_r(&seconds, &local) || strftime(out, size, with_date ? "%F %T %Z" : "%T", &local) == 0)
		return "-";
	return out;
}

static void add_total(struct table *table, const char *label, json_object *object, const char *key,
                      bool alarming, const char *meaning)
{
	table_add(table, label);
	add_count(table, object, key, alarming);
	table_add(table, meaning);
}

/* A share of the total above it, left out when it is 0. */
static void add_share(struct table *table, const char *name, uint64_t value, const char *meaning)
{
	if (value == 0)
		return;
	table_addf(table, "  %s", name);
	table_add_u64(table, value);
	table_add(table, meaning);
}

static int render_daemon(json_object *status, FILE *out)
{
	_cleanup_table_ struct table *table = table_new("", "");
	char since[64];

	table_add(table, "Source");
	table_addf(table, "%s: %s", member_string(status, "source") ?: "-",
	           member_string(status, "source_reason") ?: "-");
	table_add(table, "Kernel");
	table_addf(table, "%s%s", member_string(status, "kernel") ?: "-",
	           member_bool(status, "kernel_counter") ? ", with its own fault counter" : "");
	if (member_bool(status, "cgroup_v1_only")) {
		table_add(table, "Cgroups");
		table_add(table, "only version 1, so nothing is labelled with its unit, container or pod");
	}
	table_add(table, "Since");
	table_add(table, format_time(member_u64(status, "since_usec"), true, since, sizeof(since)));
	return table_print(table, out);
}

static int render_totals(json_object *status, FILE *out)
{
	json_object *totals = member_of_type(status, "totals", json_type_object);
	json_object *dropped = member_of_type(status, "dropped", json_type_object);
	json_object *reasons = member_of_type(status, "missing_by_reason", json_type_array);
	_cleanup_table_ struct table *table = table_new("", ">", "");

	add_total(table, "Mmaps", totals, "mmaps", false, "records that should carry a build ID");
	add_total(table, "Faults", totals, "faults", true, "have none because a page was not in memory");
	add_total(table, "Missing", totals, "missing", false, "have none, for any reason");
	for (size_t i = 0; i < array_length(reasons); i++) {
		json_object *share = json_object_array_get_idx(reasons, i);
		const char *reason = member_string(share, "reason") ?: "-";

		add_share(table, reason, member_u64(share, "missing"),
		          reason_meaning(reason_from_name(reason)));
	}
	add_total(table, "Recovered", totals, "recovered", false, "files whose ID the daemon has read");
	add_total(table, "Lost", totals, "lost", true, "records that a full perf ring dropped");
	add_total(table, "Dropped", totals, "dropped", true, "details that the daemon could not keep");
	add_share(table, "events", member_u64(dropped, "events"), "the event table was full");
	add_share(table, "files", member_u64(dropped, "files"), "the file table was full");
	add_share(table, "notifications", member_u64(dropped, "notifications"), "the queue was full");
	add_share(table, "evicted", member_u64(dropped, "evicted"), "a recent row had to make room");
	add_total(table, "Recursion misses", status, "recursion_misses", true,
	          "times that the kernel skipped a hook");
	if (member_u64(status, "fallbacks") > 0)
		add_total(table, "Fallbacks", status, "fallbacks", false, "records judged by the page cache");
	add_total(table, "Open events", status, "open_events", false, "perf events being followed");
	return table_print(table, out);
}

static int render_worst_files(json_object *files, FILE *out)
{
	_cleanup_table_ struct table *table = table_new(">FAULTS", ">MISSING", "REASON", "WORST FILES");

	for (size_t i = 0; i < array_length(files); i++) {
		json_object *file = json_object_array_get_idx(files, i);

		add_count(table, file, "faults", true);
		add_count(table, file, "missing", false);
		add_text(table, file, "reason");
		add_text(table, file, "path");
	}
	return table_print(table, out);
}

int render_status(json_object *status, FILE *out)
{
	json_object *worst_files = member_of_type(status, "worst_files", json_type_array);
	int r;

	r = render_daemon(status, out);
	if (r < 0)
		return r;
	fputc('\n', out);
	r = render_totals(status, out);
	if (r < 0 || array_length(worst_files) == 0)
		return r;
	fputc('\n', out);
	return render_worst_files(worst_files, out);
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

void render_watch_record(json_object *record, FILE *out)
{
	uint64_t usec = member_u64(record, "time_usec");
	char clock[16], owner[OWNER_SIZE];

	fprintf(out, "%s.%03u  %-7s  %s[%" PRIu64 "]  %s  %s\n",
	        format_time(usec, false, clock, sizeof(clock)), (unsigned int)(usec % USEC_PER_SECOND / 1000),
	        member_bool(record, "fault") ? "fault" : "missing", member_string(record, "comm") ?: "-",
	        member_u64(record, "pid"), format_owner(record, owner), member_string(record, "path") ?: "-");
}
