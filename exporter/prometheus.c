/* SPDX-License-Identifier: GPL-2.0-only */
#include "exporter/prometheus.h"

#include <inttypes.h>

#include "lib/member.h"

#define PREFIX "buildid_statd_"

static void print_family(FILE *out, const char *name, const char *type, const char *help)
{
	fprintf(out, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", name, help, name, type);
}

static void print_label(FILE *out, const char *before, const char *name, const char *value)
{
	fprintf(out, "%s%s=\"", before, name);
	for (const char *c = value ?: ""; *c; c++) {
		if (*c == '\\' || *c == '"' || *c == '\n')
			fputc('\\', out);
		fputc(*c == '\n' ? 'n' : *c, out);
	}
	fputc('"', out);
}

static void print_labelled(FILE *out, const char *name, const char *label, const char *value, uint64_t count)
{
	fprintf(out, PREFIX "%s", name);
	print_label(out, "{", label, value);
	fprintf(out, "} %" PRIu64 "\n", count);
}

/* A value that the daemon did not send is left out, and does not pass for 0. */
static void print_single(FILE *out, const char *name, const char *type, json_object *object, const char *key,
                         const char *help)
{
	uint64_t value;

	if (json_get_u64(object, key, &value) < 0)
		return;
	print_family(out, name, type, help);
	fprintf(out, PREFIX "%s %" PRIu64 "\n", name, value);
}

static void print_identity(FILE *out, json_object *status)
{
	uint64_t since_usec;

	print_family(out, "build_info", "gauge",
	             "The daemon's version, its source and the kernel. Always 1.");
	print_label(out, PREFIX "build_info{", "version", member_string(status, "version"));
	print_label(out, ",", "source", member_string(status, "source"));
	print_label(out, ",", "kernel", member_string(status, "kernel"));
	fputs("} 1\n", out);

	if (json_get_u64(status, "since_usec", &since_usec) < 0)
		return;
	print_family(out, "start_time_seconds", "gauge", "When the count began, in seconds since the epoch.");
	fprintf(out, PREFIX "start_time_seconds %" PRIu64 "\n", since_usec / 1000000);
}

static void print_missing(FILE *out, json_object *reasons)
{
	print_family(out, "missing_total", "counter",
	             "Mmaps without a build ID, faults included, by reason.");
	for (size_t i = 0; i < array_length(reasons); i++) {
		json_object *share = json_object_array_get_idx(reasons, i);
		uint64_t missing;

		if (json_get_u64(share, "missing", &missing) == 0)
			print_labelled(out, "missing_total", "reason", member_string(share, "reason"),
			               missing);
	}
}

static void print_dropped(FILE *out, json_object *dropped)
{
	print_family(out, "dropped_total", "counter", "Details that the daemon could not keep, by kind.");
	if (!dropped)
		return;
	json_object_object_foreach(dropped, kind, unused) {
		uint64_t count;

		(void)unused;
		if (json_get_u64(dropped, kind, &count) == 0)
			print_labelled(out, "dropped_total", "kind", kind, count);
	}
}

static void print_status(FILE *out, json_object *status)
{
	json_object *totals = member_of_type(status, "totals", json_type_object);

	print_identity(out, status);
	print_single(out, "mmaps_total", "counter", totals, "mmaps",
	             "MMAP2 records of executable files that were asked to carry a build ID.");
	print_single(out, "faults_total", "counter", totals, "faults",
	             "Mmaps without a build ID because a page was not in memory.");
	print_missing(out, member_of_type(status, "missing_by_reason", json_type_array));
	print_single(out, "lost_records_total", "counter", totals, "lost",
	             "Records of any kind that a full perf ring dropped.");
	print_single(out, "recovered_files_total", "counter", totals, "recovered",
	             "File versions whose build ID the daemon has read.");
	print_dropped(out, member_of_type(status, "dropped", json_type_object));
	print_single(out, "recursion_misses_total", "counter", status, "recursion_misses",
	             "Times that the kernel skipped one of the daemon's hooks.");
	print_single(out, "fallbacks_total", "counter", status, "fallbacks",
	             "Records that the parse source had to judge by the page cache.");
	print_single(out, "open_events", "gauge", status, "open_events", "Perf events that are open.");
}

char *prometheus_format(json_object *status)
{
	_cleanup_free_ char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	bool failed;

	if (!out)
		return NULL;
	print_family(out, "up", "gauge", "Whether the daemon answered.");
	fprintf(out, PREFIX "up %d\n", status != NULL);
	if (status)
		print_status(out, status);

	failed = ferror(out);
	return fclose(out) != 0 || failed ? NULL : TAKE_PTR(text);
}
