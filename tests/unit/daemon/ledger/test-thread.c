/* SPDX-License-Identifier: GPL-2.0-only */
/* SQLite calls an automatic extension for each database that it opens, which lets a test get in its way. */
#include <glob.h>
#include <semaphore.h>
#include <sys/stat.h>

#include "daemon/ledger/thread.h"
#include "daemon/shared/database.h"
#include "tests/unit/scratch.h"

static const struct ledger_config config = {".", 64 << 20, 86400, {.bytes = {1}}};
static sem_t disk_is_back;

static int stall(sqlite3 *db)
{
	sem_wait(&disk_is_back);
	sem_post(&disk_is_back);
	return SQLITE_OK;
}

/* Our statements then fail as they do with a library that is too old for them. */
static int cripple(sqlite3 *db)
{
	sqlite3_limit(db, SQLITE_LIMIT_VARIABLE_NUMBER, 2);
	return SQLITE_OK;
}

static void on_answer(void *answered, int error, const struct ledger_page *page)
{
	*(bool *)answered = true;
}

/* Puts that many entries, and gives the problem that the thread has once it has dealt with them. */
static const char *run_thread(uint64_t entries)
{
	static char buffer[LEDGER_PROBLEM_SIZE];
	struct ledger_thread *thread = NULL;
	sd_event *event = NULL;
	bool answered = false;
	const char *problem;

	sem_init(&disk_is_back, 0, 0);
	assert_true(sd_event_new(&event) >= 0);
	assert_int_equal(ledger_thread_new(event, &config, on_answer, &answered, &thread), 0);
	for (uint64_t i = 1; i <= entries; i++) {
		struct ledger_entry entry = {.key.version.id.inode = i, .row.event_id = 7, .row.records = 1};

		entry.row.first_ns = entry.row.last_ns = UINT64_C(1) << 62;
		ledger_thread_put(thread, &entry);
	}
	sem_post(&disk_is_back);
	ledger_thread_ask(thread, &(struct ledger_query){});
	while (!answered)
		assert_true(sd_event_run(event, UINT64_MAX) >= 0);

	problem = ledger_thread_problem(thread, buffer);
	ledger_thread_free(thread);
	sd_event_unref(event);
	sqlite3_reset_auto_extension();
	return problem;
}

static sqlite3_int64 ask(const char *sql)
{
	sqlite3_int64 answer = -1;
	sqlite3 *db = NULL;

	assert_int_equal(sqlite3_open(LEDGER_FILE, &db), SQLITE_OK);
	assert_int_equal(database_ask(db, sql, &answer), SQLITE_OK);
	sqlite3_close(db);
	return answer;
}

static void a_stalled_disk_costs_no_wait_and_no_entry(void **state)
{
	sqlite3_auto_extension((void (*)(void))stall);
	assert_null(run_thread(16384));
	assert_int_equal(ask("SELECT count(*) FROM sightings"), 16384);
	assert_int_equal(ask("SELECT count(*) FROM spans WHERE to_ns = 1 << 62"), 0);
}

static void an_entry_past_the_limit_leaves_a_gap(void **state)
{
	sqlite3_auto_extension((void (*)(void))stall);
	assert_null(run_thread(16385));
	assert_int_equal(ask("SELECT count(*) FROM spans WHERE to_ns = 1 << 62 AND NOT complete"), 1);
}

static void a_file_that_cannot_be_opened_is_reported(void **state)
{
	assert_int_equal(mkdir(LEDGER_FILE, 0700), 0);
	assert_non_null(strstr(run_thread(1) ?: "", "Cannot open ./" LEDGER_FILE));
}

static void a_failing_library_sets_no_ledger_aside(void **state)
{
	glob_t found;

	assert_null(run_thread(3));
	sqlite3_auto_extension((void (*)(void))cripple);
	assert_non_null(run_thread(1));
	assert_logged("Cannot use a ledger with this SQLite");
	assert_int_equal(glob("*corrupt*", 0, NULL, &found), GLOB_NOMATCH);
	assert_int_equal(ask("SELECT count(*) FROM sightings"), 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_stalled_disk_costs_no_wait_and_no_entry),
		scratch_test(an_entry_past_the_limit_leaves_a_gap),
		scratch_test(a_file_that_cannot_be_opened_is_reported),
		scratch_test(a_failing_library_sets_no_ledger_aside),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
