/* SPDX-License-Identifier: GPL-2.0-only */
/* The vault's limits, and whose files give way. */
#include "tests/unit/daemon/vault/store-fixture.h"

static void the_least_recently_seen_goes_first(void **state)
{
	keep(0, "abcdefghij");
	assert_string_equal(keep_entry(entry_of(0, 'a', 1)), "reused");
	assert_string_equal(keep_entry(entry_of(0, 'k', 2)), "kept");
	assert_string_equal(on_disk(), "adefghijk");
	assert_int_equal(store.usage.bytes, ROOM * VAULT_BLOCK);
	assert_int_equal(store.usage.removed[REMOVAL_SIZE], 2);
	tidy();
	assert_string_equal(logged,
	                    "The vault removed 2 copies (0.0 MiB) to stay within --vault-max-size.\n");
}

static void a_flood_pushes_out_only_its_own(void **state)
{
	keep(0, "12");
	keep(BOB, "ABC");
	keep(ALICE, "abcdefghijklmnopqrstuvwxyz");
	assert_string_equal(on_disk(), "12ABCvwxyz");
	keep(BOB, "D");
	assert_string_equal(on_disk(), "12ABCDwxyz");
}

static void one_large_file_cannot_take_the_others_share(void **state)
{
	keep(BOB, "ABCD");
	keep(ALICE, "a");
	assert_string_equal(keep_entry(entry_of(ALICE, 'b', 9)), "vault-full");
	assert_string_equal(keep_entry(entry_of(ALICE, 'c', 11)), "too-large");
	assert_string_equal(on_disk(), "ABCDa");
}

static void a_copy_in_the_making_costs_nobody_anything(void **state)
{
	const struct store_entry large = entry_of(ALICE, 'b', 6);
	struct incoming copy;

	keep(ALICE, "stuvwxyz");
	assert_int_equal(store_begin(&store, &large, &copy), REASON_NONE);
	keep(BOB, "AB");
	store_end(&store, &copy);
	assert_string_equal(on_disk(), "ABstuvwxyz");
}

static void a_content_that_is_there_needs_no_room(void **state)
{
	struct store_entry relinked = entry_of(0, 'j', 1);

	keep(0, "abcdefghij");
	relinked.key.version.ctime_ns++;
	assert_string_equal(keep_entry(relinked), "kept");
	assert_string_equal(on_disk(), "abcdefghij");
}

static void many_user_ids_leave_root_half(void **state)
{
	keep(0, "01234567");
	for (int name = 'a'; name <= 'z'; name++)
		keep_entry(entry_of(name, name, 1));
	assert_memory_equal(on_disk(), "34567", 5);
}

static void what_root_records_counts_against_its_payer(void **state)
{
	keep(0, "123");
	for (int name = 'a'; name <= 'z'; name++) {
		struct store_entry entry = entry_of(0, name, 1);

		entry.payer = entry.binary.owner = ALICE;
		assert_string_equal(keep_entry(entry), "kept");
	}
	assert_string_equal(on_disk(), "123tuvwxyz");
}

static void a_shared_content_stays_while_anyone_holds_it(void **state)
{
	keep(ALICE, "a");
	keep(BOB, "a");
	keep(ALICE, "klmnopqrstuvwxyz");
	assert_string_equal(on_disk(), "arstuvwxyz");
	assert_true(can_open(BOB, 'a'));
}

static void a_recording_does_not_push_out_its_own_files(void **state)
{
	struct store_entry first = entry_of(0, 'a', 6), second = entry_of(0, 'b', 6);

	second.recorder = first.recorder;
	assert_string_equal(keep_entry(first), "kept");
	assert_string_equal(keep_entry(second), "vault-full");
	pass_hours(2);
	assert_string_equal(keep_entry(second), "kept");
}

static void a_low_disk_stops_new_copies_and_deletes_no_old_one(void **state)
{
	_cleanup_(store_retries_done) struct store_retries retries = {};
	const struct store_entry refused = entry_of(ALICE, 'z', 1);

	keep(0, "abcdefghij");
	store.config.keep_free = (struct disk_reserve){.percent = 100};
	assert_string_equal(keep_entry(refused), "disk-full");
	tidy();
	assert_string_equal(on_disk(), "abcdefghij");
	store_take_retries(&store, &retries);
	assert_true(retries.count == 0 && retries.await_room);

	store.config.keep_free = (struct disk_reserve){.bytes = 1};
	store_take_retries(&store, &retries);
	assert_int_equal(retries.count, 1);
	assert_int_equal(retries.entries[0].recorder, refused.recorder);
	assert_memory_equal(&retries.entries[0].key, &refused.key, sizeof(refused.key));
	store_retries_done(&retries);
	store_take_retries(&store, &retries);
	assert_int_equal(retries.count, 0);
}

static void old_files_expire(void **state)
{
	const struct store_entry still_recorded = entry_of(0, 'c', 1);

	keep_entry(still_recorded);
	keep(0, "a");
	pass_hours(12);
	keep(0, "b");
	store_vouch(&store, (struct recorder_id){.key = still_recorded.recorder}, 1, true);
	pass_hours(12);
	tidy();
	assert_string_equal(on_disk(), "bc");
	assert_int_equal(store.usage.removed[REMOVAL_AGE], 1);
	assert_logged("removed 1 copies (0.0 MiB) that no recorder had seen");
}

static void age_and_order_go_on_across_a_reboot(void **state)
{
	keep(0, "a");
	pass_hours(20);
	keep(0, "b");
	tidy();
	store.config.boot.bytes[0]++;
	restart();
	keep(0, "cdefghij");
	tidy();
	assert_string_equal(on_disk(), "abcdefghij");
	pass_hours(5);
	tidy();
	assert_string_equal(on_disk(), "bcdefghij");
	keep(0, "kl");
	assert_string_equal(on_disk(), "cdefghijkl");
}

static void a_lower_limit_holds_after_a_restart(void **state)
{
	keep(0, "abcde");
	store.config.max_bytes = UINT64_C(2) * VAULT_BLOCK;
	restart();
	tidy();
	assert_string_equal(on_disk(), "de");
}

static void the_index_is_trimmed_where_it_is_largest(void **state)
{
	struct store_entry service = entry_of(0, 's', 1), flood = entry_of(0, 'b', 1);
	uint64_t size, rows = 0;

	keep(BOB, "a");
	keep_entry(service);
	/* Root's recorder sees one program of Alice's in many places. */
	flood.recorder = service.recorder;
	flood.payer = flood.binary.owner = ALICE;
	for (uint64_t i = 0; i < 3000; i++) {
		flood.binary.file.device = i;
		keep_entry(flood);
	}
	assert_int_equal(store_write(&store), 0);
	assert_int_equal(shares_trim_index(&store, 256 << 10, &rows), 0);
	assert_int_equal(database_size(store.index, &size), 0);
	assert_in_range(size, 128 << 10, 256 << 10);
	assert_in_range(rows, 1500, 2990);
	assert_true(can_open(BOB, 'a') && can_open(0, 's') && can_open(0, 'b'));
}

static int count_step(void *steps)
{
	++*(uint64_t *)steps;
	return 0;
}

static uint64_t steps;

static int count_steps_of(sqlite3 *db)
{
	sqlite3_progress_handler(db, 1, count_step, &steps);
	return SQLITE_OK;
}

/* SQLite's steps for a file that takes the room of half the vault. */
static uint64_t steps_to_make_room(uint64_t files)
{
	store.config.max_bytes = files * VAULT_BLOCK;
	for (uint64_t i = 0; store.usage.files < files; i++) {
		struct store_entry entry = entry_of(0, (uint8_t)i, 1);

		entry.binary.size = entry.key.size = 1000 + files + i / 256;
		assert_string_equal(keep_entry(entry), "kept");
	}
	steps = 0;
	assert_string_equal(keep_entry(entry_of(0, files / 100, files / 2)), "kept");
	return steps;
}

static void making_room_takes_time_in_proportion(void **state)
{
	uint64_t small;

	sqlite3_auto_extension((void (*)(void))count_steps_of);
	small = steps_to_make_room(100);
	pass_hours(25);
	tidy();
	assert_in_range(steps_to_make_room(400), 3 * small, 5 * small);
	sqlite3_reset_auto_extension();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		store_test(the_least_recently_seen_goes_first),
		store_test(a_flood_pushes_out_only_its_own),
		store_test(one_large_file_cannot_take_the_others_share),
		store_test(a_copy_in_the_making_costs_nobody_anything),
		store_test(a_content_that_is_there_needs_no_room),
		store_test(many_user_ids_leave_root_half),
		store_test(what_root_records_counts_against_its_payer),
		store_test(a_shared_content_stays_while_anyone_holds_it),
		store_test(a_recording_does_not_push_out_its_own_files),
		store_test(a_low_disk_stops_new_copies_and_deletes_no_old_one),
		store_test(old_files_expire),
		store_test(age_and_order_go_on_across_a_reboot),
		store_test(a_lower_limit_holds_after_a_restart),
		store_test(the_index_is_trimmed_where_it_is_largest),
		store_test(making_room_takes_time_in_proportion),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
