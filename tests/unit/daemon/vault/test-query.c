/* SPDX-License-Identifier: GPL-2.0-only */
/* Who gets which copy, and which IDs count as proven. */
#include <spawn.h>
#include <sys/wait.h>

#include "lib/content-id.h"
#include "tests/unit/daemon/vault/store-fixture.h"

static void users_get_only_what_they_saw_and_could_read(void **state)
{
	struct store_entry unreadable = entry_of(BOB, 'a', 1);
	const struct content_hash hash = hash_of(&unreadable);

	keep(ALICE, "a");
	assert_true(can_open(ALICE, 'a'));
	assert_true(can_open(0, 'a'));
	assert_false(can_open(BOB, 'a'));
	unreadable.binary.owner = ALICE;
	unreadable.readable = false;
	assert_string_equal(keep_entry(unreadable), "reused");
	open_event(&unreadable);
	assert_false(can_open(BOB, 'a'));
	assert_string_equal(open_by_id(scope_of(BOB, unreadable.recorder), VAULT_KIND_BINARY, id_of('a')),
	                    "not-permitted");
	/* By its ID alone it might be a forgery. A content ID cannot be forged. */
	assert_string_equal(open_by_id(scope_of(0, 0), VAULT_KIND_BINARY, id_of('a')), "not-recorded");
	assert_string_equal(open_by_id(scope_of(0, 0), VAULT_KIND_BINARY, content_id_make(&hash)), "a");
	assert_string_equal(open_by_id(scope_of(ALICE, 0), VAULT_KIND_BINARY, content_id_make(&hash)), "a");
	assert_string_equal(open_by_id(scope_of(BOB, 0), VAULT_KIND_BINARY, content_id_make(&hash)),
	                    "not-recorded");
}

static void another_users_events_show_nothing(void **state)
{
	const struct store_entry entry = entry_of(ALICE, 'a', 1);
	_cleanup_(vault_page_done) struct vault_page page = {};

	keep_entry(entry);
	open_event(&entry);
	assert_string_equal(open_by_id(scope_of(0, entry.recorder), VAULT_KIND_BINARY, id_of('a')), "a");
	assert_string_equal(open_by_id(scope_of(BOB, entry.recorder), VAULT_KIND_BINARY, id_of('a')),
	                    "not-recorded");
	assert_int_equal(
		store_list(&store, &(struct vault_listing){.scope = scope_of(BOB, entry.recorder)}, &page),
		0);
	assert_int_equal(page.count, 0);
}

static void a_forged_version_is_not_reused_for_others(void **state)
{
	struct store_entry forged = entry_of(0, 'a', 2), gone = entry_of(0, 'a', 1), real = gone;

	forged.payer = forged.binary.owner = ALICE;
	gone.binary.owner = VAULT_OWNER_UNKNOWN;
	gone.binary.reason = REASON_FILE_GONE;
	assert_string_equal(keep_entry(forged), "kept");
	assert_false(store_reuse(&store, &gone));
	assert_string_equal(keep_entry(real), "kept");
	assert_true(store_reuse(&store, &gone));
	assert_memory_equal(&gone.binary.hash, (struct content_hash[]){hash_of(&real)},
	                    sizeof(gone.binary.hash));

	/* Nor does it inherit the real one's owner. */
	assert_string_equal(keep_entry(forged), "kept");
	assert_string_equal(open_by_id(scope_of(0, 0), VAULT_KIND_BINARY, real.binary.id), "not-recorded");
}

static enum proof proof_in(struct vault_listing listing, uint8_t name)
{
	_cleanup_(vault_page_done) struct vault_page page = {};

	assert_int_equal(store_list(&store, &listing, &page), 0);
	for (size_t i = 0; i < page.count; i++)
		if (page.binaries[i].file.inode == name)
			return page.binaries[i].mapped;
	return PROOF_ABSENT;
}

#define assert_proof(expected, recorder, name, ...) \
	assert_int_equal( \
		proof_in((struct vault_listing){.scope = scope_of(0, (recorder).key), __VA_ARGS__}, name), \
		expected)

/* Root's recorder sees root's file r and Alice's a, and c in a container, where inodes have no generation. */
static struct recorder_id record_three_files(void)
{
	const struct store_entry first = entry_of(0, 'r', 1);

	for (const char *name = "rac"; *name; name++) {
		struct store_entry entry = entry_of(0, *name, 1);

		entry.recorder = first.recorder;
		entry.payer = entry.binary.owner = *name == 'a' ? ALICE : 0;
		entry.binary.file.generation = *name != 'c';
		entry.binary.mapped = PROOF_GIVEN;
		keep_entry(entry);
	}
	return open_event(&first);
}

static void an_id_is_proven_only_for_the_time_that_is_vouched_for(void **state)
{
	const struct recorder_id recorder = record_three_files();
	struct vault_listing any_boot = {.scope = scope_of(0, recorder.key)};

	assert_proof(PROOF_LACKING, recorder, 'r', .until_ns = 100);
	store_vouch(&store, recorder, 100, false);
	assert_proof(PROOF_GIVEN, recorder, 'r', .until_ns = 100);
	assert_proof(PROOF_LACKING, recorder, 'r', .until_ns = 101);
	assert_proof(PROOF_LACKING, recorder, 'r');
	store_vouch(&store, recorder, 200, true);
	assert_proof(PROOF_GIVEN, recorder, 'r');

	any_boot.scope.boot = ID128_NULL;
	assert_int_equal(proof_in(any_boot, 'r'), PROOF_LACKING);
	store_add_events(&store, recorder, 5000, 5001);
	assert_proof(PROOF_LACKING, recorder, 'r');
}

static void a_gap_spoils_only_what_it_may_hide(void **state)
{
	const struct recorder_id recorder = record_three_files();

	store_vouch(&store, recorder, 200, true);
	store_add_gap(&store, recorder, ALICE, 50);
	assert_proof(PROOF_GIVEN, recorder, 'r');
	assert_proof(PROOF_LACKING, recorder, 'a');
	assert_proof(PROOF_LACKING, recorder, 'c');
	assert_proof(PROOF_GIVEN, recorder, 'a', .from_ns = 51);
	store_add_gap(&store, recorder, STORE_ANY_PAYER, 70);
	assert_proof(PROOF_LACKING, recorder, 'r', .from_ns = 70);
	assert_proof(PROOF_GIVEN, recorder, 'r', .from_ns = 71);
}

static void a_row_that_leaves_leaves_a_gap(void **state)
{
	const struct recorder_id recorder = record_three_files();

	store_vouch(&store, recorder, 200, true);
	assert_int_equal(
		database_run(store.index, "INSERT INTO leaving SELECT id FROM files WHERE generation = 0"),
		0);
	assert_int_equal(index_drop_leaving(&store, UINT64_MAX), 0);
	assert_proof(PROOF_ABSENT, recorder, 'c');
	assert_proof(PROOF_LACKING, recorder, 'r');
	assert_proof(PROOF_GIVEN, recorder, 'a');
}

static struct store_entry map_of(uint32_t pid, uint64_t start_ns, uint8_t name)
{
	struct store_entry entry = entry_of(ALICE, name, 1);

	entry.binary.kind = VAULT_KIND_JIT_MAP;
	entry.binary.id = (struct build_id){};
	entry.binary.pid = pid;
	entry.binary.process_start_ns = start_ns;
	return entry;
}

static void a_newer_state_of_a_map_replaces_the_older(void **state)
{
	const struct store_entry first = map_of(7, 100, 'a');
	struct store_entry gone = map_of(7, 100, 'c');
	struct vault_listing listing = {.scope = scope_of(ALICE, first.recorder)};
	_cleanup_(vault_page_done) struct vault_page page = {};

	open_event(&first);
	keep_entry(first);
	keep_entry(map_of(7, 200, 'x'));
	keep_entry(map_of(7, 100, 'b'));
	gone.binary.reason = REASON_FILE_GONE;
	store_note_loss(&store, &gone);
	tidy();
	assert_string_equal(copies_in("vault/private/*"), "bx");
	assert_string_equal(logged, "");
	assert_string_equal(open_entry(BOB, map_of(7, 100, 'b')), "not-recorded");

	assert_int_equal(store_list(&store, &listing, &page), 0);
	assert_int_equal(page.count, 0);
	listing.all_kinds = true;
	assert_int_equal(store_list(&store, &listing, &page), 0);
	assert_int_equal(page.count, 1);
	assert_int_equal(page.binaries[0].file.inode, 'b');
	assert_int_equal(page.binaries[0].pid, 7);
	assert_int_equal(page.binaries[0].process_start_ns, 100);

	store.config.boot.bytes[0]++;
	restart();
	keep_entry(map_of(7, 100, 'n'));
	assert_string_equal(on_disk(), "bnx");
}

/* Root's recorder sees what objcopy makes of the worker. `name` becomes its last byte. */
static void keep_variant(uint64_t recorder, enum vault_kind kind, uint32_t owner, uint8_t name, char *option)
{
	char *arguments[] = {"objcopy", option, WORKER_PATH, "variant", NULL};
	struct store_entry entry = entry_of(0, name, 0);
	_cleanup_close_ int fd = -1;
	struct elfid found;
	int status = -1;
	pid_t pid;

	assert_int_equal(posix_spawnp(&pid, arguments[0], NULL, NULL, arguments, environ), 0);
	waitpid(pid, &status, 0);
	assert_int_equal(status, 0);
	fd = open("variant", O_RDWR | O_APPEND | O_CLOEXEC);
	assert_int_equal(write(fd, &name, 1), 1);
	assert_int_equal(elfid_read(fd, &found), 0);

	entry.recorder = recorder;
	entry.payer = entry.binary.owner = owner;
	entry.binary.kind = kind;
	entry.binary.id = found.id;
	entry.binary.size = (uint64_t)lseek(fd, 0, SEEK_END);
	open_event(&entry);
	assert_string_equal(keep_from(entry, fd), "kept");
}

static const char *open_variant(uint64_t event, enum vault_kind kind)
{
	_cleanup_close_ int fd = open(WORKER_PATH, O_RDONLY | O_CLOEXEC);
	struct elfid found;

	assert_int_equal(elfid_read(fd, &found), 0);
	return open_by_id(scope_of(0, event), kind, found.id);
}

static void twins_and_debug_files_contest_no_id(void **state)
{
	store.config.max_bytes = 256 << 20;
	keep_variant(1, VAULT_KIND_BINARY, 0, 's', "--strip-all");
	keep_variant(1, VAULT_KIND_DEBUG, ALICE, 'f', "--only-keep-debug");
	assert_string_equal(open_variant(1, VAULT_KIND_DEBUG), "not-recorded");
	keep_variant(1, VAULT_KIND_DEBUG, 0, 'd', "--only-keep-debug");
	assert_string_equal(open_variant(1, VAULT_KIND_BINARY), "s");
	assert_string_equal(open_variant(1, VAULT_KIND_DEBUG), "d");

	keep_variant(2, VAULT_KIND_BINARY, 0, 'r', "--strip-debug");
	keep_variant(2, VAULT_KIND_BINARY, 0, 't', "--strip-all");
	for (uint64_t event = 0; event <= 2; event++)
		assert_string_equal(open_variant(event, VAULT_KIND_BINARY), "r");

	restart();
	assert_int_equal(unlink(INDEX_FILE), 0);
	assert_string_equal(open_variant(0, VAULT_KIND_BINARY), "r");
}

static void different_programs_contest_an_id(void **state)
{
	struct store_entry first = entry_of(0, 'a', 1), second = entry_of(0, 'b', 1);

	second.recorder = first.recorder;
	second.binary.id = first.binary.id;
	open_event(&first);
	keep_entry(first);
	keep_entry(second);
	assert_string_equal(open_by_id(scope_of(0, first.recorder), VAULT_KIND_BINARY, id_of('a')),
	                    "id-contested");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		store_test(users_get_only_what_they_saw_and_could_read),
		store_test(another_users_events_show_nothing),
		store_test(a_forged_version_is_not_reused_for_others),
		store_test(an_id_is_proven_only_for_the_time_that_is_vouched_for),
		store_test(a_gap_spoils_only_what_it_may_hide),
		store_test(a_row_that_leaves_leaves_a_gap),
		store_test(a_newer_state_of_a_map_replaces_the_older),
		store_test(twins_and_debug_files_contest_no_id),
		store_test(different_programs_contest_an_id),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
