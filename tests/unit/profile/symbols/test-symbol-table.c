/* SPDX-License-Identifier: GPL-2.0-only */
/* Random claims, judged by going through all of them for each address. */
#include "profile/symbols/jit-history.h"
#include "tests/unit/profile/symbols/names.h"

#define ROUNDS 300
#define MAX_CLAIMS 40
#define ADDRESSES 200
#define TIMES 20

struct trial {
	struct symbol_table table;
	struct symbol_claim claims[MAX_CLAIMS]; /* each is named after its index */
	int n_claims;
};

static void make_trial(struct trial *trial, unsigned seed)
{
	*trial = (struct trial){.n_claims = rand_r(&seed) % MAX_CLAIMS};
	for (int i = 0; i < trial->n_claims; i++) {
		struct symbol_claim *claim = &trial->claims[i];
		char name[16];

		snprintf(name, sizeof(name), "%d", i);
		claim->name = (uint32_t)symbol_table_add_strings(&trial->table, name, strlen(name));
		claim->start = (uint64_t)(rand_r(&seed) % (ADDRESSES - 40));
		claim->size = (uint64_t)(rand_r(&seed) % (i % 5 == 0 ? 40 : 8));
		claim->time = (uint64_t)(rand_r(&seed) % TIMES);
		assert_int_equal(symbol_table_claim(&trial->table, *claim), 0);
	}
}

static bool covers(const struct symbol_claim *claim, uint64_t address)
{
	return address >= claim->start && address < claim->start + claim->size;
}

static int index_at(const struct trial *trial, uint64_t address)
{
	const struct symbol *symbol = symbol_table_find(&trial->table, address);

	return symbol ? atoi(symbol->name) : -1;
}

static void the_last_claim_wins(void **state)
{
	for (unsigned round = 0; round < ROUNDS; round++) {
		struct trial trial;

		make_trial(&trial, round);
		assert_int_equal(symbol_table_seal(&trial.table), 0);
		for (uint64_t address = 0; address < ADDRESSES; address++) {
			int last = trial.n_claims - 1;

			while (last >= 0 && !covers(&trial.claims[last], address))
				last--;
			assert_int_equal(index_at(&trial, address), last);
		}
		symbol_table_done(&trial.table);
	}
}

static void a_sample_gets_the_function_of_its_time(void **state)
{
	for (unsigned round = 0; round < ROUNDS; round++) {
		struct jit_history history;
		struct trial trial;

		make_trial(&trial, round);
		assert_int_equal(jit_history_init(&history, &trial.table, round % 3), 0);
		assert_int_equal(symbol_table_seal(&trial.table), 0);
		assert_false(trial.table.had_overlaps);
		for (uint64_t i = 0; i < ADDRESSES * TIMES; i++) {
			uint64_t address = i / TIMES, time = i % TIMES;
			int found = index_at(&trial, jit_history_offset(&history, address, time));
			int latest = -1, earliest = -1;

			for (int k = 0; k < trial.n_claims; k++) {
				const struct symbol_claim *claim = &trial.claims[k];

				if (!covers(claim, address))
					continue;
				if (claim->time <= time &&
				    (latest < 0 || claim->time >= trial.claims[latest].time))
					latest = k;
				if (earliest < 0 || claim->time < trial.claims[earliest].time)
					earliest = k;
			}
			/* Code can run a moment before its JIT has told of it. */
			if (latest >= 0 || found >= 0)
				assert_int_equal(found, latest >= 0 ? latest : earliest);
		}
		jit_history_done(&history);
		symbol_table_done(&trial.table);
	}
}

static void without_times_a_reused_address_has_no_name(void **state)
{
	for (unsigned round = 0; round < ROUNDS; round++) {
		struct trial trial;

		make_trial(&trial, round);
		assert_int_equal(jit_history_drop_reused(&trial.table), 0);
		assert_int_equal(symbol_table_seal(&trial.table), 0);
		for (uint64_t address = 0; address < ADDRESSES; address++) {
			int n_covering = 0, only = -1;

			for (int k = 0; k < trial.n_claims; k++)
				if (covers(&trial.claims[k], address))
					only = ++n_covering == 1 ? k : -1;
			assert_int_equal(index_at(&trial, address), only);
		}
		symbol_table_done(&trial.table);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_last_claim_wins),
		cmocka_unit_test(a_sample_gets_the_function_of_its_time),
		cmocka_unit_test(without_times_a_reused_address_has_no_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
