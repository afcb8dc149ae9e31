/* SPDX-License-Identifier: GPL-2.0-only */
/* The matching rule, on made-up histories in which we know what each record mapped. */
#include "lib/clock.h"
#include "lib/ledger/export.h"
#include "profile/repair/match.h"
#include "tests/unit/scratch.h"

#define MAX_RECORDS 64
#define SECOND ((uint64_t)NS_PER_SECOND)
#define PERF_CLOCK_AHEAD (77 * SECOND)

/* One identity's records, one a second, and a ledger. It also stands in for the repair. */
static struct world {
	struct mmap records[MAX_RECORDS];
	size_t owners[MAX_RECORDS];
	size_t n_records;
	struct mapping mappings[MAX_RECORDS];
	size_t n_mappings;
	struct ledger_row sightings[MAX_RECORDS];
	struct ledger_span spans[MAX_RECORDS];
	struct excerpt excerpt;
	bool file_is_there;
	bool boot_is_known;
} world;

int id_query_walk(struct id_query *query, mapping_record_handler handler, void *userdata)
{
	/* A file is not in order of time. */
	for (size_t i = world.n_records; i-- > 0;)
		assert_int_equal(handler(&world.mappings[0], &world.records[i], userdata), 0);
	return 0;
}

struct mapping *scan_split(struct scan *scan, struct mapping *mapping, uint64_t time)
{
	for (size_t i = 0; i < world.n_records; i++)
		if (&world.mappings[world.owners[i]] == mapping && world.records[i].trailer.time >= time)
			world.owners[i] = world.n_mappings;
	return &world.mappings[world.n_mappings++];
}

static bool is_still_there(const char *path, int64_t ctime_ns)
{
	return world.file_is_there;
}

static void add_span(uint64_t from_ns, uint64_t to_ns, bool complete)
{
	world.spans[world.excerpt.n_spans++] =
		(struct ledger_span){.from_ns = from_ns, .to_ns = to_ns, .complete = complete};
}

static void sight(char version, bool read, const struct mmap *record, uint64_t time_ns)
{
	struct ledger_row *sighting = world.sightings, *end = sighting + world.excerpt.n_rows;

	while (sighting < end && sighting->ctime_ns != version)
		sighting++;
	if (sighting == end) {
		world.excerpt.n_rows++;
		*sighting = (struct ledger_row){
			.file.inode = 12,
			.ctime_ns = version,
			.first_ns = time_ns,
			.first_record = {record->pid, record->start, time_ns},
			.result.reason = read ? REASON_PAGE_NOT_CACHED : REASON_FILE_GONE,
			.result.proven = read,
			.result.id = {read, {read ? version : 0}},
		};
	}
	sighting->records++;
	sighting->last_ns = time_ns;
}

/*
 * Each letter of `versions` is a mapping of that version. Under it in `fates` stands what became of it:
 * r read by the daemon, u seen but unread, - not seen at all, x read but not in this recording.
 */
static void play(const char *versions, const char *fates, bool one_process)
{
	world = (struct world){.n_mappings = 1, .excerpt = {.rows = world.sightings, .spans = world.spans}};
	add_span(0, 1000 * SECOND, true);
	for (size_t i = 0; versions[i]; i++) {
		uint64_t time_ns = (10 + i) * SECOND;
		struct mmap record = {
			.pid = one_process ? 100 : 100 + i,
			.start = 0x7f0000000000,
			.trailer.time = time_ns + PERF_CLOCK_AHEAD,
		};

		if (fates[i] == '-')
			add_span(time_ns - SECOND / 2, time_ns + SECOND / 2, false);
		else
			sight(versions[i], fates[i] != 'u', &record, time_ns);
		if (fates[i] != 'x')
			world.records[world.n_records++] = record;
	}
}

/* For each record: the version whose ID it got, . if it is still open, ? if ambiguous, ! if unread. */
static const char *outcome(void)
{
	static char text[MAX_RECORDS + 1];
	struct mapping *first = &world.mappings[0];
	struct id_query query = {.mappings = &first, .n_mappings = 1};
	struct match_options options = {ORIGIN_DAEMON, world.boot_is_known ? &(struct id128){} : NULL,
	                                is_still_there};

	first->path = "/app";
	first->file.inode = 12;
	first->first_time = world.records[0].trailer.time;
	first->last_time = world.records[MAX(world.n_records, 1) - 1].trailer.time;
	assert_int_equal(match_ledger(&query, &world.excerpt, &options), 0);

	memset(text, 0, sizeof(text));
	for (size_t i = 0; i < world.n_records; i++) {
		const struct mapping *mapping = &world.mappings[world.owners[i]];

		if (mapping->blocked)
			text[i] = mapping->reason == REASON_VERSION_NOT_READ ? '!' : '?';
		else
			text[i] = (char)(mapping->origin == ORIGIN_NONE ? '.' : mapping->id.bytes[0]);
	}
	return text;
}

static void settles_each_history(void **state)
{
	static const struct {
		const char *versions, *fates, *expected;
	} cases[] = {
		{"aaa", "rrr", "aaa"},
		{"aabbbc", "rrrrrr", "aabbbc"},
		{"aabb", "rruu", "aa!!"},
		{"abbc", "ruur", "a!!c"},
		{"aa", "uu", "!!"},
		/* Two versions at once, as in two snapshots. */
		{"abab", "rrrr", "????"},
		/* The daemon started late, stopped early, or was blind in between. */
		{"aabb", "--rr", "...."},
		{"aabb", "rr--", "...."},
		{"aabaa", "rr-rr", "....."},
		/* The recording is one of several files. */
		{"aaaa", "rrxx", ".."},
		{"aabb", "rrrx", "???"},
		{"aaaa", "xxrr", ".."},
		/* The counts agree by chance. */
		{"abb", "-rx", ".."},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		play(cases[i].versions, cases[i].fates, false);
		assert_string_equal(outcome(), cases[i].expected);
	}
}

/* Gives the rows what the hook reads from the ring. */
static void add_times(bool sole)
{
	for (size_t i = 0; i < world.excerpt.n_rows; i++) {
		struct ledger_row *row = &world.sightings[i];

		row->times = (struct record_times){row->first_ns + PERF_CLOCK_AHEAD,
		                                   row->last_ns + PERF_CLOCK_AHEAD, .sole = sole};
	}
}

static void settles_each_history_by_time(void **state)
{
	static const struct {
		const char *versions, *fates;
		bool sole;
		const char *expected;
	} cases[] = {
		{"aabbbc", "rrrrrr", true, "aabbbc"},
		{"abbc", "ruur", true, "a!!c"},
		{"aabb", "--rr", true, "..bb"},
		{"aabb", "rr--", true, "aa.."},
		{"aaaaa", "rr-rr", true, "aaaaa"},
		/* Each part of a recording stands by itself. */
		{"aabb", "rrrx", true, "aab"},
		{"aabb", "xxrr", true, "bb"},
		{"aaaa", "xrrx", true, "aa"},
		{"abb", "-rx", true, ".b"},
		/* Two files have the identity at once, or one may have gone unseen. */
		{"abab", "rrrr", false, "a??b"},
		{"aabaa", "rr-rr", false, "a???a"},
		{"aaabb", "rrrrr", false, "aaabb"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		play(cases[i].versions, cases[i].fates, true);
		add_times(cases[i].sole);
		world.boot_is_known = true;
		assert_string_equal(outcome(), cases[i].expected);
	}
}

static void a_row_needs_the_same_clock_path_and_boot(void **state)
{
	play("aba", "rrr", true);
	add_times(false);
	world.sightings[0].times.path_hash = path_hash("/app");
	world.sightings[1].times.path_hash = path_hash("/snapshot/app");
	world.n_records = 1;
	world.records[0].trailer.time += SECOND;
	world.boot_is_known = true;
	assert_string_equal(outcome(), "a");

	play("aa", "rr", true);
	add_times(true);
	world.sightings[0].times.clock = CLOCK_MONOTONIC + 1;
	assert_string_equal(outcome(), "..");

	/* Nothing but a record at one of its ends shows that a row is of this boot. */
	play("aaa", "xrx", true);
	add_times(true);
	assert_string_equal(outcome(), ".");
}

static void records_without_a_time_need_one_certain_version(void **state)
{
	for (int several = 0; several <= 1; several++) {
		play(several ? "aab" : "aaa", "rrr", false);
		for (size_t i = 0; i < world.n_records; i++)
			world.records[i].trailer.time = 0;
		assert_string_equal(outcome(), several ? "???" : "aaa");
	}
}

/* Any versions in any order, of which the daemon misses some, and any part of the recording. */
static void times_never_give_a_wrong_id(void **state)
{
	unsigned int seed = 1;

	for (unsigned int round = 0; round < 50000; round++) {
		char versions[12] = "", fates[12] = "";
		size_t n = 1 + rand_r(&seed) % 11, begin = rand_r(&seed) % n;
		const char *got;

		for (size_t i = 0; i < n; i++) {
			versions[i] = (char)('a' + rand_r(&seed) % 3);
			fates[i] = *(i < begin ? "x" : rand_r(&seed) % 6 == 0 ? "-" : "r");
		}
		play(versions, fates, true);
		add_times(false);
		world.boot_is_known = rand_r(&seed) % 2;
		got = outcome();
		for (size_t i = 0; got[i]; i++)
			if (!strchr(".?", got[i]) && got[i] != versions[begin + i])
				fail_msg("%s with %s gave %s", versions, fates, got);
	}
}

static void tells_versions_apart_at_one_address(void **state)
{
	play("aabbb", "rrrrr", true);
	assert_string_equal(outcome(), "aabbb");
}

static void a_second_repair_takes_nothing_that_the_first_left(void **state)
{
	play("aabb", "xxuu", true);
	assert_string_equal(outcome(), "??");
}

static void another_boot_does_not_mislead(void **state)
{
	/* The same event ID, device and inode, but the process is another. */
	play("b", "r", false);
	world.sightings[0].boot.bytes[0] = 1;
	world.sightings[0].first_record.start += 4096;
	assert_string_equal(outcome(), ".");

	play("a", "r", false);
	world.sightings[1] = world.sightings[0];
	world.sightings[1].boot.bytes[0] = 1;
	world.sightings[1].result.id.bytes[0] = 'b';
	world.sightings[1].first_record.pid++;
	world.excerpt.n_rows++;
	assert_string_equal(outcome(), "a");

	for (int known = 0; known <= 1; known++) {
		play("a", "r", false);
		world.sightings[1] = world.sightings[0];
		world.sightings[1].boot.bytes[0] = 1;
		world.sightings[1].result.id.bytes[0] = 'b';
		world.excerpt.n_rows++;
		world.boot_is_known = known;
		assert_string_equal(outcome(), known ? "a" : ".");
	}
}

static void an_unread_version_that_is_still_there_is_left_open(void **state)
{
	play("aa", "uu", false);
	world.file_is_there = true;
	assert_string_equal(outcome(), "..");
	play("ab", "ur", false);
	world.file_is_there = true;
	assert_string_equal(outcome(), "!b");
}

static void an_unproven_id_is_not_used(void **state)
{
	play("a", "r", false);
	world.sightings[0].result.proven = false;
	assert_string_equal(outcome(), "?");
}

/* Versions follow each other; a recording is one stretch of time; the daemon is blind now and then. */
static void never_gives_a_wrong_id(void **state)
{
	unsigned int seed = 1;

	for (unsigned int round = 0; round < 50000; round++) {
		char versions[12] = "", fates[12] = "", version = 'a';
		size_t n = 1 + rand_r(&seed) % 11, begin = rand_r(&seed) % 2 ? 0 : rand_r(&seed) % n;
		size_t end = rand_r(&seed) % 2 ? n : begin + 1 + rand_r(&seed) % (n - begin);
		bool read = true, one_process = rand_r(&seed) % 2;
		const char *got;

		for (size_t i = 0; i < n; i++) {
			if (rand_r(&seed) % 4 == 0) {
				version++;
				read = rand_r(&seed) % 4;
			}
			versions[i] = version;
			fates[i] = *(i < begin || i >= end    ? "x"
			             : rand_r(&seed) % 8 == 0 ? "-"
			             : read                   ? "r"
			                                      : "u");
		}
		/* The limit that docs/ledger.md states: an unseen record stands in for one that the file
		 * lacks. */
		if (strchr(fates, 'x') && strchr(fates, '-'))
			one_process = false;
		play(versions, fates, one_process);
		world.boot_is_known = rand_r(&seed) % 2;
		got = outcome();
		for (size_t i = 0; got[i]; i++) {
			if (!strchr(".?!", got[i]) && got[i] != versions[begin + i])
				fail_msg("%s with %s in %s gave %s", versions, fates,
				         one_process ? "one process" : "many", got);
		}
		if (strspn(fates, "r") == n)
			assert_string_equal(got, versions);
	}
}

#define HEADER "{\"format\":\"buildid-ledger\",\"version\":1}\n"
#define SIGHTING(event, id) \
	"{\"sighting\":{\"boot_id\":\"01020304-0506-0708-090a-0b0c0d0e0f10\",\"event\":" event \
	",\"major\":8,\"minor\":1,\"inode\":12,\"generation\":3,\"ctime_ns\":4,\"records\":2,\"first_ns\":5," \
	"\"last_ns\":6,\"first_record\":{\"pid\":7,\"start\":18446744073709547520,\"time_ns\":5}," \
	"\"reason\":\"page-not-cached\",\"build_id\":" id ",\"proven\":true,\"added_later\":1}}\n"

static int import(const char *text, struct excerpt *excerpt)
{
	static const uint64_t events[] = {5, 7};
	_cleanup_fclose_ FILE *file = fmemopen((void *)text, strlen(text), "r");

	logged[0] = '\0';
	log_set_sink(keep_message);
	*excerpt = (struct excerpt){.event_ids = malloc(sizeof(events)), .n_event_ids = 2};
	assert_non_null(excerpt->event_ids);
	memcpy(excerpt->event_ids, events, sizeof(events));
	return export_read(file, "FILE", excerpt);
}

static void reads_an_export(void **state)
{
	_cleanup_(excerpt_done) struct excerpt excerpt;

	assert_int_equal(
		import(HEADER SIGHTING("6", "\"01\"") SIGHTING("7", "\"abcd\"") "{\"rows\":2}\n", &excerpt),
		0);
	assert_int_equal(excerpt.n_rows, 1);
	assert_int_equal(excerpt.rows[0].result.id.size, 2);
	assert_memory_equal(excerpt.rows[0].result.id.bytes, "\xab\xcd", 2);
	assert_int_equal(excerpt.rows[0].boot.bytes[15], 16);
	assert_int_equal(excerpt.rows[0].first_record.start, UINT64_MAX - 4095);
}

static void refuses_a_bad_export(void **state)
{
	static const char *const cases[][2] = {
		{"PERFILE2", "was not written by"},
		{"{\"format\":\"buildid-ledger\",\"version\":2}\n", "has format version 2"},
		{HEADER SIGHTING("7", "\"ab\""), "cut short at line 3"},
		{HEADER "{\"sighting\":{\"boo", "cut short at line 2"},
		{HEADER "{\"rows\":1}\n", "has 0 rows and should have 1"},
		{HEADER "{\"rows\":0}\n" HEADER, "goes on after its end"},
		{HEADER "[]\n{\"rows\":1}\n", "line 2 is malformed"},
		{HEADER SIGHTING("7", "null") "{\"rows\":1}\n", "line 2 is malformed"},
		{HEADER SIGHTING("7", "\"xy\"") "{\"rows\":1}\n", "line 2 is malformed"},
		{HEADER SIGHTING("-7", "\"ab\"") "{\"rows\":1}\n", "line 2 is malformed"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		_cleanup_(excerpt_done) struct excerpt excerpt;

		assert_true(import(cases[i][0], &excerpt) < 0);
		assert_logged(cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(settles_each_history),
		cmocka_unit_test(settles_each_history_by_time),
		cmocka_unit_test(a_row_needs_the_same_clock_path_and_boot),
		cmocka_unit_test(records_without_a_time_need_one_certain_version),
		cmocka_unit_test(times_never_give_a_wrong_id),

		cmocka_unit_test(tells_versions_apart_at_one_address),
		cmocka_unit_test(a_second_repair_takes_nothing_that_the_first_left),
		cmocka_unit_test(another_boot_does_not_mislead),
		cmocka_unit_test(an_unread_version_that_is_still_there_is_left_open),
		cmocka_unit_test(an_unproven_id_is_not_used),
		cmocka_unit_test(never_gives_a_wrong_id),
		cmocka_unit_test(reads_an_export),
		cmocka_unit_test(refuses_a_bad_export),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
