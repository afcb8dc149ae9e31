/* SPDX-License-Identifier: GPL-2.0-only */
/* The vault's bounds, its shares and its recovery from a crash. The test plays the worker's part. */
#include <fcntl.h>
#include <glob.h>

#include "daemon/vault/disk.h"
#include "daemon/vault/query.h"
#include "daemon/vault/shares.h"
#include "lib/clock.h"
#include "tests/unit/scratch.h"

#define ALICE 1000
#define BOB 1001
#define ROOM 10 /* blocks */
#define DAY_USEC (86400 * USEC_PER_SECOND)

static struct store store;
static uint64_t clock_usec, last_recorder;

static void restart(void)
{
	struct store_config config = store.config;

	store_done(&store);
	store = (struct store){.config = config, .directory = -1};
}

static int set_up(void **state)
{
	store = (struct store){{"vault", {{1}}, (uint64_t)ROOM * VAULT_BLOCK, 86400, 1}, .directory = -1};
	clock_usec = 100 * DAY_USEC;
	return enter_scratch(state);
}

static int tear_down(void **state)
{
	store_done(&store);
	return leave_scratch(state);
}

/* A file of the user's own, seen by a new recorder. `name` is also its inode, its ID and its hash. */
static struct store_entry entry_of(uint32_t uid, uint8_t name, uint64_t blocks)
{
	return (struct store_entry){
		.recorder = ++last_recorder,
		.key.version.backing.inode = name,
		.binary = {"/a", {name}, 0, blocks * VAULT_BLOCK, {1, {name}}, uid, uid, .hash = {{name}}},
		.readable = true,
		.seen_usec = ++clock_usec,
	};
}

static const char *keep_entry(struct store_entry entry)
{
	struct incoming copy;
	enum reason reason;

	if (store_reuse(&store, &entry))
		return "reused";
	reason = store_begin(&store, &entry, &copy);
	if (reason != REASON_NONE)
		return reason_name(reason);
	assert_int_equal(ftruncate(copy.fd, (off_t)entry.binary.size), 0);
	reason = store_accept(&store, &entry, &copy);
	store_end(&store, &copy);
	return reason_name(reason) ?: "kept";
}

static void keep(uint32_t uid, const char *names)
{
	for (; *names; names++)
		assert_string_equal(keep_entry(entry_of(uid, *names, 1)), "kept");
}

/* The names of the copies in the directory, in order. */
static const char *on_disk(void)
{
	static char names[256];
	glob_t found = {};

	glob("vault/p*/*", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		struct content_hash hash;

		assert_int_equal(content_hash_parse(strrchr(found.gl_pathv[i], '/') + 1, &hash), 0);
		names[i] = (char)hash.bytes[0];
	}
	names[found.gl_pathc] = '\0';
	globfree(&found);
	return names;
}

static void tidy(void)
{
	while (store_tidy(&store, clock_usec))
		;
}

static bool can_open(uint32_t uid, uint8_t name)
{
	_cleanup_close_ int by_hash = store_open_by_hash(&store, uid, &(struct content_hash){{name}});

	return by_hash >= 0;
}

static void the_least_recently_seen_goes_first(void **state)
{
	keep(0, "abcdefghij");
	assert_string_equal(keep_entry(entry_of(0, 'a', 1)), "reused");
	assert_string_equal(keep_entry(entry_of(0, 'k', 2)), "kept");
	assert_string_equal(on_disk(), "adefghijk");
	assert_int_equal(store.usage.bytes, ROOM * VAULT_BLOCK);
	assert_int_equal(store.usage.evicted, 2);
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

static void many_user_ids_leave_root_half(void **state)
{
	keep(0, "01234567");
	for (int name = 'a'; name <= 'z'; name++)
		keep_entry(entry_of(name, name, 1));
	assert_memory_equal(on_disk(), "34567", 5);
}

static void what_root_records_counts_against_its_owner(void **state)
{
	keep(0, "123");
	for (int name = 'a'; name <= 'z'; name++) {
		struct store_entry entry = entry_of(0, name, 1);

		entry.binary.owner = ALICE;
		assert_string_equal(keep_entry(entry), "kept");
	}
	assert_string_equal(on_disk(), "123tuvwxyz");
}

static void a_recording_does_not_push_out_its_own_files(void **state)
{
	struct store_entry first = entry_of(0, 'a', 6), second = entry_of(0, 'b', 6);

	second.recorder = first.recorder;
	assert_string_equal(keep_entry(first), "kept");
	assert_string_equal(keep_entry(second), "vault-full");
	second.seen_usec += DAY_USEC / 2;
	assert_string_equal(keep_entry(second), "kept");
}

static void the_disk_keeps_its_free_space(void **state)
{
	keep(0, "a");
	store.config.keep_free = UINT64_C(1) << 60;
	assert_string_equal(keep_entry(entry_of(0, 'b', 1)), "disk-full");
	assert_string_equal(on_disk(), "a");
}

static void old_files_expire(void **state)
{
	struct store_entry still_recorded = entry_of(0, 'c', 1);

	keep_entry(still_recorded);
	keep(0, "a");
	clock_usec += DAY_USEC / 2;
	keep(0, "b");
	store_end_recorder(&store, (struct recorder_id){still_recorded.recorder}, 0, clock_usec);
	clock_usec += DAY_USEC / 2;
	tidy();
	assert_string_equal(on_disk(), "bc");
}

static void a_lower_limit_holds_after_a_restart(void **state)
{
	keep(0, "abcde");
	store.config.max_bytes = UINT64_C(2) * VAULT_BLOCK;
	restart();
	tidy();
	assert_string_equal(on_disk(), "de");
}

static void a_crash_leaves_nothing_half_done(void **state)
{
	struct store_entry unfinished = entry_of(0, 'x', 1), unlisted = entry_of(0, 'y', 1);
	struct incoming copies[2];

	keep(0, "a");
	assert_int_equal(store_begin(&store, &unfinished, &copies[0]), REASON_NONE);
	assert_int_equal(store_begin(&store, &unlisted, &copies[1]), REASON_NONE);
	assert_int_equal(disk_accept_incoming(store.directory, copies[1].number, &unlisted.binary.hash, true),
	                 0);
	close(copies[0].fd);
	close(copies[1].fd);
	restart();
	assert_true(can_open(0, 'a'));
	assert_string_equal(on_disk(), "a");
	assert_int_equal(rmdir("vault/incoming"), 0);
}

static void a_power_cut_drops_what_was_not_on_the_disk(void **state)
{
	keep(0, "a");
	tidy();
	keep(0, "b");
	store.config.boot.bytes[0]++;
	restart();
	tidy();
	assert_string_equal(on_disk(), "a");
}

static void a_copy_that_was_removed_is_made_again(void **state)
{
	keep(0, "a");
	assert_int_equal(disk_remove_copy(store.directory, &(struct content_hash){{'a'}}), 0);
	keep(0, "a");
	assert_true(can_open(0, 'a'));
}

static void a_corrupt_index_begins_again(void **state)
{
	_cleanup_close_ int fd = -1;

	keep(0, "a");
	restart();
	fd = open("vault/index.db", O_WRONLY);
	assert_int_equal(write(fd, "This is no database at all.", 27), 27);
	keep(0, "b");
	assert_logged("corrupt");
	assert_string_equal(on_disk(), "b");
}

static void a_later_release_is_left_alone(void **state)
{
	keep(0, "a");
	assert_int_equal(index_run(store.db, "PRAGMA user_version = 99"), 0);
	restart();
	assert_string_equal(keep_entry(entry_of(0, 'b', 1)), "write-failed");
	assert_logged("later release");
	assert_string_equal(on_disk(), "a");
}

static void users_get_only_what_they_saw_and_could_read(void **state)
{
	struct store_entry unreadable = entry_of(BOB, 'a', 1);

	keep(ALICE, "a");
	assert_true(can_open(ALICE, 'a'));
	assert_true(can_open(0, 'a'));
	assert_false(can_open(BOB, 'a'));
	unreadable.binary.owner = ALICE;
	unreadable.readable = false;
	assert_string_equal(keep_entry(unreadable), "reused");
	assert_false(can_open(BOB, 'a'));
	assert_int_equal(store_open_by_id(&store, BOB, &unreadable.binary.id), -ENOENT);
	/* By its ID alone it might be a forgery. */
	assert_int_equal(store_open_by_id(&store, 0, &unreadable.binary.id), -ENOENT);
}

static void a_forged_version_is_not_reused_for_others(void **state)
{
	struct store_entry forged = entry_of(0, 'a', 1), gone = forged, real = forged;

	forged.binary.owner = ALICE;
	forged.binary.hash.bytes[0] = 'f';
	gone.binary.owner = VAULT_OWNER_UNKNOWN;
	gone.binary.reason = REASON_FILE_GONE;
	assert_string_equal(keep_entry(forged), "kept");
	assert_false(store_reuse(&store, &gone));
	assert_string_equal(keep_entry(real), "kept");
	assert_true(store_reuse(&store, &gone));
	assert_int_equal(gone.binary.hash.bytes[0], 'a');

	/* Nor does it inherit the real one's owner. */
	assert_string_equal(keep_entry(forged), "kept");
	assert_int_equal(store_open_by_id(&store, 0, &real.binary.id), -ENOENT);
}

static enum proof proof_for(uint64_t event, sd_id128_t boot)
{
	_cleanup_(vault_page_done) struct vault_page page = {};

	assert_int_equal(store_list(&store, &(struct vault_listing){0, true, {event}, 1, boot}, &page), 0);
	assert_true(page.count > 0);
	return page.binaries[0].mapped;
}

static void an_id_is_proven_only_if_no_version_can_be_missing(void **state)
{
	/* Two binaries are stored for each recorder. */
	static const int64_t reported[] = {-1, 3, 2};

	for (uint64_t event = 0; event < ARRAY_SIZE(reported); event++) {
		struct store_entry first = entry_of(0, 'a', 1), second = entry_of(0, 'b', 1);
		struct recorder_id recorder = {second.recorder = first.recorder};

		first.binary.mapped = second.binary.mapped = PROOF_GIVEN;
		store_add_events(&store, recorder, event, event, clock_usec);
		keep_entry(first);
		keep_entry(second);
		assert_int_equal(proof_for(event, store.config.boot), PROOF_LACKING);
		store_end_recorder(&store, recorder, reported[event], clock_usec);
		assert_int_equal(proof_for(event, store.config.boot),
		                 reported[event] == 2 ? PROOF_GIVEN : PROOF_LACKING);
	}
	assert_int_equal(proof_for(2, SD_ID128_NULL), PROOF_LACKING);
	assert_int_equal(index_run(store.db, "DELETE FROM files WHERE inode = ?1", SQL_INT('b')), 0);
	assert_int_equal(proof_for(2, store.config.boot), PROOF_LACKING);
}

static void the_index_is_trimmed_where_it_is_largest(void **state)
{
	keep(BOB, "a");
	for (uint64_t i = 0; i < 2000; i++) {
		struct store_entry entry = entry_of(ALICE, 'b', 1);

		entry.key.size = i;
		entry.binary.reason = REASON_NOT_ELF;
		store_note_loss(&store, &entry);
	}
	assert_int_equal(shares_trim_index(store.db, 128 << 10), 0);
	assert_int_equal(
		index_run(store.db, "SELECT 1 WHERE (SELECT count(*) FROM files) BETWEEN 10 AND 1000"), 1);
	assert_true(can_open(BOB, 'a'));
}

#define store_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		store_test(the_least_recently_seen_goes_first),
		store_test(a_flood_pushes_out_only_its_own),
		store_test(one_large_file_cannot_take_the_others_share),
		store_test(many_user_ids_leave_root_half),
		store_test(what_root_records_counts_against_its_owner),
		store_test(a_recording_does_not_push_out_its_own_files),
		store_test(the_disk_keeps_its_free_space),
		store_test(old_files_expire),
		store_test(a_lower_limit_holds_after_a_restart),
		store_test(a_crash_leaves_nothing_half_done),
		store_test(a_power_cut_drops_what_was_not_on_the_disk),
		store_test(a_copy_that_was_removed_is_made_again),
		store_test(a_corrupt_index_begins_again),
		store_test(a_later_release_is_left_alone),
		store_test(users_get_only_what_they_saw_and_could_read),
		store_test(a_forged_version_is_not_reused_for_others),
		store_test(an_id_is_proven_only_if_no_version_can_be_missing),
		store_test(the_index_is_trimmed_where_it_is_largest),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
