/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/symbols/from-jit.h"
#include "profile/symbols/jit-history.h"
#include "tests/unit/profile/symbols/names.h"

static int read_map(const char *text, struct symbol_table *table)
{
	_cleanup_fclose_ FILE *file = open_text(text);
	int r = symbols_from_jit_map(file, table);

	assert_int_equal(symbol_table_seal(table), 0);
	return r;
}

static void a_map_has_the_forms_of_node_java_and_python(void **state)
{
	_cleanup_table_ struct symbol_table table = {};

	assert_int_equal(read_map("1000 10 JS:*run /app/main.js:1:2\n"
	                          "0x0000000000002000 0x0000000000000020 int Main.run(int, long)\n"
	                          "3000 b RegExp:a\nb c\n"
	                          "4000 0 empty\n"
	                          "-5000 10 negative\n"
	                          "fffffffffffffff0 20 wraps\n"
	                          "10000000000006000 10 overflows\n",
	                          &table),
	                 0);
	assert_int_equal(table.n_symbols, 3);
	assert_string_equal(name_at(&table, 0x100f), "JS:*run /app/main.js:1:2");
	assert_string_equal(name_at(&table, 0x1010), "-");
	assert_string_equal(name_at(&table, 0x2000), "int Main.run(int, long)");
	assert_string_equal(name_at(&table, 0x300a), "RegExp:a");
}

static void a_map_from_an_editor_gives_the_same_names(void **state)
{
	const char *const maps[] = {"1000 10 run\r\n", "1000 10 run", "\357\273\2771000 10 run\n"};

	for (size_t i = 0; i < ARRAY_SIZE(maps); i++) {
		_cleanup_table_ struct symbol_table table = {};

		assert_int_equal(read_map(maps[i], &table), 1);
		assert_string_equal(name_at(&table, 0x1000), "run");
	}
}

struct dump {
	bool big_endian;
	size_t size;
	uint8_t bytes[1 << 17];
};

static void put(struct dump *dump, size_t size, uint64_t number)
{
	for (size_t i = 0; i < size; i++)
		dump->bytes[dump->size++] = (uint8_t)(number >> 8 * (dump->big_endian ? size - 1 - i : i));
}

static struct dump *begin_dump(bool big_endian, uint64_t flags)
{
	struct dump *dump = calloc(1, sizeof(*dump));

	dump->big_endian = big_endian;
	put(dump, 4, 0x4a695444);
	put(dump, 4, 1);
	put(dump, 4, 40);
	dump->size = 32;
	put(dump, 8, flags);
	return dump;
}

static void put_load(struct dump *dump, uint64_t time, uint64_t address, uint64_t size, uint64_t index,
                     const char *name)
{
	const uint64_t words[] = {time, 0, address, address, size, index};

	put(dump, 4, 0);
	put(dump, 4, 56 + strlen(name) + 1 + size);
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		put(dump, 8, words[i]);
	memcpy(dump->bytes + dump->size, name, strlen(name) + 1);
	dump->size += strlen(name) + 1 + size;
}

static void put_move(struct dump *dump, uint64_t time, uint64_t from, uint64_t to, uint64_t size,
                     uint64_t index)
{
	const uint64_t words[] = {time, 0, to, from, to, size, index};

	put(dump, 4, 1);
	put(dump, 4, 64);
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		put(dump, 8, words[i]);
}

static int read_dump(struct dump *dump, struct symbol_table *table)
{
	_cleanup_fclose_ FILE *file = fmemopen(dump->bytes, dump->size, "r");

	return symbols_from_jitdump(file, table);
}

static void a_dump_has_loads_and_moves_in_either_byte_order(void **state)
{
	for (int big_endian = 0; big_endian <= 1; big_endian++) {
		_cleanup_free_ struct dump *dump = begin_dump(big_endian, 0);
		_cleanup_table_ struct symbol_table table = {};
		_cleanup_(jit_history_done) struct jit_history history = {};

		put_load(dump, 10, 0x100000, 70000, 7, "large");
		put_load(dump, 20, 0x1000, 0x20, 8, "first");
		put_load(dump, 30, 0x2000, 0x20, 9, "second");
		put_move(dump, 40, 0x2000, 0x1000, 0x20, 9);
		put_move(dump, 50, 0x9000, 0x1000, 0x20, 99);
		put_load(dump, 60, 0x3000, 0x20, 10, "cut short");
		dump->size -= 0x25;

		assert_int_equal(read_dump(dump, &table), JITDUMP_MONOTONIC);
		assert_int_equal(jit_history_init(&history, &table, 0), 0);
		assert_int_equal(symbol_table_seal(&table), 0);
		assert_string_equal(name_at(&table, 0x100000 + 69999), "large");
		assert_string_equal(name_at(&table, jit_history_offset(&history, 0x101f, 39)), "first");
		assert_string_equal(name_at(&table, jit_history_offset(&history, 0x101f, 40)), "second");
		assert_string_equal(name_at(&table, jit_history_offset(&history, 0x101f, 50)), "-");
		assert_string_equal(name_at(&table, 0x3000), "-");
	}
}

static void a_dump_says_its_clock(void **state)
{
	_cleanup_free_ struct dump *dump = begin_dump(false, 1);
	_cleanup_table_ struct symbol_table table = {};

	assert_int_equal(read_dump(dump, &table), JITDUMP_CPU_COUNTER);
	dump->bytes[0]++;
	assert_int_equal(read_dump(dump, &table), -EBADMSG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_map_has_the_forms_of_node_java_and_python),
		cmocka_unit_test(a_map_from_an_editor_gives_the_same_names),
		cmocka_unit_test(a_dump_has_loads_and_moves_in_either_byte_order),
		cmocka_unit_test(a_dump_says_its_clock),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
