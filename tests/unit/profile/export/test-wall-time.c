/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/export/wall-time.h"

#include "lib/clock.h"
#include "lib/macro.h"
#include "tests/unit/unit.h"

/* `date -d '2026-07-01 00:00 UTC' +%s` */
#define JULY INT64_C(1782864000)
#define HOUR INT64_C(3600)

static int64_t resolve(const char *text, int64_t near_seconds)
{
	struct wall_time time;

	assert_true(wall_time_parse(text, &time));
	return wall_time_resolve(&time, near_seconds * NS_PER_SECOND);
}

static void dates_are_local_unless_they_have_a_zone(void **state)
{
	assert_int_equal(resolve("2026-07-01", 0), (JULY - 2 * HOUR) * NS_PER_SECOND);
	assert_int_equal(resolve("2026-07-01 00:00 UTC", 0), JULY * NS_PER_SECOND);
	assert_int_equal(resolve("2026-07-01T05:30:01,25+05:30", 0), JULY * NS_PER_SECOND + 1250 * NS_PER_MS);
	assert_int_equal(resolve("@1782864000.0000000019", 0), JULY * NS_PER_SECOND + 1);
	assert_true(resolve("9999-01-01", 0) > JULY * NS_PER_SECOND);
}

static void a_time_of_day_is_the_nearest_one(void **state)
{
	int64_t midnight = JULY - 2 * HOUR;

	assert_int_equal(resolve("23:59", midnight + 60), (midnight - 60) * NS_PER_SECOND);
	assert_int_equal(resolve("00:01", midnight - 60), (midnight + 60) * NS_PER_SECOND);
}

static void nonsense_is_refused(void **state)
{
	static const char *const texts[] = {"",           "@",           "@-1",     "14",  "25:00",
	                                    "2026-02-29", "2026-07-01T", "12:00 x", "UTC", "1h"};
	struct wall_time time;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_false(wall_time_parse(texts[i], &time));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(dates_are_local_unless_they_have_a_zone),
		cmocka_unit_test(a_time_of_day_is_the_nearest_one),
		cmocka_unit_test(nonsense_is_refused),
	};

	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
