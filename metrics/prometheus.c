/* SPDX-License-Identifier: GPL-2.0-only */
#include "metrics/prometheus.h"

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

/* A value that is null is left out, and does not pass for 0. */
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

/* `shares` is a list of objects, each with the label's value under `label` and a count under "missing". */
static void print_shares(FILE *out, const char *name, const char *label, json_object *shares,
                         const char *help)
{
	if (array_length(shares) > 0)
		print_family(out, name, "counter", help);
	for (size_t i = 0; i < array_length(shares); i++) {
		json_object *share = json_object_array_get_idx(shares, i);
		uint64_t missing;

		if (json_get_u64(share, "missing", &missing) == 0)
			print_labelled(out, name, label, member_string(share, label), missing);
	}
}

/* `counts` is an object whose keys are the label's values. */
static void print_by_key(FILE *out, const char *name, const char *label, json_object *counts,
                         const char *help)
{
	if (!counts)
		return;
	print_family(out, name, "counter", help);
	json_object_object_foreach(counts, key, unused) {
		uint64_t count;

		(void)unused;
		if (json_get_u64(counts, key, &count) == 0)
			print_labelled(out, name, label, key, count);
	}
}

static void print_flag(FILE *out, const char *name, bool value, const char *help)
{
	print_family(out, name, "gauge", help);
	fprintf(out, PREFIX "%s %d\n", name, value);
}

static void print_vault(FILE *out, json_object *vault)
{
	if (!vault)
		return;
	print_flag(out, "vault_ok", !member_string(vault, "error"), "Whether the vault can be written.");
	print_by_key(out, "vault_removed_total", "limit", member_of_type(vault, "removed", json_type_object),
	             "Copies that the vault has removed, by the limit that made it.");
	print_single(out, "vault_files", "gauge", vault, "files", "Binaries in the vault.");
	print_single(out, "vault_bytes", "gauge", vault, "bytes", "The size of the vault.");
	print_single(out, "vault_max_bytes", "gauge", vault, "max_bytes", "The limit on its size.");
	print_single(out, "vault_pending_files", "gauge", vault, "pending",
	             "Files waiting to be copied there.");
	print_single(out, "vault_copied_files_total", "counter", vault, "copied_files",
	             "Files copied into the vault.");
	print_single(out, "vault_copied_bytes_total", "counter", vault, "copied_bytes",
	             "Bytes copied into the vault.");
	print_by_key(out, "vault_not_kept_total", "reason",
	             member_of_type(vault, "not_kept", json_type_object),
	             "Files that the vault did not get or has let go, by reason.");
}

static void print_stacks(FILE *out, json_object *stacks)
{
	print_flag(out, "stacks_counting", member_bool(stacks, "counting"),
	           "Whether BPF stacks are counted.");
	print_single(out, "stack_frames_total", "counter", stacks, "frames",
	             "Frames whose build ID a BPF profiler asked for.");
	print_single(out, "stack_frames_missing_total", "counter", stacks, "missing",
	             "Frames that got none.");
	print_shares(out, "stack_frames_missing_by_cause_total", "cause",
	             member_of_type(stacks, "missing_by_cause", json_type_array),
	             "Frames that got none, by cause. An estimate from a sample.");
	print_single(out, "stacks_skipped_total", "counter", stacks, "skipped",
	             "Stacks that the kernel did not show the hook.");
	print_single(out, "stack_held_files", "gauge", stacks, "held",
	             "Files whose header is held in memory.");
	print_single(out, "stack_hold_limit", "gauge", stacks, "hold_limit",
	             "The limit on them; 0 if holding is off.");
}

static void print_status(FILE *out, json_object *status)
{
	json_object *totals = member_of_type(status, "totals", json_type_object);

	print_identity(out, status);
	print_single(out, "mmaps_total", "counter", totals, "mmaps",
	             "MMAP2 records of executable files that were asked to carry a build ID.");
	print_single(out, "faults_total", "counter", totals, "faults",
	             "Mmaps without a build ID because a page was not in memory.");
	print_shares(out, "missing_total", "reason",
	             member_of_type(status, "missing_by_reason", json_type_array),
	             "Mmaps without a build ID, faults included, by reason.");
	print_single(out, "lost_records_total", "counter", totals, "lost",
	             "Records of any kind that a full perf ring dropped.");
	print_single(out, "recovered_files_total", "counter", totals, "recovered",
	             "File versions whose build ID the daemon has read.");
	print_by_key(out, "dropped_total", "kind", member_of_type(status, "dropped", json_type_object),
	             "Details that the daemon could not keep, by kind.");
	print_single(out, "recursion_misses_total", "counter", status, "recursion_misses",
	             "Times that the kernel skipped one of the daemon's hooks.");
	print_single(out, "fallbacks_total", "counter", status, "fallbacks",
	             "Records that the parse source had to judge by the page cache.");
	print_single(out, "open_events", "gauge", status, "open_events", "Perf events that are open.");
	print_flag(out, "ledger_ok", !member_string(status, "ledger_error"),
	           "Whether the ledger can be used.");
	print_vault(out, member_of_type(status, "vault", json_type_object));
	print_stacks(out, member_of_type(status, "stacks", json_type_object));
}

char *prometheus_format(json_object *status)
{
	_cleanup_free_ char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	bool failed;

	if (!out)
		return NULL;
	print_flag(out, "up", status, "Whether the daemon answered.");
	if (status)
		print_status(out, status);

	failed = ferror(out);
	return fclose(out) != 0 || failed ? NULL : TAKE_PTR(text);
}
