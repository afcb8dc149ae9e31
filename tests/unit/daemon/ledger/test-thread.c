/* SPDX-License-Identifier: GPL-2.0-only */
/* SQLite calls an automatic extension for each database that it opens, which lets a test get in its way. */
#include <semaphore.h>
#include <sys/stat.h>

#include "daemon/ledger/thread.h"
#include "daemon/shared/database.h"
#include "tests/unit/scratch.h"

static const struct ledger_config config = {
	.directory = ".",
	.max_bytes = 64 << 20,
	.max_age_seconds = 86400,
	.boot.bytes = {1},
};
static sem_t disk_is_back;

static int stall(sqlite3 *db)
{
	sem_wait(&disk_is_back);
	sem_post(&disk_is_back);
	return SQLITE_OK;
}

static sd_event *event;
static struct ledger_thread *thread;

static int set_up(void **state)
{
	sem_init(&disk_is_back, 0, 0);
	return enter_scratch(state) < 0 || sd_event_new(&event) < 0 ? -1 : 0;
}

static int tear_down(void **state)
{
	ledger_thread_free(TAKE_PTR(thread));
	sd_event_unref(event);
	sqlite3_reset_auto_extension();
	return leave_scratch(state);
}

static void on_answer(void *answered)
{
	*(bool *)answered = true;
}

/* Puts that many entries, and gives the problem that the thread has once it has dealt with them. */
static const char *run_thread(uint64_t entries)
{
	bool answered = false;
	struct ledger_request request = {.done = on_answer, .userdata = &answered};

	if (!thread)
		assert_int_equal(ledger_thread_new(event, &config, &thread), 0);
	for (uint64_t i = 1; i <= entries; i++) {
		struct ledger_entry entry = {.key.version.id.inode = i, .row.event_id = 7, .row.records = 1};

		entry.row.first_ns = entry.row.last_ns = UINT64_C(1) << 62;
		ledger_thread_put(thread, &entry);
	}
	sem_post(&disk_is_back);
	ledger_thread_ask(thread, &request);
	while (!answered)
		assert_true(sd_event_run(event, UINT64_MAX) >= 0);
	return ledger_thread_problem(thread);
}

static int64_t ask(const char *sql)
{
	sqlite3_stmt *row = NULL;
	sqlite3 *db = NULL;
	int64_t answer;

	assert_int_equal(sqlite3_open(LEDGER_FILE, &db), SQLITE_OK);
	assert_int_equal(sqlite3_prepare_v2(db, sql, -1, &row, NULL), SQLITE_OK);
	assert_int_equal(sqlite3_step(row), SQLITE_ROW);
	answer = sqlite3_column_int64(row, 0);
	sqlite3_finalize(row);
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

static void wait_until_mended(void)
{
	while (ledger_thread_problem(thread))
		assert_true(sd_event_run(event, 60000000) > 0);
}

static void a_file_that_cannot_be_opened_is_tried_again(void **state)
{
	assert_int_equal(mkdir(LEDGER_FILE, 0700), 0);
	assert_non_null(strstr(run_thread(3) ?: "", "Cannot open ./" LEDGER_FILE));
	assert_int_equal(rmdir(LEDGER_FILE), 0);
	wait_until_mended();
	assert_int_equal(ask("SELECT count(*) FROM sightings"), 3);
}

static void a_locked_file_is_tried_again(void **state)
{
	sqlite3 *other = NULL;

	assert_null(run_thread(1));
	assert_int_equal(sqlite3_open(LEDGER_FILE, &other), SQLITE_OK);
	assert_int_equal(sqlite3_exec(other, "BEGIN EXCLUSIVE", NULL, NULL, NULL), SQLITE_OK);
	assert_non_null(strstr(run_thread(5000) ?: "", "locked"));
	sqlite3_close(other);
	wait_until_mended();
	assert_int_equal(ask("SELECT count(*) FROM sightings"), 5000);
}

#define thread_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		thread_test(a_stalled_disk_costs_no_wait_and_no_entry),
		thread_test(an_entry_past_the_limit_leaves_a_gap),
		thread_test(a_file_that_cannot_be_opened_is_tried_again),
		thread_test(a_locked_file_is_tried_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
