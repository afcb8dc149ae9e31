/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/clock.h"
#include "profile/repair/start.h"
#include "tests/unit/unit.h"

#define S NS_PER_SECOND
#define HOUR (3600 * S)
#define BOOT (1000000 * S)
#define BEGAN (BOOT + HOUR) /* the true time of the first record */

/* Ten seconds, recorded a moment ago into a file that nobody has touched since. */
static struct start_evidence original(void)
{
	return (struct start_evidence){
		.now = BEGAN + 12 * S,
		.boot = BOOT,
		.first = BEGAN,
		.last = BEGAN + 10 * S,
		.lag = 8 * NS_PER_MS,
		.created = BEGAN - S / 10,
		.modified = BEGAN + 11 * S,
	};
}

static struct start_evidence copy(void)
{
	struct start_evidence evidence = original();

	evidence.created = evidence.modified = evidence.now;
	return evidence;
}

static void expect(struct start_evidence evidence, enum start_basis basis, int64_t earliest, int64_t latest)
{
	struct start start = start_from_evidence(&evidence);

	assert_int_equal(start.basis, basis);
	assert_in_range(start.ns, earliest, latest);
	assert_int_equal(start.this_boot, basis == START_FILE_TIMES || basis == START_BOOT_CLOCK);
}

static void an_original_began_after_its_creation(void **state)
{
	expect(original(), START_FILE_TIMES, BEGAN - S / 10, BEGAN);
}

static void a_later_part_began_before_its_creation(void **state)
{
	struct start_evidence evidence = original();

	evidence.created = BEGAN + S;
	expect(evidence, START_BOOT_CLOCK, BEGAN - S / 10, BEGAN);
}

static void a_copy_alone_shows_nothing(void **state)
{
	struct start_evidence evidence = copy();

	expect(evidence, START_UNKNOWN, 0, 0);
	evidence.modified = original().modified; /* cp -p */
	expect(evidence, START_UNKNOWN, 0, 0);
	evidence = copy();
	evidence.created = BOOT + S; /* cp over an old file */
	expect(evidence, START_UNKNOWN, 0, 0);
}

static void a_mapped_file_born_in_this_boot_dates_a_copy(void **state)
{
	struct start_evidence evidence = copy();

	evidence.newest_birth = evidence.newest_birth_less_delay = BOOT + S;
	expect(evidence, START_BOOT_CLOCK, BEGAN - S / 10, BEGAN);
}

static void an_older_mapped_file_gives_only_its_own_birth(void **state)
{
	struct start_evidence evidence = copy();

	evidence.newest_birth = BOOT - HOUR;
	evidence.newest_birth_less_delay = BOOT - HOUR - S;
	expect(evidence, START_MAPPED_FILE, BOOT - HOUR - S, BOOT - HOUR - S);
}

static void drift_never_makes_the_start_late(void **state)
{
	for (int64_t drift = -S; drift <= S; drift += S / 4) {
		struct start_evidence evidence = original();
		struct start start;

		evidence.now += HOUR;
		evidence.first += drift;
		evidence.last += drift;
		start = start_from_evidence(&evidence);
		assert_true(start.this_boot);
		assert_in_range(start.ns, BEGAN - 3 * S, BEGAN);
	}
}

static struct start_evidence an_hour_ahead(struct start_evidence evidence)
{
	evidence.now += HOUR;
	evidence.first += HOUR;
	evidence.last += HOUR;
	evidence.newest_birth = BEGAN - S;
	return evidence;
}

static void sleep_never_makes_the_start_late(void **state)
{
	struct start_evidence evidence = an_hour_ahead(original());

	evidence.suspended = HOUR;
	expect(evidence, START_FILE_TIMES, BEGAN - S / 10, BEGAN);
	evidence.created = evidence.modified = evidence.now;
	expect(evidence, START_BOOT_CLOCK, BEGAN - 2 * S, BEGAN);
}

static void a_clock_that_was_set_is_noticed(void **state)
{
	expect(an_hour_ahead(copy()), START_UNKNOWN, 0, 0);
}

static void records_from_the_future_are_of_another_boot(void **state)
{
	struct start_evidence evidence = original();

	evidence.now = BEGAN;
	expect(evidence, START_UNKNOWN, 0, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_original_began_after_its_creation),
		cmocka_unit_test(a_later_part_began_before_its_creation),
		cmocka_unit_test(a_copy_alone_shows_nothing),
		cmocka_unit_test(a_mapped_file_born_in_this_boot_dates_a_copy),
		cmocka_unit_test(an_older_mapped_file_gives_only_its_own_birth),
		cmocka_unit_test(drift_never_makes_the_start_late),
		cmocka_unit_test(sleep_never_makes_the_start_late),
		cmocka_unit_test(a_clock_that_was_set_is_noticed),
		cmocka_unit_test(records_from_the_future_are_of_another_boot),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
