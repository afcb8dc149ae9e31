/* SPDX-License-Identifier: GPL-2.0-only */
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "daemon/ledger/ledger.h"
#include "daemon/shared/database.h"
#include "tests/unit/scratch.h"

#define DAY INT64_C(86400)
#define MAX_BYTES (1U << 20)

DEFINE_CLEANUP(struct ledger *, ledger_free)
#define _cleanup_ledger_ _cleanup_(ledger_freep)

static struct ledger_page page;

static struct ledger *open_in_boot(uint8_t boot)
{
	const struct ledger_config config = {
		.directory = ".",
		.max_bytes = MAX_BYTES,
		.max_age_seconds = 30 * DAY,
		.boot.bytes = {boot},
	};
	struct ledger *ledger = NULL;

	assert_int_equal(ledger_new(&config, &ledger), 0);
	ledger_open(ledger);
	return ledger;
}

/* Read, with an ID that is the inode's number over and over. */
static struct ledger_entry entry(uint64_t inode)
{
	struct ledger_entry made = {
		.key.version.id = {.inode = inode, .device = 8, .generation = 3},
		.row.event_id = 7,
		.row.records = 1,
		.row.first_ns = 100,
		.row.last_ns = 100,
		.row.first_record = {42, UINT64_MAX - 4095, 100},
		.row.result = {REASON_PAGE_NOT_CACHED, true, {20}},
	};

	memset(made.row.result.id.bytes, (uint8_t)inode, 20);
	return made;
}

static void put(struct ledger *ledger, struct ledger_entry one)
{
	assert_int_equal(ledger_write(ledger, &(struct ledger_batch){.entries = &one, .n_entries = 1}), 0);
}

static int put_many(struct ledger *ledger, uint64_t first_inode, uint32_t uid)
{
	struct ledger_entry entries[100];

	for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
		entries[i] = entry(first_inode + i);
		entries[i].key.uid = uid;
		entries[i].row.event_id = 7 + i % 3;
	}
	return ledger_write(ledger, &(struct ledger_batch){.entries = entries, .n_entries = 100});
}

/* Leaves the last page in `page`. */
static size_t count(struct ledger *ledger, struct ledger_query query)
{
	size_t rows = 0;

	query.last_event_id = query.last_event_id ?: INT64_MAX;
	do {
		assert_int_equal(ledger_read(ledger, &query, &page), 0);
		rows += page.n_rows;
		query.after = page.next;
	} while (page.n_rows == LEDGER_PAGE_ROWS);
	return rows;
}

static size_t count_all(struct ledger *ledger)
{
	return count(ledger, (struct ledger_query){});
}

static size_t count_files(const char *pattern)
{
	glob_t found;
	size_t n = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;

	globfree(&found);
	return n;
}

static size_t read_file(const char *path, char *buffer, size_t size)
{
	_cleanup_close_ int fd = open(path, O_RDONLY);
	ssize_t got = read(fd, buffer, size);

	assert_in_range(got, 1, size - 1);
	return (size_t)got;
}

static void change_by_sql(const char *sql, bool leave_in_log)
{
	sqlite3 *db;

	assert_int_equal(sqlite3_open(LEDGER_FILE, &db), SQLITE_OK);
	sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, leave_in_log, NULL);
	assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
	sqlite3_close(db);
}

static void make_ledger_of_one(void)
{
	_cleanup_ledger_ struct ledger *ledger = open_in_boot(1);

	put(ledger, entry(5));
}

static void merges_counts_and_result_in_either_order(void **state)
{
	_cleanup_ledger_ struct ledger *ledger = open_in_boot(1);

	for (uint64_t inode = 1; inode <= 2; inode++) {
		struct ledger_entry read = entry(inode);
		const struct ledger_row *row = &page.rows[inode - 1];
		struct ledger_entry counted = {
			read.key, {.event_id = 7, .records = 9, .first_ns = 100, .last_ns = 900}};

		put(ledger, inode == 1 ? read : counted);
		put(ledger, inode == 1 ? counted : read);
		assert_int_equal(count_all(ledger), inode);
		assert_int_equal(row->records, 9);
		assert_int_equal(row->last_ns, 900);
		assert_int_equal(row->first_record.start, UINT64_MAX - 4095);
		assert_int_equal(row->first_record.pid, 42);
		assert_memory_equal(&row->result, &read.row.result, sizeof(read.row.result));
	}
	assert_string_equal(logged, "");
}

static void two_ids_for_one_key_prove_nothing(void **state)
{
	_cleanup_ledger_ struct ledger *ledger = open_in_boot(1);
	struct ledger_entry other = entry(5);

	other.row.result.id.bytes[0]++;
	put(ledger, entry(5));
	put(ledger, other);
	put(ledger, entry(5));
	assert_int_equal(count_all(ledger), 1);
	assert_false(page.rows[0].result.proven);
}

static void a_row_spans_its_events_and_times(void **state)
{
	_cleanup_ledger_ struct ledger *ledger = open_in_boot(1);
	struct ledger_entry evicted = entry(5), returned = entry(5);

	evicted.row.times = (struct record_times){10, 20, .sole = true};
	returned.row.event_id = returned.row.last_event_id = 90;
	returned.row.times = (struct record_times){50, 60, .sole = true};
	put(ledger, evicted);
	put(ledger, entry(5));
	put(ledger, returned);

	assert_int_equal(count(ledger, (struct ledger_query){.after.event_id = 91}), 0);
	assert_int_equal(count(ledger, (struct ledger_query){.last_event_id = 6}), 0);
	assert_int_equal(count(ledger, (struct ledger_query){.after.event_id = 40, .last_event_id = 41}), 1);
	assert_int_equal(page.rows[0].times.first, 10);
	assert_int_equal(page.rows[0].times.last, 60);
	assert_true(page.rows[0].times.sole);
}

/* The tables and a row as release 0.1.0 wrote them. */
static void make_schema_1(void)
{
	assert_int_equal(close(open(LEDGER_FILE, O_WRONLY | O_CREAT, 0600)), 0);
	change_by_sql(
		"CREATE TABLE sightings (boot, key, uid, event, device, inode, generation, ctime_ns, records,"
		" first_ns, last_ns, record_ns, record_pid, record_start, reason, build_id, checksum, proven,"
		" updated, UNIQUE (boot, key));"
		"CREATE INDEX sightings_by_event ON sightings (event);"
		"CREATE INDEX sightings_by_age ON sightings (uid, updated);"
		"CREATE TABLE spans (boot, complete, from_ns, to_ns, updated, UNIQUE (boot, complete, from_ns));"
		"INSERT INTO sightings VALUES (zeroblob(16), x'01', 0, 7, 8, 5, 3, 4, 2, 100, 200, 100, 42, 4096,"
		" 'page-not-cached', x'abcd', 1565758607, 1, unixepoch());"
		"INSERT INTO spans VALUES (zeroblob(16), 1, 1, 300, unixepoch());"
		"PRAGMA user_version = 1",
		false);
}

static void make_schema_2(void)
{
	make_schema_1();
	change_by_sql("ALTER TABLE sightings ADD last_event DEFAULT 7; ALTER TABLE sightings ADD first_time;"
	              "ALTER TABLE sightings ADD last_time; ALTER TABLE sightings ADD clock;"
	              "ALTER TABLE sightings ADD path_hash; ALTER TABLE sightings ADD untimed;"
	              "ALTER TABLE sightings ADD sole; DROP INDEX sightings_by_event;"
	              "CREATE INDEX sightings_by_event ON sightings (last_event); PRAGMA user_version = 2",
	              false);
}

static void opens_earlier_schemas(void **state)
{
	for (int schema = 1; schema <= 2; schema++) {
		_cleanup_ledger_ struct ledger *ledger = NULL;

		unlink(LEDGER_FILE);
		(schema == 1 ? make_schema_1 : make_schema_2)();
		ledger = open_in_boot(1);
		assert_int_equal(
			count(ledger, (struct ledger_query){.after.event_id = 7, .last_event_id = 7}), 1);
		assert_memory_equal(page.rows[0].result.id.bytes, "\xab\xcd", 2);
		assert_int_equal(page.rows[0].records, 2);
		assert_int_equal(page.rows[0].times.first, 0);
		assert_int_equal(count(ledger, (struct ledger_query){.list = LEDGER_SPANS}), 1);
		put(ledger, entry(6));
		assert_int_equal(count_all(ledger), 2);
	}
	assert_string_equal(logged, "");
}

static void a_wrong_wall_clock_at_the_upgrade_costs_no_row(void **state)
{
	static const char *const jumps[] = {
		"UPDATE sightings SET updated = updated - 31536000; UPDATE spans SET updated = updated - 31536000",
		"UPDATE sightings SET updated = updated + 31536000; UPDATE spans SET updated = updated + 31536000",
		"UPDATE spans SET updated = updated + 31536000",
	};

	for (size_t i = 0; i < ARRAY_SIZE(jumps); i++) {
		_cleanup_ledger_ struct ledger *ledger = NULL;

		unlink(LEDGER_FILE);
		make_schema_2();
		change_by_sql(jumps[i], false);
		ledger = open_in_boot(1);
		put(ledger, entry(6));
		assert_int_equal(count_all(ledger), 2);
	}
}

static void keeps_boots_apart(void **state)
{
	_cleanup_ledger_ struct ledger *ledger = NULL;
	struct stat status;

	make_ledger_of_one();
	ledger = open_in_boot(2);
	put(ledger, entry(5));
	assert_int_equal(count_all(ledger), 2);
	assert_int_equal(page.rows[0].boot.bytes[0], 1);
	assert_int_equal(page.rows[1].boot.bytes[0], 2);
	assert_int_equal(stat(LEDGER_FILE "-wal", &status), 0);
	assert_int_equal(status.st_mode & 077, 0);
}

static void lists_by_user_and_event(void **state)
{
	_cleanup_ledger_ struct ledger *ledger = open_in_boot(1);

	for (uint64_t i = 0; i < 5; i++)
		assert_int_equal(put_many(ledger, 100 * i, i < 3 ? 1000 : 0), 0);
	assert_int_equal(count_all(ledger), 500);
	assert_int_equal(count(ledger, (struct ledger_query){.uid = 1000}), 300);
	assert_int_equal(count(ledger, (struct ledger_query){.uid = 1001}), 0);
	assert_int_equal(count(ledger, (struct ledger_query){.after.event_id = 8, .last_event_id = 8}),
	                 5 * 33);
}

/* Stops the ledger, lets the time since boot advance, and opens it again in that boot. */
static struct ledger *pass_days(struct ledger *ledger, int days, uint8_t boot)
{
	char sql[128];

	ledger_free(ledger);
	snprintf(sql, sizeof(sql), "UPDATE clock SET last_usec = last_usec + %d * 86400000000", days);
	change_by_sql(sql, false);
	return open_in_boot(boot);
}

static void drops_old_rows_and_says_so(void **state)
{
	_cleanup_ledger_ struct ledger *ledger = open_in_boot(1);
	struct ledger_entry old = entry(1);

	old.row.last_ns = INT64_MAX / 2;
	put(ledger, old);
	ledger = pass_days(ledger, 2, 1);
	put(ledger, entry(2));
	ledger = pass_days(ledger, 29, 1);
	put(ledger, entry(3));
	assert_int_equal(count_all(ledger), 2);
	assert_int_equal(page.rows[0].file.inode, 2);
	assert_logged("The ledger removed 1 rows that were older");

	assert_int_equal(count(ledger, (struct ledger_query){LEDGER_SPANS}), 1);
	assert_false(page.spans[0].complete);
	assert_int_equal(page.spans[0].to_ns, old.row.last_ns);
}

static void age_goes_on_across_a_reboot(void **state)
{
	_cleanup_ledger_ struct ledger *ledger = open_in_boot(1);

	put(ledger, entry(1));
	ledger = pass_days(ledger, 20, 2);
	put(ledger, entry(2));
	assert_int_equal(count_all(ledger), 2);
	ledger = pass_days(ledger, 20, 3);
	put(ledger, entry(3));
	assert_int_equal(count_all(ledger), 2);
	assert_int_equal(page.rows[0].file.inode, 2);
}

static void a_flood_under_roots_recorder_pushes_out_its_own_rows(void **state)
{
	_cleanup_ledger_ struct ledger *ledger = open_in_boot(1);
	struct ledger_entry entries[100], own = entry(1);

	own.row.event_id = 1;
	put(ledger, own);
	for (uint64_t inode = 100; inode < 10000; inode++) {
		entries[inode % 100] = entry(inode);
		entries[inode % 100].key.cgroup_id = 1000;
		if (inode % 100 == 99)
			assert_int_equal(ledger_write(ledger, &(struct ledger_batch){.entries = entries,
			                                                             .n_entries = 100}),
			                 0);
	}
	assert_logged("rows to stay within 1 MiB");
	assert_int_equal(count(ledger, (struct ledger_query){.last_event_id = 1}), 1);
}

static void a_file_that_could_not_be_opened_gets_what_waited(void **state)
{
	_cleanup_ledger_ struct ledger *ledger = NULL;
	struct ledger_span complete = {.from_ns = 1, .to_ns = 2, .complete = true};
	uint64_t gap_ns;

	ledger = open_in_boot(1);
	put(ledger, entry(5));
	assert_int_equal(count(ledger, (struct ledger_query){LEDGER_SPANS}), 1);
	gap_ns = page.spans[0].to_ns;
	ledger_free(ledger);

	assert_int_equal(rename(LEDGER_FILE, "away") ?: mkdir(LEDGER_FILE, 0700), 0);
	ledger = open_in_boot(1);
	put(ledger, entry(6));
	assert_int_equal(ledger_write(ledger, &(struct ledger_batch){.spans = &complete, .n_spans = 1}), 0);
	assert_int_equal(count_all(ledger), 1);
	assert_true(ledger_wants_retry(ledger));

	assert_int_equal(rmdir(LEDGER_FILE) ?: rename("away", LEDGER_FILE), 0);
	ledger_open(ledger);
	assert_null(ledger_problem(ledger));
	ledger = pass_days(ledger, 0, 1);
	assert_int_equal(count_all(ledger), 2);
	assert_memory_equal(
		&page.rows[1].result, &(struct ledger_entry[]) { entry(6) } -> row.result,
		sizeof(struct id_result));
	assert_int_equal(count(ledger, (struct ledger_query){LEDGER_SPANS}), 2);
	assert_int_equal(page.spans[0].to_ns, gap_ns);
	assert_true(page.spans[1].complete);
}

static void a_flood_pushes_out_its_own_rows(void **state)
{
	struct ledger *ledger = open_in_boot(1);
	struct stat status;

	assert_int_equal(put_many(ledger, 0, 1000), 0);
	for (uint64_t i = 1; i <= 100; i++)
		assert_int_equal(put_many(ledger, 100 * i, 1001), 0);
	assert_int_equal(count(ledger, (struct ledger_query){.uid = 1000}), 100);
	assert_in_range(count_all(ledger), 2000, 9000);
	ledger_free(ledger);
	assert_int_equal(stat(LEDGER_FILE, &status), 0);
	assert_in_range(status.st_size, MAX_BYTES / 2, MAX_BYTES);
}

static void old_gaps_become_one(void **state)
{
	_cleanup_ledger_ struct ledger *ledger = open_in_boot(1);
	const uint64_t base = INT64_MAX / 2;
	struct ledger_span gaps[300];

	for (size_t i = 0; i < ARRAY_SIZE(gaps); i++)
		gaps[i] = (struct ledger_span){base + 10 * i, base + 10 * i + 5};
	assert_int_equal(ledger_write(ledger, &(struct ledger_batch){.spans = gaps, .n_spans = 300}), 0);
	assert_int_equal(count(ledger, (struct ledger_query){LEDGER_SPANS}), 257);
	assert_int_equal(ledger_read(ledger, &(struct ledger_query){LEDGER_SPANS}, &page), 0);
	assert_int_equal(page.spans[0].from_ns, 0);
	assert_int_equal(page.spans[0].to_ns, gaps[300 - 257].to_ns);
}

static void opens_whole_after_a_kill(void **state)
{
	for (unsigned int round = 0; round < 5; round++) {
		struct ledger *ledger;
		int progress[2];
		pid_t child;

		assert_int_equal(pipe(progress), 0);
		child = fork();
		if (child == 0) {
			ledger = open_in_boot(1);
			for (uint64_t i = 0;; i++)
				if (put_many(ledger, i % 20 * 100, 0) < 0 || write(progress[1], "", 1) != 1)
					_exit(1);
		}
		close(progress[1]);
		for (unsigned int i = 0; i <= 2 * round; i++)
			assert_int_equal(read(progress[0], &(char){0}, 1), 1);
		usleep(round * 300);
		kill(child, SIGKILL);
		waitpid(child, NULL, 0);
		close(progress[0]);

		ledger = open_in_boot(1);
		assert_true(count_all(ledger) >= 100 * (2 * round + 1));
		assert_int_equal(count_all(ledger) % 100, 0);
		ledger_free(ledger);
	}
	assert_string_equal(logged, "");
}

static void sets_a_corrupt_file_aside(void **state)
{
	static const off_t places[] = {0, 100, 2 * 4096};

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		_cleanup_ledger_ struct ledger *ledger = NULL;
		_cleanup_close_ int fd = -1;
		char junk[64];

		make_ledger_of_one();
		fd = open(LEDGER_FILE, O_WRONLY);
		assert_int_equal(pwrite(fd, memset(junk, 0x55, sizeof(junk)), sizeof(junk), places[i]),
		                 sizeof(junk));
		ledger = open_in_boot(1);
		assert_int_equal(count_files(LEDGER_FILE ".corrupt-*[0-9]"), i + 1);
		assert_int_equal(count_all(ledger), 0);
		put(ledger, entry(6));
	}
	assert_logged("The ledger is corrupt");
	assert_null(strstr(logged, "in memory"));
}

static void a_changed_id_is_not_served(void **state)
{
	_cleanup_ledger_ struct ledger *ledger = NULL;

	make_ledger_of_one();
	change_by_sql("UPDATE sightings SET build_id = x'0505050505050505050505050505050505050504'", false);
	ledger = open_in_boot(1);
	assert_int_equal(ledger_read(ledger, &(struct ledger_query){.last_event_id = 9}, &page), -EUCLEAN);
	assert_int_equal(count_files(LEDGER_FILE ".corrupt-*[0-9]"), 1);
	assert_int_equal(count_all(ledger), 0);
}

static void leaves_a_later_schema_untouched(void **state)
{
	static char before[1 << 17], after[1 << 17];

	for (int in_log = 0; in_log <= 1; in_log++) {
		struct ledger *ledger;
		size_t size;

		unlink(LEDGER_FILE);
		make_ledger_of_one();
		change_by_sql("PRAGMA user_version = 99", in_log);
		size = read_file(LEDGER_FILE, before, sizeof(before));

		ledger = open_in_boot(1);
		put(ledger, entry(6));
		assert_int_equal(count_all(ledger), 1);
		assert_int_equal(page.rows[0].file.inode, 6);
		ledger_free(ledger);

		assert_logged("has schema 99, from a later release");
		assert_int_equal(read_file(LEDGER_FILE, after, sizeof(after)), size);
		assert_memory_equal(before, after, size);
		assert_int_equal(count_files(LEDGER_FILE "*"), in_log ? 3 : 1);
		logged[0] = '\0';
	}
}

static void recovers_when_there_is_room_again(void **state)
{
	_cleanup_ledger_ struct ledger *ledger = open_in_boot(1);
	struct rlimit usual;
	int first, second;

	put(ledger, entry(1));
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &usual);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){1, usual.rlim_max});
	first = put_many(ledger, 100, 0);
	second = put_many(ledger, 100, 0);
	setrlimit(RLIMIT_FSIZE, &usual);

	assert_true(first < 0 && second < 0);
	assert_int_equal(count_all(ledger), 1);
	assert_int_equal(put_many(ledger, 100, 0), 0);
	assert_int_equal(count_all(ledger), 101);
	assert_string_equal(logged, "Cannot write the ledger: disk I/O error. The counting goes on.\n"
	                            "The ledger can be written again.\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(merges_counts_and_result_in_either_order),
		scratch_test(two_ids_for_one_key_prove_nothing),
		scratch_test(keeps_boots_apart),
		scratch_test(a_row_spans_its_events_and_times),
		scratch_test(opens_earlier_schemas),
		scratch_test(lists_by_user_and_event),
		scratch_test(drops_old_rows_and_says_so),
		scratch_test(age_goes_on_across_a_reboot),
		scratch_test(a_wrong_wall_clock_at_the_upgrade_costs_no_row),
		scratch_test(a_flood_under_roots_recorder_pushes_out_its_own_rows),
		scratch_test(a_file_that_could_not_be_opened_gets_what_waited),
		scratch_test(a_flood_pushes_out_its_own_rows),
		scratch_test(old_gaps_become_one),
		scratch_test(opens_whole_after_a_kill),
		scratch_test(sets_a_corrupt_file_aside),
		scratch_test(a_changed_id_is_not_served),
		scratch_test(leaves_a_later_schema_untouched),
		scratch_test(recovers_when_there_is_room_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
