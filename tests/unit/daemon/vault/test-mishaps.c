/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Deals the store mishaps at random, far more of them than a guest has time for, and holds it against a list
 * of what it has promised. SEED and ROUNDS in the environment choose the run.
 */
#include "tests/unit/daemon/vault/store-fixture.h"

#define N_FILES 40

static const uint32_t users[] = {0, ALICE, BOB};

/* The two masks have a bit for each user. */
static struct program {
	struct store_entry entry;
	struct content_hash hash;
	unsigned int could_read, promised;
} programs[N_FILES];

static uint64_t removals_told, promises_checked, promises_ended;
static unsigned int random_state;

static unsigned int below(unsigned int limit)
{
	return (unsigned int)rand_r(&random_state) / 16 % limit;
}

static void count_removals(int priority, const char *message)
{
	static const char start[] = "The vault removed ";

	if (strncmp(message, start, strlen(start)) == 0 && strstr(message, "--vault-max-"))
		removals_told += strtoul(message + strlen(start), NULL, 10);
}

static void record(void)
{
	for (unsigned int count = 1 + below(4); count > 0; count--) {
		struct program *program = &programs[below(N_FILES)];
		unsigned int user = below(ARRAY_SIZE(users));
		struct store_entry entry = program->entry;

		entry.recorder = ++last_recorder;
		entry.binary.uid = users[user];
		entry.payer = users[user] ?: entry.binary.owner;
		entry.readable = user == 0 || users[user] == entry.binary.owner || entry.binary.public;
		program->could_read |= (unsigned int)entry.readable << user;
		keep_entry(entry);
	}
}

static void reboot(void)
{
	store_commit(&store);
	store.config.boot.bytes[0]++;
	crash();
}

static void fill_disk(void)
{
	record();
	set_disk_full(true);
	store_commit(&store);
	set_disk_full(false);
	record();
}

static void lower_disk(void)
{
	store.config.keep_free = (struct disk_reserve){.percent = 100};
	record();
	store.config.keep_free = (struct disk_reserve){.bytes = 1};
}

static void lock(void)
{
	sqlite3 *other = lock_index();

	record();
	sqlite3_close(other);
}

static void spoil_index(void)
{
	restart();
	if (below(2))
		overwrite(INDEX_FILE, 0, "damage");
	else
		assert_int_equal(unlink(INDEX_FILE), 0);
	for (size_t i = 0; i < N_FILES; i++)
		programs[i].promised = programs[i].promised != 0;
}

static void spoil_copy(void)
{
	struct program *program = &programs[below(N_FILES)];
	const char *path = path_of_copy(&program->entry);

	wait_for_a_tick();
	if (access(path, F_OK) == 0)
		overwrite(path, 2000, "damage");
	program->promised = 0;
}

static void let_time_pass(void)
{
	if (store_commit(&store) == 0)
		pass_hours(below(6));
	tidy();
}

/* A listing may still show a damaged copy, so only what is handed out counts as promised. */
static void ask_for_all(void)
{
	for (struct program *program = programs; program < programs + N_FILES; program++) {
		unsigned int got = 0;

		for (unsigned int user = 0; user < ARRAY_SIZE(users); user++) {
			_cleanup_close_ int fd = -1;
			struct content_hash hash;

			assert_true(store_open_by_hash(&store, users[user], &program->hash, &fd) >= 0);
			if (fd < 0)
				continue;
			assert_int_equal(file_copy(fd, -1, NULL, &hash), 0);
			assert_memory_equal(&hash, &program->hash, sizeof(hash));
			got |= 1U << user;
		}
		assert_int_equal(got & ~(program->could_read | 1), 0);
		if (got != 0)
			assert_int_equal(got & program->promised, program->promised);
		promises_checked += program->promised != 0;
		promises_ended += program->promised != 0 && got == 0;
		program->promised = got;
	}
}

static unsigned int number_from(const char *variable, unsigned int preset)
{
	const char *text = getenv(variable);

	return text ? (unsigned int)strtoul(text, NULL, 10) : preset;
}

static void nothing_is_lost_or_leaked(void **state)
{
	static void (*const mishaps[])(void) = {crash,       restart,    reboot,        fill_disk, lower_disk,
	                                        spoil_index, spoil_copy, let_time_pass, tidy};
	const unsigned int rounds = number_from("ROUNDS", 150);

	random_state = number_from("SEED", 1);
	store.config.max_bytes = UINT64_C(50) * VAULT_BLOCK;
	log_set_sink(count_removals);
	for (unsigned int i = 0; i < N_FILES; i++) {
		programs[i].entry = entry_of(users[i % ARRAY_SIZE(users)], 1 + i, 1 + below(3));
		programs[i].entry.binary.public = i % 6 == 0;
		programs[i].hash = hash_of(&programs[i].entry);
	}

	for (unsigned int round = 1; round <= rounds; round++) {
		const uint64_t unexplained = promises_ended - removals_told;

		record();
		/* A lock makes the store wait, so it comes seldom. */
		(round % 50 == 0 ? lock : mishaps[below(ARRAY_SIZE(mishaps))])();
		record();
		tidy();
		ask_for_all();
		if ((int64_t)(promises_ended - removals_told - unexplained) > 0)
			fail_msg("In round %u a copy went, and the journal does not say so", round);
		assert_true(store.usage.bytes <= store.config.max_bytes);
	}
	print_message("%u rounds: %ju promises checked, of which a limit ended %ju\n", rounds,
	              (uintmax_t)promises_checked, (uintmax_t)promises_ended);
	assert_true(promises_checked > UINT64_C(10) * rounds);
}

int main(void)
{
	const struct CMUnitTest tests[] = {store_test(nothing_is_lost_or_leaked)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
