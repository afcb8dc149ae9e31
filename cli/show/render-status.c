/* SPDX-License-Identifier: GPL-2.0-only */
#include "cli/show/render-status.h"

#include <inttypes.h>

#include "cli/show/cells.h"
#include "lib/reason.h"

#define MIB (1024.0 * 1024.0)

/* A name from a later release has no meaning that we could give. */
static const char *meaning_of(const char *name)
{
	enum reason reason = reason_from_name(name);

	return streq(name, reason_name(reason)) ? reason_meaning(reason) : "";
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
	json_object *stacks = member_of_type(status, "stacks", json_type_object);
	json_object *vault = member_of_type(status, "vault", json_type_object);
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
	if (member_string(status, "ledger_error")) {
		table_add(table, "Ledger");
		table_addf(table, "FAILED: %s", member_string(status, "ledger_error"));
	}
	if (!vault) {
		table_add(table, "Vault");
		table_add(table, "off, so binaries are not kept");
	} else if (member_string(vault, "error")) {
		table_add(table, "Vault");
		table_addf(table, "FAILED: %s", member_string(vault, "error"));
	}
	if (!member_bool(stacks, "counting")) {
		table_add(table, "BPF stacks");
		table_addf(table, "not counted: %s", member_string(stacks, "reason") ?: "-");
	}
	table_add(table, "Since");
	table_add(table, format_time(member_u64(status, "since_usec"), true, since, sizeof(since)));
	return table_print(table, out);
}

static void add_records(struct table *table, json_object *status)
{
	json_object *totals = member_of_type(status, "totals", json_type_object);
	json_object *dropped = member_of_type(status, "dropped", json_type_object);
	json_object *reasons = member_of_type(status, "missing_by_reason", json_type_array);

	add_total(table, "Mmaps", totals, "mmaps", false, "records that should carry a build ID");
	add_total(table, "Faults", totals, "faults", true, "have none because a page was not in memory");
	add_total(table, "Missing", totals, "missing", false, "have none, for any reason");
	for (size_t i = 0; i < array_length(reasons); i++) {
		json_object *share = json_object_array_get_idx(reasons, i);
		const char *reason = member_string(share, "reason") ?: "-";

		add_share(table, reason, member_u64(share, "missing"), meaning_of(reason));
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
}

static void add_vault(struct table *table, json_object *vault)
{
	json_object *not_kept = member_of_type(vault, "not_kept", json_type_object);
	uint64_t sum = 0;

	table_add(table, "Kept");
	add_count(table, vault, "files", false);
	if (member_of_type(vault, "bytes", json_type_int))
		table_addf(table, "binaries in the vault, which uses %.1f of %.0f MiB",
		           (double)member_u64(vault, "bytes") / MIB,
		           (double)member_u64(vault, "max_bytes") / MIB);
	else
		table_add(table, "binaries in the vault");
	if (member_u64(vault, "pending") > 0)
		add_total(table, "Pending", vault, "pending", false, "files waiting to be copied there");
	if (!not_kept)
		return;

	json_object_object_foreach(not_kept, name, count) {
		(void)name;
		sum += json_object_get_uint64(count);
	}
	table_add(table, "Not kept");
	table_add_u64(table, sum);
	table_add(table, "files that the vault did not get or has let go");
	json_object_object_foreach(not_kept, reason, share)
		add_share(table, reason, json_object_get_uint64(share), meaning_of(reason));
}

static const char *cause_meaning(const char *cause)
{
	if (streq(cause, "anonymous"))
		return "the code is in no file, such as a JIT's";
	return streq(cause, "other") ? "the kernel could not look, or the cause is not known"
	                             : meaning_of(cause);
}

static void add_stacks(struct table *table, json_object *stacks)
{
	json_object *causes = member_of_type(stacks, "missing_by_cause", json_type_array);
	uint64_t limit = member_u64(stacks, "hold_limit");

	add_total(table, "Stack frames", stacks, "frames", false,
	          "frames whose build ID a BPF profiler asked for");
	/* Most hosts run no such profiler. */
	if (member_u64(stacks, "frames") == 0)
		return;
	add_total(table, "Frames missing", stacks, "missing", false,
	          "got none; the shares below are estimates");
	for (size_t i = 0; i < array_length(causes); i++) {
		json_object *share = json_object_array_get_idx(causes, i);
		const char *cause = member_string(share, "cause") ?: "-";

		add_share(table, cause, member_u64(share, "missing"), cause_meaning(cause));
	}
	if (member_u64(stacks, "skipped") > 0)
		add_total(table, "Stacks skipped", stacks, "skipped", true,
		          "stacks that the kernel did not show the hook");
	table_add(table, "Held");
	add_count(table, stacks, "held", false);
	if (limit > 0)
		table_addf(table, "files whose header is held in memory, of at most %" PRIu64, limit);
	else
		table_add(table, "holding headers in memory is off");
}

static int render_totals(json_object *status, FILE *out)
{
	json_object *vault = member_of_type(status, "vault", json_type_object);
	json_object *stacks = member_of_type(status, "stacks", json_type_object);
	_cleanup_table_ struct table *table = table_new("", ">", "");

	add_records(table, status);
	if (vault)
		add_vault(table, vault);
	if (member_bool(stacks, "counting"))
		add_stacks(table, stacks);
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
