/* SPDX-License-Identifier: GPL-2.0-only */
#include <inttypes.h>

#include "cli/selftest-stacks.h"
#include "cli/show/table.h"
#include "cli/specimen.h"
#include "cli/verb.h"
#include "include/protocol.h"
#include "lib/log.h"
#include "lib/member.h"
#include "lib/ring.h"
#include "lib/varlink/query.h"

#define DEFAULT_DIRECTORY "/var/tmp"
#define OPTION_DIR 0x100
/* The daemon reads a file after its first fault, so each fault needs a file of its own. */
#define COLD_FILES 3
/* A close and a file's ID reach the daemon a little after the fact. */
#define TRIES 30
#define RETRY_USEC 100000

struct selftest {
	const char *directory;
	struct varlink_client *client;
	struct specimen *warm, *cold[COLD_FILES];
	struct ring *ring;
	uint64_t event_id;
	struct ring_counts truth;
	json_object *event; /* the daemon's row, or NULL */
	unsigned int right_ids, wrong_ids;
	json_object *checks;
	bool failed;
};

static void selftest_clear(struct selftest *test)
{
	varlink_client_free(test->client);
	specimen_free(test->warm);
	for (size_t i = 0; i < COLD_FILES; i++)
		specimen_free(test->cold[i]);
	ring_free(test->ring);
	json_object_put(test->event);
	json_object_put(test->checks);
}

static int make_files(struct selftest *test)
{
	int r = specimen_new(test->directory, &test->warm);

	for (size_t i = 0; r == 0 && i < COLD_FILES; i++) {
		r = specimen_new(test->directory, &test->cold[i]);
		if (r == 0)
			r = specimen_evict(test->cold[i]);
	}
	if (r == -EBUSY)
		return log_error_errno(r,
		                       "Files in %s stay in memory. Name a directory on a disk with --dir.",
		                       test->directory);
	return r < 0 ? log_error_errno(r, "Cannot make a file in %s: %m", test->directory) : 0;
}

static int open_event(struct selftest *test)
{
	int r = ring_open_for_mappings(&test->ring);

	if (r == -EACCES || r == -EPERM)
		return log_error_errno(r, "Cannot open a perf event: %m. Run as root, or set "
		                          "kernel.perf_event_paranoid to 2 or less.");
	if (r < 0)
		return log_error_errno(r, "Cannot open a perf event that asks for build IDs: %m");
	test->event_id = ring_event_id(test->ring);
	return 0;
}

/* Fails unless the ring then holds what the files' state calls for: the test would prove nothing. */
static int map_files(struct selftest *test, struct specimen **files, size_t count, bool cold)
{
	struct ring_counts before = test->truth;
	uint64_t mmaps, missing;
	int r = 0;

	for (size_t i = 0; r == 0 && i < count; i++)
		r = specimen_map(files[i]);
	if (r < 0)
		return log_error_errno(r, "Cannot map code from %s: %m. Name another directory with --dir.",
		                       test->directory);
	r = ring_count(test->ring, &test->truth);
	if (r < 0)
		return log_error_errno(r, "Cannot read the perf ring: %m");

	mmaps = test->truth.mmaps - before.mmaps;
	missing = test->truth.missing - before.missing;
	if (mmaps != count || missing != (cold ? count : 0))
		return log_error_errno(EIO,
		                       "Mapping %zu %s files from %s gave %" PRIu64 " records, %" PRIu64
		                       " of them without an ID. Name another directory with --dir.",
		                       count, cold ? "cold" : "cached", test->directory, mmaps, missing);
	return 0;
}

static int find_event(json_object *event, void *userdata)
{
	struct selftest *test = userdata;

	if (!test->event && member_u64(event, "id") == test->event_id)
		test->event = json_object_get(event);
	return 0;
}

/* No filter, since our pid is not the daemon's idea of it inside a container. */
static int fetch_event(struct selftest *test)
{
	json_object_put(TAKE_PTR(test->event));
	return daemon_list(test->client, STATS_INTERFACE ".ListEvents", NULL, "events", find_event, test);
}

static json_object *add_check(struct selftest *test, const char *name, bool passed)
{
	json_object *check = json_append_object(test->checks);

	json_set_string(check, "name", name);
	json_set_bool(check, "passed", passed);
	test->failed |= !passed;
	return check;
}

static void compare(struct selftest *test, const char *name, const char *key, uint64_t expected)
{
	uint64_t seen = 0;
	bool known = json_get_u64(test->event, key, &seen) == 0;
	json_object *check = add_check(test, name, known && seen == expected);

	json_set_u64(check, "expected", expected);
	json_set_u64_or_null(check, "daemon", known, seen);
}

static int check_control(struct selftest *test)
{
	int r = map_files(test, &test->warm, 1, false);

	if (r == 0)
		r = fetch_event(test);
	if (r < 0)
		return r;
	compare(test, "mmaps after a cached file", "mmaps", test->truth.mmaps);
	compare(test, "faults after a cached file", "faults", test->truth.missing);
	return 0;
}

/* Our files all have an ID, so each record without one is a fault. */
static int check_faults(struct selftest *test)
{
	int r = map_files(test, test->cold, COLD_FILES, true);

	if (r == 0)
		r = fetch_event(test);
	if (r < 0)
		return r;
	compare(test, "mmaps after cold files", "mmaps", test->truth.mmaps);
	compare(test, "faults after cold files", "faults", test->truth.missing);
	compare(test, "missing after cold files", "missing", test->truth.missing);
	compare(test, "lost records", "lost", test->truth.lost);
	if (member_of_type(test->event, "kernel_faults", json_type_int))
		compare(test, "the kernel's own count", "kernel_faults", test->truth.missing);
	return 0;
}

static int check_close(struct selftest *test)
{
	ring_free(TAKE_PTR(test->ring));
	for (int tries = 0; tries < TRIES; tries++) {
		int r = fetch_event(test);

		if (r < 0)
			return r;
		if (!member_bool(test->event, "open"))
			break;
		usleep(RETRY_USEC);
	}
	/* A row that is still open has no final count. */
	if (member_bool(test->event, "open"))
		json_object_put(TAKE_PTR(test->event));
	compare(test, "faults once the event closed", "faults", test->truth.missing);
	return 0;
}

static int judge_file(json_object *file, void *userdata)
{
	const char *path = member_string(file, "path"), *build_id = member_string(file, "build_id");
	struct selftest *test = userdata;

	for (size_t i = 0; path && build_id && i < COLD_FILES; i++) {
		if (!strstr(path, test->cold[i]->name))
			continue;
		if (streq(build_id, test->cold[i]->build_id))
			test->right_ids++;
		else
			test->wrong_ids++;
	}
	return 0;
}

/* The daemon may be set not to read files, so only a wrong ID fails. */
static int check_ids(struct selftest *test)
{
	json_object *check;

	for (int tries = 0; tries < TRIES; tries++) {
		int r;

		test->right_ids = test->wrong_ids = 0;
		r = daemon_list(test->client, STATS_INTERFACE ".ListFiles", NULL, "files", judge_file, test);
		if (r < 0)
			return r;
		if (test->right_ids + test->wrong_ids >= COLD_FILES)
			break;
		usleep(RETRY_USEC);
	}
	if (test->right_ids < COLD_FILES && test->wrong_ids == 0) {
		log_warning("The daemon read the build IDs of only %u of the %d files.", test->right_ids,
		            COLD_FILES);
		return 0;
	}
	check = add_check(test, "build IDs read right", test->wrong_ids == 0);
	json_set_u64(check, "expected", COLD_FILES);
	json_set_u64(check, "daemon", test->right_ids);
	return 0;
}

static int check_stacks(struct selftest *test)
{
	int r = selftest_stacks(arg_socket, test->directory, test->checks);

	test->failed |= r > 0;
	return MIN(r, 0);
}

static void print_json(const struct selftest *test)
{
	_cleanup_json_ json_object *result = json_new_object();

	json_set_bool(result, "passed", !test->failed);
	json_set_u64(result, "event", test->event_id);
	json_set(result, "checks", json_object_get(test->checks));
	puts(json_format(result));
}

static int print_table(const struct selftest *test)
{
	_cleanup_table_ struct table *table = table_new("CHECK", ">EXPECTED", ">DAEMON", "RESULT");

	for (size_t i = 0; i < array_length(test->checks); i++) {
		json_object *check = json_object_array_get_idx(test->checks, i);

		table_add(table, member_string(check, "name"));
		table_add_u64(table, member_u64(check, "expected"));
		table_add(table, json_object_get_string(member_of_type(check, "daemon", json_type_int)));
		table_add(table, member_bool(check, "passed") ? "ok" : "FAILED");
	}
	return table_print(table, stdout);
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {{"dir", required_argument, NULL, OPTION_DIR}, {}};
	static int (*const steps[])(struct selftest *) = {
		make_files, open_event, check_control, check_faults, check_close, check_ids, check_stacks,
	};
	_cleanup_(selftest_clear) struct selftest test = {
		.directory = DEFAULT_DIRECTORY,
		.checks = json_new_array(),
	};
	_cleanup_json_ json_object *status = NULL;
	int r;

	while (verb_getopt(argc, argv, NULL, options) >= 0)
		test.directory = optarg;
	if (optind < argc)
		return usage_error("Unexpected argument '%s'", argv[optind]);
	if (!*test.directory)
		return usage_error("--dir takes a directory");

	/* Once it has answered, a daemon that our call started has its hooks in place. */
	r = daemon_get_status(arg_socket, DAEMON_TIMEOUT_MS, &status);
	if (r == 0)
		r = daemon_connect(arg_socket, &test.client);
	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(steps); i++)
		r = steps[i](&test);
	if (r < 0)
		return r;

	if (arg_json)
		print_json(&test);
	else
		r = print_table(&test);
	if (test.failed)
		return log_error_errno(
			EIO, "The daemon's numbers differ from the test's own (perf event %" PRIu64 ").",
			test.event_id);
	return r;
}

const struct verb verb_selftest = {
	.name = "selftest",
	.summary = "Cause real faults and check that the daemon counted them",
	.help = "      --dir=DIR        Make the test files in DIR, which is on a disk (" DEFAULT_DIRECTORY
		")\n",
	.run = run,
};
