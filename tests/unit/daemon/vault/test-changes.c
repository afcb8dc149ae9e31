/* SPDX-License-Identifier: GPL-2.0-only */
/* What the store keeps through crashes, damage, a full disk, a lock and an upgrade. */
#include "tests/unit/daemon/vault/store-fixture.h"

static void a_crash_leaves_nothing_half_done(void **state)
{
	const struct store_entry unfinished = entry_of(0, 'x', 1);
	struct incoming copy;

	keep(ALICE, "a");
	store_commit(&store);
	keep(ALICE, "b");
	assert_int_equal(store_begin(&store, &unfinished, &copy), REASON_NONE);
	close(copy.fd);
	crash();
	assert_true(can_open(ALICE, 'a'));
	assert_false(can_open(ALICE, 'b'));
	assert_true(can_open(0, 'b'));
	assert_int_equal(store.usage.files, 2);
	assert_int_equal(rmdir("vault/incoming"), 0);
}

static void a_power_cut_drops_only_what_did_not_reach_the_disk(void **state)
{
	const struct store_entry torn = entry_of(0, 'c', 1);

	keep(0, "a");
	tidy();
	keep(0, "bc");
	overwrite(path_of_copy(&torn), 2000, "torn");
	store.config.boot.bytes[0]++;
	restart();
	tidy();
	assert_string_equal(on_disk(), "ab");
}

static void spoil_copy(const struct store_entry *entry, int how)
{
	const char *path = path_of_copy(entry);

	wait_for_a_tick();
	if (how == 0)
		assert_int_equal(unlink(path), 0);
	else if (how == 1)
		assert_int_equal(chmod(path, 0600) ?: truncate(path, 2000), 0);
	else
		overwrite(path, 2000, "X");
}

static void a_damaged_copy_is_never_handed_out(void **state)
{
	for (int how = 0; how < 3; how++) {
		_cleanup_(store_retries_done) struct store_retries retries = {};
		const struct store_entry entry = entry_of(ALICE, 'a' + how, 1);

		keep_entry(entry);
		open_event(&entry);
		tidy();
		spoil_copy(&entry, how);
		assert_string_equal(open_entry(ALICE, entry), "copy-damaged");
		assert_string_equal(
			open_by_id(scope_of(ALICE, entry.recorder), VAULT_KIND_BINARY, entry.binary.id),
			"copy-damaged");
		assert_int_equal(store.usage.removed[REMOVAL_DAMAGE], how + 1);

		store_take_retries(&store, &retries);
		assert_int_equal(retries.count, 1);
		assert_string_equal(keep_entry(retries.entries[0]), "kept");
		assert_true(can_open(ALICE, 'a' + how));
	}
	assert_logged("damaged or missing");
}

static void a_damaged_copy_is_made_anew_at_the_next_sighting(void **state)
{
	for (int how = 0; how < 3; how++) {
		const struct store_entry entry = entry_of(0, 'a' + how, 1);

		keep_entry(entry);
		spoil_copy(&entry, how);
		assert_string_equal(keep_entry(entry), "kept");
		assert_string_equal(keep_entry(entry), "reused");
		assert_true(can_open(0, 'a' + how));
	}
}

static void debuginfod_loses_a_damaged_copy_at_the_next_start(void **state)
{
	struct store_entry entry = entry_of(0, 'a', 1);

	keep_entry(entry);
	entry.binary.public = true;
	assert_string_equal(keep_entry(entry), "reused");
	assert_string_equal(copies_in("vault/public/*"), "a");
	assert_string_equal(keep_entry(entry), "reused");
	tidy();
	spoil_copy(&entry, 2);
	restart();
	tidy();
	assert_string_equal(on_disk(), "");
}

static void a_lost_index_is_rebuilt_for_root(void **state)
{
	keep(ALICE, "a");
	keep(0, "b");
	for (int how = 0; how < 4; how++) {
		restart();
		if (how < 2)
			overwrite(INDEX_FILE, how == 0 ? 0 : 3 * 4096, "This is no database at all.");
		else
			assert_int_equal(how == 2 ? truncate(INDEX_FILE, 0) : unlink(INDEX_FILE), 0);
		tidy();
		assert_int_equal(store.usage.new_indexes, 1);
		assert_int_equal(store.usage.files, 2);
		assert_string_equal(open_by_id(scope_of(0, 0), VAULT_KIND_BINARY, id_of('a')), "a");
		assert_string_equal(open_by_id(scope_of(0, 0), VAULT_KIND_BINARY, id_of('b')), "b");
		assert_string_equal(open_by_id(scope_of(BOB, 0), VAULT_KIND_BINARY, id_of('a')),
		                    "not-recorded");
		assert_false(can_open(BOB, 'a'));
	}
	assert_logged("index is corrupt. It is now " INDEX_FILE ".corrupt-");
	assert_logged("lacked 2 copies");
	keep(ALICE, "a");
	assert_true(can_open(ALICE, 'a'));
}

static void a_vault_that_is_removed_under_the_daemon_begins_again(void **state)
{
	keep(0, "a");
	store_commit(&store);
	assert_int_equal(unlink(INDEX_FILE), 0);
	keep(ALICE, "b");
	restart();
	assert_true(can_open(0, 'a') && can_open(ALICE, 'b'));

	assert_int_equal(nftw("vault", remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
	keep(ALICE, "c");
	restart();
	assert_true(can_open(ALICE, 'c'));
}

static void what_waited_for_a_locked_index_is_written(void **state)
{
	const struct store_entry entry = entry_of(ALICE, 'z', 1);
	sqlite3 *other;

	keep(ALICE, "abcdefghij");
	other = lock_index();
	open_event(&entry);
	assert_string_equal(keep_entry(entry), "kept");
	assert_true(can_open(ALICE, 'a'));
	assert_int_equal(store.usage.error, -EBUSY);
	sqlite3_close(other);

	tidy();
	assert_int_equal(store.usage.error, 0);
	crash();
	assert_string_equal(open_by_id(scope_of(ALICE, entry.recorder), VAULT_KIND_BINARY, id_of('z')), "z");
	assert_string_equal(on_disk(), "bcdefghijz");
	assert_logged("database is locked");
	assert_logged("The vault can be written again.");
}

static void a_commit_that_finds_the_disk_full_is_made_again(void **state)
{
	int r;

	keep(ALICE, "ab");
	set_disk_full(true);
	r = store_commit(&store);
	set_disk_full(false);
	assert_true(r < 0);
	tidy();
	crash();
	assert_true(can_open(ALICE, 'a') && can_open(ALICE, 'b'));
}

static void a_store_that_began_on_a_full_disk_is_opened_later(void **state)
{
	int r;

	keep(ALICE, "a");
	restart();
	set_disk_full(true);
	r = store_ready(&store);
	set_disk_full(false);
	assert_true(r < 0);
	keep(ALICE, "b");
	tidy();
	crash();
	assert_true(can_open(ALICE, 'a') && can_open(ALICE, 'b'));
}

static void a_later_release_is_left_alone(void **state)
{
	keep(0, "a");
	assert_int_equal(database_run(store.index, "PRAGMA user_version = 99"), 0);
	restart();
	assert_string_equal(keep_entry(entry_of(0, 'b', 1)), "write-failed");
	tidy();
	assert_logged("later release");
	assert_string_equal(on_disk(), "a");
}

/* The tables as release 0.1.0 made them. */
static const char first_schema[] =
	"PRAGMA journal_mode = WAL;"
	"CREATE TABLE contents (hash BLOB PRIMARY KEY, size INTEGER NOT NULL, public INTEGER NOT NULL,"
	" unsynced BLOB) WITHOUT ROWID;"
	"CREATE INDEX contents_to_sync ON contents (unsynced) WHERE unsynced IS NOT NULL;"
	"CREATE TABLE files (id INTEGER PRIMARY KEY, version BLOB NOT NULL, uid INTEGER NOT NULL,"
	" device INTEGER NOT NULL, inode INTEGER NOT NULL, generation INTEGER NOT NULL, path BLOB NOT NULL,"
	" ctime_ns INTEGER NOT NULL, size INTEGER NOT NULL, build_id BLOB NOT NULL, owner INTEGER NOT NULL,"
	" public INTEGER NOT NULL, readable INTEGER NOT NULL, payer INTEGER NOT NULL,"
	" used_usec INTEGER NOT NULL, hash BLOB REFERENCES contents ON DELETE SET NULL, reason TEXT,"
	" UNIQUE (version, uid, device, inode, path));"
	"CREATE INDEX files_by_hash ON files (hash, payer);"
	"CREATE INDEX files_by_build_id ON files (build_id);"
	"CREATE INDEX files_by_age ON files (used_usec);"
	"CREATE TABLE recorders (id INTEGER PRIMARY KEY, boot BLOB NOT NULL, key INTEGER NOT NULL,"
	" uid INTEGER NOT NULL, used_usec INTEGER NOT NULL, ended INTEGER NOT NULL DEFAULT 0,"
	" reported INTEGER DEFAULT 0, stored INTEGER NOT NULL DEFAULT 0, UNIQUE (boot, key, uid));"
	"CREATE TABLE events (recorder INTEGER NOT NULL REFERENCES recorders ON DELETE CASCADE,"
	" first INTEGER NOT NULL, last INTEGER NOT NULL, PRIMARY KEY (recorder, first)) WITHOUT ROWID;"
	"CREATE INDEX events_by_first ON events (first);"
	"CREATE TABLE ties (recorder INTEGER NOT NULL REFERENCES recorders ON DELETE CASCADE,"
	" file INTEGER NOT NULL REFERENCES files ON DELETE CASCADE, mapped INTEGER NOT NULL,"
	" running INTEGER NOT NULL, pid INTEGER NOT NULL, address INTEGER NOT NULL,"
	" PRIMARY KEY (recorder, file)) WITHOUT ROWID;"
	"CREATE TRIGGER tie_lost AFTER DELETE ON ties BEGIN"
	" UPDATE recorders SET reported = NULL WHERE id = old.recorder; END;"
	"CREATE INDEX ties_by_file ON ties (file);"
	"PRAGMA user_version = 1;";

/* Alice's recorder, whose event is `name`, has ended and has seen that file. */
static void add_in_first_schema(sqlite3 *db, uint8_t name, int reported, int64_t used_usec)
{
	const struct store_entry entry = entry_of(ALICE, name, 1);
	const struct stored_version version = index_version(&store, &entry);
	const struct content_hash hash = hash_of(&entry);
	char hash_hex[CONTENT_HASH_HEX_SIZE], id_hex[BUILD_ID_HEX_SIZE], version_hex[2 * sizeof(version) + 1];
	char *sql = sqlite3_mprintf(
		"INSERT INTO contents VALUES (x'%s', 4096, 0, NULL);"
		"INSERT INTO files SELECT %d, x'%s', 1000, 0, %d, 0, CAST('/a' AS BLOB), 0, 4096, x'%s', 1000, 0, 1,"
		" 1000, %lld, x'%s', NULL;"
		"INSERT INTO recorders SELECT id, substr(version, 1, 16), id, uid, used_usec, 1, %d, 1 FROM files"
		" WHERE id = last_insert_rowid();"
		"INSERT INTO events SELECT id, id, id FROM recorders WHERE id = last_insert_rowid();"
		"INSERT INTO ties SELECT id, id, 2, 0, 42, 4096 FROM recorders WHERE id = last_insert_rowid()",
		content_hash_format(&hash, hash_hex), name,
		hex_encode(&version, sizeof(version), version_hex), name,
		build_id_format(&entry.binary.id, id_hex), (long long)used_usec, hash_hex, reported);

	assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
	sqlite3_free(sql);
	assert_int_equal(rename("original", path_of_copy(&entry)), 0);
}

static void the_vault_of_the_first_release_opens_whole(void **state)
{
	/* The wall clock says that these are a year old, but it may be wrong. */
	const int64_t used_usec = now_ns(CLOCK_REALTIME) / NS_PER_USEC - HOUR_USEC * 24 * 365;
	sqlite3 *db = NULL;

	close(disk_open("vault"));
	assert_int_equal(sqlite3_open(INDEX_FILE, &db), SQLITE_OK);
	assert_int_equal(sqlite3_exec(db, first_schema, NULL, NULL, NULL), SQLITE_OK);
	add_in_first_schema(db, 'a', 1, used_usec);
	add_in_first_schema(db, 'b', 2, used_usec - HOUR_USEC);
	sqlite3_close(db);

	tidy();
	assert_int_equal(store.usage.bytes, 2 * VAULT_BLOCK);
	for (int name = 'a'; name <= 'b'; name++) {
		_cleanup_(vault_page_done) struct vault_page page = {};

		assert_int_equal(
			store_list(&store, &(struct vault_listing){.scope = scope_of(ALICE, name)}, &page),
			0);
		assert_int_equal(page.count, 1);
		assert_string_equal(page.binaries[0].path, "/a");
		assert_int_equal(page.binaries[0].mapped, name == 'a' ? PROOF_GIVEN : PROOF_LACKING);
		assert_int_equal(page.binaries[0].last_seen,
		                 used_usec / USEC_PER_SECOND - (name == 'b') * INT64_C(3600));
		assert_true(can_open(ALICE, name));
		assert_false(can_open(BOB, name));
	}
	assert_string_equal(logged, "");

	keep(ALICE, "cdefghijk");
	assert_string_equal(on_disk(), "acdefghijk");
	assert_string_equal(keep_entry(entry_of(ALICE, 'a', 1)), "reused");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		store_test(a_crash_leaves_nothing_half_done),
		store_test(a_power_cut_drops_only_what_did_not_reach_the_disk),
		store_test(a_damaged_copy_is_never_handed_out),
		store_test(a_damaged_copy_is_made_anew_at_the_next_sighting),
		store_test(debuginfod_loses_a_damaged_copy_at_the_next_start),
		store_test(a_lost_index_is_rebuilt_for_root),
		store_test(a_vault_that_is_removed_under_the_daemon_begins_again),
		store_test(what_waited_for_a_locked_index_is_written),
		store_test(a_commit_that_finds_the_disk_full_is_made_again),
		store_test(a_store_that_began_on_a_full_disk_is_opened_later),
		store_test(a_later_release_is_left_alone),
		store_test(the_vault_of_the_first_release_opens_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
