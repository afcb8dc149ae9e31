/* SPDX-License-Identifier: GPL-2.0-only */
/* Compares the timeline with a model that has a cell for each address and sees the steps in order. */
#include "lib/macro.h"
#include "profile/recording/timeline.h"
#include "tests/unit/unit.h"

#define PIDS 6
#define ADDRESSES 64
#define FILES 5
#define CPUS 4

struct world {
	unsigned seed;
	struct hits file_hits[FILES];
	uint64_t expected[FILES];
	struct hits *cells[PIDS][ADDRESSES];
};

static unsigned draw(struct world *world, unsigned below)
{
	return (unsigned)rand_r(&world->seed) % below;
}

static struct step next_step(struct world *world, uint64_t time)
{
	struct step step = {.time = time, .pid = draw(world, PIDS), .value = draw(world, ADDRESSES)};
	struct hits **cells = world->cells[step.pid];
	unsigned choice = draw(world, 20);

	if (choice == 0) {
		step.kind = draw(world, 2) ? STEP_EXEC : STEP_EXIT;
		memset(cells, 0, sizeof(world->cells[0]));
	} else if (choice == 1) {
		step.kind = STEP_FORK;
		step.value = (step.pid + 1 + draw(world, PIDS - 1)) % PIDS;
		memcpy(cells, world->cells[step.value], sizeof(world->cells[0]));
	} else if (choice < 8) {
		step.kind = STEP_MAP;
		step.end = step.value + draw(world, ADDRESSES + 1 - step.value);
		step.hits = draw(world, 3) ? &world->file_hits[draw(world, FILES)] : NULL;
		for (uint64_t address = step.value; address < step.end; address++)
			cells[address] = step.hits;
	} else {
		step.kind = STEP_USER_SAMPLE;
		if (cells[step.value])
			world->expected[cells[step.value] - world->file_hits]++;
	}
	return step;
}

/* Returns whether the timeline calls itself exact. If it does, it has to be. */
static bool play(unsigned seed, size_t rounds, size_t steps_a_round)
{
	_cleanup_(timeline_done) struct timeline timeline = {};
	_cleanup_free_ struct step *steps = calloc(steps_a_round, sizeof(*steps));
	struct world world = {.seed = seed};
	uint64_t time = 1;

	assert_int_equal(timeline_init(&timeline), 0);
	for (size_t round = 0; round < rounds; round++) {
		for (size_t i = 0; i < steps_a_round; i++)
			steps[i] = next_step(&world, time++);
		for (size_t cpu = 0; cpu < CPUS; cpu++) {
			for (size_t i = cpu; i < steps_a_round; i += CPUS)
				*timeline_add(&timeline, steps[i].time) = steps[i];
			/* A round may end between two rings. */
			if (cpu == 1 && seed > 0)
				timeline_end_round(&timeline);
		}
	}
	timeline_finish(&timeline);

	assert_false(timeline.failed);
	for (size_t i = 0; i < FILES && !timeline.inexact; i++) {
		assert_true(world.expected[i] > 0);
		assert_int_equal(world.file_hits[i].samples, world.expected[i]);
	}
	return !timeline.inexact;
}

static void rounds_are_put_in_order(void **state)
{
	for (unsigned seed = 1; seed <= 100; seed++)
		assert_true(play(seed, 100, 20 + seed));
}

static void without_rounds_the_queue_overflows_and_stays_exact(void **state)
{
	assert_true(play(0, 600, 1000));
}

static void disorder_beyond_the_queue_is_admitted(void **state)
{
	assert_false(play(0, 1, 600000));
}

static void children_share_the_mappings_of_their_parent(void **state)
{
	_cleanup_(spaces_done) struct spaces spaces = {};
	struct hits inherited = {}, own = {};

	/* Downwards, as the kernel hands addresses out. */
	for (uint64_t i = 100000; i > 0; i--)
		assert_int_equal(spaces_map(&spaces, 1, 2 * i, 2 * i + 1, &inherited), 0);
	for (uint32_t pid = 2; pid < 2002; pid++) {
		assert_int_equal(spaces_fork(&spaces, pid, 1), 0);
		assert_int_equal(spaces_map(&spaces, pid, 2 * (uint64_t)pid, 2 * (uint64_t)pid + 1, &own), 0);
	}
	for (uint32_t pid = 1; pid < 2002; pid++)
		spaces_sample(&spaces, pid, 1000);
	assert_int_equal(own.samples, 1);
	assert_int_equal(inherited.samples, 2000);
	assert_true(spaces.pool.n_nodes < 400000);
}

static void too_many_ranges_meet_the_limit(void **state)
{
	_cleanup_(spaces_done) struct spaces spaces = {};
	struct hits hits = {};

	spaces.pool.n_nodes = RANGES_MAX_NODES - 10;
	for (uint64_t i = 0; i < 10; i++)
		assert_int_equal(spaces_map(&spaces, 1, i, i + 1, &hits), 0);
	assert_int_equal(spaces_fork(&spaces, 2, 1), 0);
	assert_int_equal(spaces_map(&spaces, 2, 10, 11, &hits), -E2BIG);
}

static void add_map(struct timeline *timeline, uint32_t pid, uint64_t start, struct hits *hits)
{
	*timeline_add(timeline, 0) =
		(struct step){.kind = STEP_MAP, .pid = pid, .value = start, .end = start + 10, .hits = hits};
}

static void add_sample(struct timeline *timeline, uint32_t pid, const uint64_t *chain, size_t length,
                       bool hidden)
{
	struct sample sample = {
		.chain = (const uint8_t *)chain, .chain_length = length, .hidden_callers = hidden};
	struct step *step = timeline_add(timeline, 0);

	*step = (struct step){.kind = STEP_KERNEL_SAMPLE, .pid = pid, .value = 105};
	timeline_set_callers(timeline, step, BYTE_ORDER == BIG_ENDIAN ? ORDER_BIG : ORDER_LITTLE, &sample);
}

static void callers_are_needed_and_other_files_are_not(void **state)
{
	static const uint64_t chain[] = {PERF_CONTEXT_KERNEL, 105, 115, PERF_CONTEXT_USER, 5, 99, 25};
	struct hits kernel = {}, module = {}, files[3] = {}, unwound = {}, mapped_later = {};
	_cleanup_(timeline_done) struct timeline timeline = {};

	assert_int_equal(timeline_init(&timeline), 0);
	add_map(&timeline, KERNEL_PID, 100, &kernel);
	add_map(&timeline, KERNEL_PID, 110, &module);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		add_map(&timeline, 1, 10 * i, &files[i]);
	add_sample(&timeline, 1, chain, ARRAY_SIZE(chain), false);
	add_map(&timeline, 2, 0, &unwound);
	add_sample(&timeline, 2, NULL, 0, true);
	add_map(&timeline, 2, 10, &mapped_later);
	timeline_finish(&timeline);

	assert_int_equal(kernel.samples, 2);
	assert_int_equal(module.samples + files[0].samples, 0);
	assert_true(module.needed && files[0].needed && files[2].needed && unwound.needed);
	assert_false(files[1].needed || mapped_later.needed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rounds_are_put_in_order),
		cmocka_unit_test(without_rounds_the_queue_overflows_and_stays_exact),
		cmocka_unit_test(disorder_beyond_the_queue_is_admitted),
		cmocka_unit_test(children_share_the_mappings_of_their_parent),
		cmocka_unit_test(too_many_ranges_meet_the_limit),
		cmocka_unit_test(callers_are_needed_and_other_files_are_not),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
