/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/cache/captured.h"
#include "profile/cache/stretches.h"
#include "tests/unit/unit.h"

#define MS UINT64_C(1000000)
#define SPAN(first, last, what) \
	{ \
		.from = (first)*MS, .until = (last)*MS, .file = (what) \
	}

static const struct captured_file old, new;

#define assert_file_at(stretches, count, first, last, expected) \
	assert_ptr_equal(stretches_find(stretches, count, (first)*MS, (last)*MS), expected)

static void test_a_span_speaks_for_a_margin_and_no_further(void **state)
{
	struct stretch spans[] = {SPAN(3000, 4000, &old), SPAN(1000, 2000, &old)};
	size_t count = stretches_from_spans(spans, ARRAY_SIZE(spans));

	assert_file_at(spans, count, 990, 2010, &old);
	assert_file_at(spans, count, 900, 900, NULL);
	assert_file_at(spans, count, 2500, 2500, NULL);
	assert_file_at(spans, count, 1500, 3500, NULL);
}

static void test_close_neighbours_share_the_gap(void **state)
{
	struct stretch spans[] = {SPAN(1000, 1000, &old), SPAN(1010, 1010, &new), SPAN(1020, 1020, NULL),
	                          SPAN(1030, 1030, &new), SPAN(1040, 1040, &new)};
	size_t count = stretches_from_spans(spans, ARRAY_SIZE(spans));

	assert_file_at(spans, count, 1004, 1004, &old);
	assert_file_at(spans, count, 1006, 1014, &new);
	assert_file_at(spans, count, 1016, 1016, NULL);
	assert_file_at(spans, count, 1024, 1024, NULL);
	assert_file_at(spans, count, 1026, 1040, &new);
}

static void test_an_unknown_span_gives_way_inside_a_known_one(void **state)
{
	struct stretch spans[] = {SPAN(1000, 2000, &old), SPAN(1500, 2500, NULL), SPAN(1900, 2200, &old)};
	size_t count = stretches_from_spans(spans, ARRAY_SIZE(spans));

	assert_file_at(spans, count, 1000, 2200, &old);
	assert_file_at(spans, count, 2500, 2500, NULL);
}

static void test_two_files_side_by_side_give_nothing(void **state)
{
	struct stretch spans[] = {SPAN(1000, 2000, &old), SPAN(1200, 3000, NULL), SPAN(1500, 1600, &new)};

	assert_int_equal(stretches_from_spans(spans, ARRAY_SIZE(spans)), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_span_speaks_for_a_margin_and_no_further),
		cmocka_unit_test(test_close_neighbours_share_the_gap),
		cmocka_unit_test(test_an_unknown_span_gives_way_inside_a_known_one),
		cmocka_unit_test(test_two_files_side_by_side_give_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
