/* SPDX-License-Identifier: GPL-2.0-only */
/* Numbers entries in their true order, adds them as perf would write them, and looks at what comes out. */
#include "lib/macro.h"
#include "profile/recording/timeline.h"
#include "tests/unit/unit.h"

#define CPUS 4
#define LIMIT ((size_t)1 << 20)

struct arrivals {
	uint64_t count, misplaced;
	size_t most_blocks;
};

static size_t words_of(uint64_t number)
{
	return number % 5000 == 4999 ? TIMELINE_MAX_ENTRY / 8 : 1 + number % 7;
}

static int arrive(uint64_t time, void *entry, void *userdata)
{
	struct arrivals *arrivals = userdata;
	const uint64_t *words = entry;

	assert_int_equal(words[words_of(words[0]) - 1], words[0]);
	arrivals->misplaced += words[0] != arrivals->count++;
	return 0;
}

static void add(struct timeline *timeline, uint64_t time, uint64_t number)
{
	struct arrivals *arrivals = timeline->userdata;
	uint64_t *words;

	assert_int_equal(timeline_add(timeline, time, 8 * words_of(number), (void **)&words), 0);
	words[0] = words[words_of(number) - 1] = number;
	arrivals->most_blocks = MAX(arrivals->most_blocks, timeline->n_blocks);
}

/* The timeline must call itself inexact if and only if it was. */
static struct arrivals play(size_t rounds, size_t entries_a_round, bool mark_rounds)
{
	struct arrivals arrivals = {};
	_cleanup_(timeline_done) struct timeline timeline = {
		.handler = arrive, .userdata = &arrivals, .limit = LIMIT};

	for (size_t first = 0; first < rounds * entries_a_round; first += entries_a_round) {
		for (size_t cpu = 0; cpu < CPUS; cpu++) {
			for (size_t i = cpu; i < entries_a_round; i += CPUS)
				add(&timeline, 1 + first + i, first + i);
			/* A round may end between two rings. */
			if (cpu == 1 && mark_rounds)
				assert_int_equal(timeline_end_round(&timeline), 0);
		}
	}
	assert_int_equal(timeline_finish(&timeline), 0);
	assert_int_equal(arrivals.count, rounds * entries_a_round);
	assert_int_equal(timeline.inexact, arrivals.misplaced > 0);
	assert_true(arrivals.most_blocks * TIMELINE_MAX_ENTRY <= LIMIT);
	return arrivals;
}

static void rounds_are_put_in_order_in_little_memory(void **state)
{
	for (size_t size = 1; size <= 200; size++) {
		struct arrivals arrivals = play(200, size, true);

		assert_int_equal(arrivals.misplaced, 0);
		assert_in_range(arrivals.most_blocks, 1, 3);
	}
}

static void without_rounds_the_limit_is_met_and_the_order_kept(void **state)
{
	assert_int_equal(play(600, 1000, false).misplaced, 0);
}

static void disorder_beyond_the_limit_is_admitted(void **state)
{
	assert_true(play(1, 600000, false).misplaced > 0);
}

static void entries_without_a_time_keep_their_order(void **state)
{
	struct arrivals arrivals = {};
	_cleanup_(timeline_done) struct timeline timeline = {
		.handler = arrive, .userdata = &arrivals, .limit = LIMIT};

	for (uint64_t number = 0; number < 100000; number++)
		add(&timeline, 0, number);
	assert_int_equal(timeline_finish(&timeline), 0);
	assert_int_equal(arrivals.count, 100000);
	assert_int_equal(arrivals.misplaced, 0);
	assert_false(timeline.inexact);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rounds_are_put_in_order_in_little_memory),
		cmocka_unit_test(without_rounds_the_limit_is_met_and_the_order_kept),
		cmocka_unit_test(disorder_beyond_the_limit_is_admitted),
		cmocka_unit_test(entries_without_a_time_keep_their_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
