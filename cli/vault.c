/* SPDX-License-Identifier: GPL-2.0-only */
#include <inttypes.h>
#include <time.h>

#include "cli/show/listing.h"
#include "cli/show/table.h"
#include "cli/verb.h"
#include "lib/log.h"
#include "lib/member.h"
#include "lib/varlink/query.h"
#include "lib/vault/binary.h"

#define MIB (1024.0 * 1024.0)

enum {
	OPTION_WAIT = 0x100,
};

static int wait_for_copies(void)
{
	_cleanup_client_ struct varlink_client *daemon = NULL;
	int r = daemon_connect(arg_socket, &daemon);

	while (r >= 0) {
		_cleanup_json_ json_object *reply = NULL;

		r = daemon_call(daemon, VAULT_INTERFACE ".Wait", NULL, &reply);
		if (r >= 0 && member_u64(reply, "pending") == 0)
			return 0;
	}
	return r;
}

/* Gives NULL if the vault is off. */
static int get_summary(json_object **ret)
{
	_cleanup_json_ json_object *status = NULL;
	int r = daemon_get_status(arg_socket, DAEMON_TIMEOUT_MS, &status);

	if (r < 0)
		return r;
	json_object_put(*ret);
	*ret = json_object_get(member_of_type(status, "vault", json_type_object));
	return 0;
}

struct vault_lists {
	struct listing binaries;
	struct listing companions; /* debug files and JITs' files */
};

static void vault_lists_clear(struct vault_lists *lists)
{
	listing_clear(&lists->binaries);
	listing_clear(&lists->companions);
}

static bool is_binary(json_object *row)
{
	const char *kind = member_string(row, "kind");

	return !kind || streq(kind, vault_kind_name(VAULT_KIND_BINARY));
}

/* The table shows all kinds together. */
static int add_to_lists(json_object *row, void *userdata)
{
	struct vault_lists *lists = userdata;

	return listing_add(row, is_binary(row) || !arg_json ? &lists->binaries : &lists->companions);
}

static int get_lists(struct vault_lists *lists)
{
	_cleanup_json_ json_object *parameters = json_new_object();
	_cleanup_client_ struct varlink_client *daemon = NULL;
	int r = daemon_connect(arg_socket, &daemon);

	if (r < 0)
		return r;
	json_set_bool(parameters, "all_kinds", true);
	r = daemon_list(daemon, VAULT_INTERFACE ".ListBinaries", parameters, "binaries", add_to_lists, lists);
	if (r < 0)
		return r;
	/* No row has faults, so this sorts them by their text, which begins with kind and path. */
	listing_sort_worst_first(&lists->binaries);
	listing_sort_worst_first(&lists->companions);
	return 0;
}

static void add_row(struct table *table, json_object *row)
{
	time_t seen = (time_t)member_u64(row, "last_seen");
	const char *path = *(member_string(row, "path") ?: "") ? member_string(row, "path") : NULL;
	char date[32];
	struct tm local;

	table_add(table, member_string(row, "reason") ?: "kept");
	table_addf(table, "%.1fM", (double)member_u64(row, "size") / MIB);
	table_add(table,
	          localtime_r(&seen, &local) && strftime(date, sizeof(date), "%F %R", &local) ? date : NULL);
	table_add_u64(table, member_u64(row, "uid"));
	table_add(table, member_string(row, "build_id"));
	if (is_binary(row))
		table_add(table, path);
	else
		table_addf(table, "%s [%s]", path ?: "-", member_string(row, "kind"));
}

static bool is_same_binary(json_object *a, json_object *b)
{
	static const char *const keys[] = {"path", "uid", "size", "build_id", "hash", "reason"};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (!json_object_equal(json_object_object_get(a, keys[i]),
		                       json_object_object_get(b, keys[i])))
			return false;
	return true;
}

/*
 * A new hard link, as perf makes for its cache, gives a file a new version with the same content. Their lines
 * would look alike, so this takes the rows from `*index` on that show one binary, and gives the one seen
 * last.
 */
static int next_binary(const struct listing *listing, size_t *index, json_object **ret)
{
	_cleanup_json_ json_object *latest = NULL;

	for (; *index < listing->count; ++*index) {
		_cleanup_json_ json_object *row = NULL;
		int r = listing_get(listing, *index, &row);

		if (r < 0)
			return r;
		if (latest && !is_same_binary(latest, row))
			break;
		if (member_u64(row, "last_seen") >= member_u64(latest, "last_seen")) {
			json_object_put(latest);
			latest = json_object_get(row);
		}
	}
	*ret = json_object_get(latest);
	return 0;
}

static int print_binaries(const struct listing *listing, bool reasons[static REASON_COUNT])
{
	_cleanup_table_ struct table *table =
		table_new("STATE", ">SIZE", "LAST SEEN", ">UID", "BUILD ID", "PATH");

	for (size_t i = 0; i < listing->count;) {
		_cleanup_json_ json_object *row = NULL;
		int r = next_binary(listing, &i, &row);

		if (r < 0)
			return r;
		add_row(table, row);
		if (member_string(row, "reason"))
			reasons[reason_from_name(member_string(row, "reason"))] = true;
	}
	return table_print(table, stdout);
}

static void print_summary(json_object *summary, const bool listed[static REASON_COUNT])
{
	json_object *not_kept = member_of_type(summary, "not_kept", json_type_object);
	bool has_heading = false;

	printf("The vault holds %" PRIu64 " binaries in %.1f of %.0f MiB.\n", member_u64(summary, "files"),
	       (double)member_u64(summary, "bytes") / MIB, (double)member_u64(summary, "max_bytes") / MIB);
	if (member_string(summary, "error"))
		printf("It cannot be written just now: %s.\n", member_string(summary, "error"));
	if (member_u64(summary, "pending") > 0)
		printf("%" PRIu64 " more are waiting.\n", member_u64(summary, "pending"));

	for (enum reason reason = REASON_UNKNOWN; reason < REASON_COUNT; reason++) {
		uint64_t count = member_u64(not_kept, reason_name(reason));

		if (count == 0 && !listed[reason])
			continue;
		if (!TAKE_VALUE(has_heading, true))
			printf("\nWhy files were not kept, and how often since the daemon started:\n");
		if (count > 0)
			printf("%8" PRIu64, count);
		printf("%*s%-14s %s\n", count > 0 ? 2 : 10, "", reason_name(reason), reason_meaning(reason));
	}
}

static int print_text(json_object *summary, const struct listing *listing)
{
	bool reasons[REASON_COUNT] = {};

	if (!summary) {
		printf("The daemon keeps no vault. It needs a state directory and a --vault-max-size above 0.\n");
		return 0;
	}
	if (listing->count > 0) {
		int r = print_binaries(listing, reasons);

		if (r < 0)
			return r;
		putchar('\n');
	}
	print_summary(summary, reasons);
	return 0;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {{"wait", no_argument, NULL, OPTION_WAIT}, {}};
	_cleanup_(vault_lists_clear) struct vault_lists lists = {};
	_cleanup_json_ json_object *summary = NULL;
	bool wait = false;
	int r;

	while (verb_getopt(argc, argv, NULL, options) == OPTION_WAIT)
		wait = true;
	if (optind < argc)
		return usage_error("Unexpected argument '%s'", argv[optind]);

	r = get_summary(&summary);
	if (r < 0)
		return r;
	if (summary) {
		r = wait ? wait_for_copies() : 0;
		if (r < 0)
			return r;
		r = get_lists(&lists);
		if (r < 0)
			return r;
		/* Now it takes in all that the list shows. */
		r = get_summary(&summary);
		if (r < 0)
			return r;
	}

	if (!arg_json)
		return print_text(summary, &lists.binaries);
	printf("{\"vault\":%s,", summary ? json_format(summary) : "null");
	listing_print_json(&lists.binaries, "binaries", stdout);
	putchar(',');
	listing_print_json(&lists.companions, "companions", stdout);
	printf("}\n");
	return 0;
}

const struct verb verb_vault = {
	.name = "vault",
	.summary = "Show the binaries that the daemon has kept, and why any were not",
	.help = "      --wait           First wait for the copies that are under way\n",
	.run = run,
};
