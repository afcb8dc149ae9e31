/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/symbols/from-kallsyms.h"
#include "tests/unit/profile/symbols/names.h"

static const char listing[] = "0000000000000000 A fixed_percpu_data\n"
			      "ffffffff81000000 T _stext\n"
			      "ffffffff81000000 T _text\n"
			      "ffffffff81000100 t __do_sys_getpid\n"
			      "ffffffff81000100 T __x64_sys_getpid\n"
			      "ffffffff81000200 W weak\n"
			      "ffffffff81000300 T _etext\n"
			      "ffffffff82000000 D data\n"
			      "ffffffffc0200040 t late\t[ext4]\n"
			      "ffffffffc0200000 T early\t[ext4]\n"
			      "ffffffffc0100000 t only\t[xfs]\n"
			      "ffffffffc0300000 t bpf_prog_0123_gone\t[bpf]\n";

static int read_listing(const char *text, struct kallsyms *kallsyms, struct symbol_table *table)
{
	_cleanup_fclose_ FILE *file = open_text(text);

	return symbols_from_kallsyms(file, kallsyms, table) ?: symbol_table_seal(table);
}

static void a_function_ends_at_the_next_symbol(void **state)
{
	_cleanup_table_ struct symbol_table table = {};
	struct kallsyms kallsyms = {.anchor = "_stext"};

	assert_int_equal(read_listing(listing, &kallsyms, &table), 0);
	assert_int_equal(kallsyms.anchor_address, 0xffffffff81000000);
	assert_string_equal(name_at(&table, 0xffffffff810001ff), "__x64_sys_getpid");
	assert_string_equal(name_at(&table, 0xffffffff81000200), "weak");
	assert_string_equal(name_at(&table, 0xffffffff81000300), "-");
	assert_string_equal(name_at(&table, 0xffffffff82000000), "-");
	assert_string_equal(name_at(&table, 0xffffffffc020003f), "early");
	assert_string_equal(name_at(&table, 0xffffffffc0200040), "late");
	assert_string_equal(name_at(&table, 0xffffffffc0100fff), "only");
	assert_string_equal(name_at(&table, 0xffffffffc0180000), "-");
	assert_string_equal(name_at(&table, 0xffffffffc0300000), "-");

	assert_true(kallsyms_has_module(&kallsyms, &table, "ext4", 0xffffffffc0200000));
	assert_false(kallsyms_has_module(&kallsyms, &table, "ext4", 0xffffffffc0100000));
	assert_false(kallsyms_has_module(&kallsyms, &table, "ext4", 0xffffffffc0201000));
	free(kallsyms.modules);
}

static void the_modules_of_another_boot_are_left_out(void **state)
{
	_cleanup_table_ struct symbol_table table = {};
	struct kallsyms kallsyms = {.anchor = "_text", .skip_modules = true};

	assert_int_equal(read_listing(listing, &kallsyms, &table), 0);
	assert_string_equal(name_at(&table, 0xffffffff81000200), "weak");
	assert_string_equal(name_at(&table, 0xffffffffc0200000), "-");
	assert_int_equal(kallsyms.n_modules, 0);
}

static void hidden_addresses_are_an_error(void **state)
{
	_cleanup_table_ struct symbol_table table = {};
	struct kallsyms kallsyms = {.anchor = "_text"};

	assert_int_equal(read_listing("0000000000000000 T _text\n", &kallsyms, &table), -EACCES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_function_ends_at_the_next_symbol),
		cmocka_unit_test(the_modules_of_another_boot_are_left_out),
		cmocka_unit_test(hidden_addresses_are_an_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
