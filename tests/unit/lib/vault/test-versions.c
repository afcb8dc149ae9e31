/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/vault/versions.h"
#include "tests/unit/unit.h"

#define SEEN(letter, ...) (&(const struct vault_binary){.path = "/a", .id = {1, {letter}}, __VA_ARGS__})
#define assert_id(expected, record, ...) \
	do { \
		const struct vault_binary *all[] = {__VA_ARGS__}, *chosen; \
		size_t count = vault_narrow_versions(all, ARRAY_SIZE(all), &(record)); \
		enum reason reason = vault_choose_version(all, count, &(record), &chosen); \
		assert_string_equal(reason_name(reason) ?: (const char *)chosen->id.bytes, expected); \
	} while (0)

static void a_kernel_record_needs_one_proven_id(void **state)
{
	const struct vault_record record = {.path = "/a"};

	assert_id("b", record, SEEN('a', .running = PROOF_GIVEN), SEEN('b', .mapped = PROOF_GIVEN));
	assert_id("b", record, SEEN('a', .mapped = PROOF_GIVEN, .file.generation = 1),
	          SEEN('b', .mapped = PROOF_GIVEN));
	assert_id("version-ambiguous", record, SEEN('a', .mapped = PROOF_GIVEN),
	          SEEN('b', .mapped = PROOF_GIVEN));
	assert_id("not-recorded", record, SEEN('a', .mapped = PROOF_GIVEN),
	          SEEN('a', .mapped = PROOF_LACKING));
	assert_id("not-recorded", record, SEEN('a', .running = PROOF_GIVEN));
}

static void a_synthesized_record_needs_one_id_or_its_process(void **state)
{
	const struct vault_record record = {.path = "/a", .synthesized = true, .pid = 5};

	assert_id("a", record, SEEN('a', .running = PROOF_GIVEN, .pid = 4));
	assert_id("a", record, SEEN('a', .running = PROOF_GIVEN, .pid = 5),
	          SEEN('b', .mapped = PROOF_GIVEN, .pid = 6));
	assert_id("version-ambiguous", record, SEEN('a', .running = PROOF_GIVEN, .pid = 4),
	          SEEN('b', .mapped = PROOF_GIVEN, .pid = 5));
	assert_id("version-ambiguous", record, SEEN('a', .running = PROOF_GIVEN, .pid = 5),
	          SEEN('b', .mapped = PROOF_GIVEN, .pid = 5));
	assert_id("not-recorded", record, SEEN('a', .running = PROOF_LACKING, .pid = 5));
	assert_id("not-recorded", record, SEEN('a', .mapped = PROOF_GIVEN, .pid = 5));
}

/* Process 1 was the first to map the old version, and 2 the new one. Each digit is a record's process. */
static bool versions_are_certain(const char *pids)
{
	const struct vault_binary *all[] = {SEEN('b', .mapped = PROOF_GIVEN, .ctime_ns = 2, .pid = 2),
	                                    SEEN('a', .mapped = PROOF_GIVEN, .ctime_ns = 1, .pid = 1)};
	struct vault_versions versions;

	vault_versions_init(&versions, all, ARRAY_SIZE(all), &(struct file_id){});
	assert_int_equal(versions.items[0].binary->id.bytes[0], 'a');
	for (size_t i = 0; pids[i]; i++)
		vault_versions_add_record(&versions, pids[i] - '0', 0, i + 1);
	return vault_versions_are_certain(&versions);
}

static void versions_are_told_apart_only_by_their_own_records(void **state)
{
	assert_true(versions_are_certain("12"));
	assert_false(versions_are_certain("21"));
	assert_false(versions_are_certain("1"));
	assert_false(versions_are_certain("2"));
	assert_false(versions_are_certain("132"));
	assert_false(versions_are_certain("121"));
}

static void paths_agree_across_an_unlink(void **state)
{
	assert_true(vault_paths_agree("/a/b", "/a/b"));
	assert_true(vault_paths_agree("/a/b (deleted)", "/a/b"));
	assert_true(vault_paths_agree("/a/b", "/a/b (deleted)"));
	assert_false(vault_paths_agree("/a/b", "/a/bc"));
	assert_false(vault_paths_agree("/a/c", "/a/b (deleted)"));
}

/* A service is deployed three times to one inode. Each version starts at ten times its pid. */
#define DEPLOYED(letter, number, is_sole) \
	SEEN(letter, .mapped = PROOF_GIVEN, .proven_first = true, .sole = (is_sole), .pid = (number), \
	     .ctime_ns = (number), .first_ns = UINT64_C(10) * (number))
#define DEPLOYS(is_sole) DEPLOYED('c', 3, is_sole), DEPLOYED('a', 1, is_sole), DEPLOYED('b', 2, is_sole)
#define RECORD(from, until, ...) \
	((const struct vault_record){.path = "/a", .from_ns = (from), .until_ns = (until), __VA_ARGS__})

static void a_part_of_a_long_recording_gets_the_version_of_its_time(void **state)
{
	for (int synthesized = 0; synthesized <= 1; synthesized++) {
		assert_id("a", RECORD(11, 19, .synthesized = synthesized), DEPLOYS(true));
		assert_id("b", RECORD(21, 29, .synthesized = synthesized), DEPLOYS(true));
		assert_id("c", RECORD(31, 99, .synthesized = synthesized), DEPLOYS(true));
		assert_id("version-ambiguous", RECORD(21, 30, .synthesized = synthesized), DEPLOYS(true));
		/* In the next container, an older version may come back unreported. */
		assert_id("a", RECORD(11, 19, .synthesized = synthesized), DEPLOYS(false));
		assert_id("version-ambiguous", RECORD(21, 29, .synthesized = synthesized), DEPLOYS(false));
	}
	assert_id("version-ambiguous", RECORD(0, 0), DEPLOYS(true));
}

static void the_part_with_the_deploy_goes_by_the_process(void **state)
{
	assert_id("b", RECORD(21, 35, .synthesized = true, .pid = 2), DEPLOYS(true));
	assert_id("c", RECORD(29, 31, .is_single = true, .pid = 3), DEPLOYS(true));
	assert_id("version-ambiguous", RECORD(29, 31, .is_single = true, .pid = 4), DEPLOYS(true));
	assert_id("version-ambiguous", RECORD(29, 31, .pid = 3), DEPLOYS(true));
	/* The process may have had the older version when the part began. */
	assert_id("version-ambiguous", RECORD(21, 35, .synthesized = true, .pid = 3), DEPLOYS(true));
}

static void across_a_gap_only_the_first_mapping_is_proven(void **state)
{
#define BESIDE_GAP(way) SEEN('a', .way = PROOF_LACKING, .proven_first = true, .pid = 1, .first_ns = 10)
	assert_id("a", RECORD(9, 11, .is_single = true, .pid = 1), BESIDE_GAP(mapped));
	assert_id("not-recorded", RECORD(9, 11, .pid = 1), BESIDE_GAP(mapped));
	assert_id("not-recorded", RECORD(19, 21, .is_single = true, .pid = 1), BESIDE_GAP(mapped));
	assert_id("a", RECORD(9, 99, .synthesized = true, .pid = 1), BESIDE_GAP(running));
	assert_id("a", RECORD(11, 99, .synthesized = true, .pid = 1), BESIDE_GAP(mapped));
	assert_id("not-recorded", RECORD(9, 99, .synthesized = true, .pid = 1), BESIDE_GAP(mapped));
	assert_id("not-recorded", RECORD(9, 99, .synthesized = true, .pid = 2), BESIDE_GAP(running));
	assert_id("version-ambiguous", RECORD(9, 99, .synthesized = true, .pid = 1), BESIDE_GAP(running),
	          SEEN('b'));
}

static void a_copy_needs_no_proven_id_but_all_versions(void **state)
{
	assert_id("not-recorded", RECORD(0, 0), SEEN('a', .mapped = PROOF_LACKING, .complete = true));
	assert_id("a", RECORD(0, 0, .for_copy = true), SEEN('a', .mapped = PROOF_LACKING, .complete = true));
	assert_id("not-recorded", RECORD(0, 0, .for_copy = true), SEEN('a', .mapped = PROOF_LACKING));
}

static void a_new_link_replaces_no_version(void **state)
{
	assert_id("a", RECORD(21, 29, .synthesized = true), DEPLOYED('a', 1, true),
	          SEEN('a', .sole = true, .ctime_ns = 2, .first_ns = 20));
	assert_id("not-recorded", RECORD(21, 29, .synthesized = true), DEPLOYED('a', 1, true),
	          SEEN('b', .sole = true, .ctime_ns = 2, .first_ns = 20));
}

static void files_without_an_id_go_by_their_content(void **state)
{
	const struct vault_binary first = {.hash = {{1}}}, relinked = {.hash = {{1}}, .ctime_ns = 1};

	assert_true(vault_same_program(&first, &relinked));
	assert_false(vault_same_program(&first, &(struct vault_binary){.hash = {{2}}}));
	assert_false(vault_same_program(&relinked, &(struct vault_binary){.reason = REASON_FILE_GONE}));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_kernel_record_needs_one_proven_id),
		cmocka_unit_test(a_synthesized_record_needs_one_id_or_its_process),
		cmocka_unit_test(versions_are_told_apart_only_by_their_own_records),
		cmocka_unit_test(paths_agree_across_an_unlink),
		cmocka_unit_test(a_part_of_a_long_recording_gets_the_version_of_its_time),
		cmocka_unit_test(the_part_with_the_deploy_goes_by_the_process),
		cmocka_unit_test(across_a_gap_only_the_first_mapping_is_proven),
		cmocka_unit_test(a_copy_needs_no_proven_id_but_all_versions),
		cmocka_unit_test(a_new_link_replaces_no_version),
		cmocka_unit_test(files_without_an_id_go_by_their_content),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
