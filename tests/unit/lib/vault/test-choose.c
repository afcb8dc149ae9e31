/* SPDX-License-Identifier: GPL-2.0-only */
#include <ctype.h>

#include "lib/vault/choose.h"
#include "tests/unit/unit.h"

#define ALICE 1000
#define BOB 1001

/* A file that root's recorder saw. */
#define KEPT(content, ...) (&(const struct vault_binary){.hash = {{content}}, __VA_ARGS__})
#define LOST(...) (&(const struct vault_binary){.reason = REASON_FILE_GONE, __VA_ARGS__})

/* Contents that are digits are twins, and the higher is the richer. Only 8 and 9 contradict each other. */
static enum twin_verdict compare_digits(void *userdata, const struct content_hash *a,
                                        const struct content_hash *b)
{
	if (!isdigit(a->bytes[0]) || !isdigit(b->bytes[0]) || a->bytes[0] + b->bytes[0] == '8' + '9')
		return TWINS_NOT;
	return b->bytes[0] > a->bytes[0] ? TWINS_SECOND_IS_RICHER : TWINS_FIRST_WILL_DO;
}

static enum reason choose_by_id(const struct vault_binary *const *all, size_t count,
                                const struct vault_binary **ret)
{
	const struct twin_judge judge = {.compare = compare_digits};
	enum reason reason = vault_choose_by_id(all, count, &judge, ret);

	if (reason == REASON_NONE)
		*ret = vault_choose_richest(all, count, &judge, *ret);
	return reason;
}

static struct vault_process process;

static enum reason choose_by_process(const struct vault_binary *const *all, size_t count,
                                     const struct vault_binary **ret)
{
	return vault_choose_by_process(all, count, &process, ret);
}

/* Gives the chosen content as a letter, or the name of the reason. */
#define assert_choice(choose, expected, ...) \
	do { \
		const struct vault_binary *all[] = {__VA_ARGS__}, *chosen = NULL; \
		enum reason reason = choose(all, ARRAY_SIZE(all), &chosen); \
		assert_string_equal(reason_name(reason) ?: (const char *)chosen->hash.bytes, expected); \
	} while (0)
#define assert_by_id(...) assert_choice(choose_by_id, __VA_ARGS__)
#define assert_by_file(...) assert_choice(vault_choose_by_file, __VA_ARGS__)
#define assert_by_process(...) assert_choice(choose_by_process, __VA_ARGS__)

static void of_twins_the_richest_is_chosen(void **state)
{
	assert_by_id("3", KEPT('1', .owner = 0), KEPT('3', .owner = 0), KEPT('2', .owner = 0));
	assert_by_id("2", KEPT('1', .public = true), KEPT('2', .owner = 0), KEPT('x', .owner = 0));
	assert_by_id("2", KEPT('1', .owner = ALICE), KEPT('2', .owner = BOB));
	assert_by_id("2", KEPT('1', .public = true), KEPT('2', .owner = BOB, .uid = BOB));
}

static void a_twin_brings_in_no_doubtful_names(void **state)
{
	assert_by_id("1", KEPT('1', .owner = 0), KEPT('2', .owner = ALICE));
	assert_by_id("id-contested", KEPT('1', .owner = 0), KEPT('8', .owner = 0), KEPT('9', .owner = 0));
	assert_by_id("1", KEPT('1', .public = true), KEPT('8', .owner = 0), KEPT('9', .owner = 0));
}

static void a_strangers_debug_file_names_only_their_own_program(void **state)
{
	assert_true(vault_debug_file_is_trusted(KEPT('d', .owner = 0), NULL));
	assert_true(vault_debug_file_is_trusted(KEPT('d', .owner = ALICE), KEPT('a', .owner = ALICE)));
	assert_false(vault_debug_file_is_trusted(KEPT('d', .owner = ALICE), KEPT('a', .owner = 0)));
	assert_false(vault_debug_file_is_trusted(KEPT('d', .owner = ALICE), NULL));
}

static void a_jit_map_is_that_of_the_very_process(void **state)
{
#define MAPS KEPT('a', .process_start_ns = 10), KEPT('b', .process_start_ns = 20)
	process = (struct vault_process){};
	assert_by_process("a", KEPT('a', .process_start_ns = 10));
	assert_by_process("a", LOST(.process_start_ns = 10), KEPT('a', .process_start_ns = 10));
	assert_by_process("version-ambiguous", MAPS);
	process = (struct vault_process){.began_before_ns = 15};
	assert_by_process("a", MAPS);
	process = (struct vault_process){.began_before_ns = 35};
	assert_by_process("b", MAPS);
	assert_by_process("file-gone", MAPS, LOST(.process_start_ns = 30));
	process = (struct vault_process){.began_after_ns = 25, .began_before_ns = 35};
	assert_by_process("not-recorded", MAPS);
}

static void a_forgery_yields_to_a_more_trusted_file(void **state)
{
	assert_by_id("r", KEPT('a', .owner = ALICE), KEPT('r', .owner = 0));
	assert_by_id("r", KEPT('r', .owner = 0), KEPT('a', .owner = ALICE));
	assert_by_id("p", KEPT('c', .owner = 0), KEPT('p', .public = true));
	assert_by_id("b", KEPT('a', .owner = ALICE, .uid = BOB), KEPT('b', .owner = BOB, .uid = BOB));
}

static void equals_that_differ_cancel_each_other(void **state)
{
	assert_by_id("id-contested", KEPT('a', .owner = ALICE), KEPT('b', .owner = BOB));
	assert_by_id("id-contested", KEPT('c', .owner = 0), KEPT('d', .owner = 0));
	assert_by_id("a", KEPT('a', .owner = ALICE), KEPT('a', .owner = BOB));
}

static void a_stranger_does_not_stand_in_for_a_lost_file(void **state)
{
	assert_by_id("id-contested", KEPT('a', .owner = ALICE), LOST(.owner = VAULT_OWNER_UNKNOWN));
	assert_by_id("a", KEPT('a', .owner = ALICE), LOST(.owner = ALICE));
	assert_by_id("r", LOST(.owner = VAULT_OWNER_UNKNOWN), KEPT('r', .owner = 0));
	assert_by_id("file-gone", LOST(.owner = 0));
}

static void a_file_without_an_id_needs_one_content(void **state)
{
	assert_by_file("a", KEPT('a', .ctime_ns = 1), KEPT('a', .ctime_ns = 2));
	assert_by_file("several-versions", KEPT('a', .ctime_ns = 1), KEPT('b', .ctime_ns = 2));
	assert_by_file("file-gone", KEPT('a', .ctime_ns = 1), LOST(.ctime_ns = 2));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(of_twins_the_richest_is_chosen),
		cmocka_unit_test(a_twin_brings_in_no_doubtful_names),
		cmocka_unit_test(a_strangers_debug_file_names_only_their_own_program),
		cmocka_unit_test(a_jit_map_is_that_of_the_very_process),
		cmocka_unit_test(a_forgery_yields_to_a_more_trusted_file),
		cmocka_unit_test(equals_that_differ_cancel_each_other),
		cmocka_unit_test(a_stranger_does_not_stand_in_for_a_lost_file),
		cmocka_unit_test(a_file_without_an_id_needs_one_content),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
