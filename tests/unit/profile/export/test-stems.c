/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/export/stems.h"

#include "lib/macro.h"
#include "tests/unit/unit.h"

static void check(void (*stem)(char *), const char *name, const char *expected)
{
	_cleanup_free_ char *copy = strdup(name);

	stem(copy);
	assert_string_equal(copy, expected);
}

static void symbols_lose_what_compilers_append(void **state)
{
	check(stem_of_symbol, "hash.lto_priv.0", "hash");
	check(stem_of_symbol, "hash.constprop.0.isra.0.cold", "hash");
	check(stem_of_symbol, "_Z4hashv.__uniq.1234.llvm.9D1C9369", "_Z4hashv");
	check(stem_of_symbol, "_ZN4core3fmt..Debug3fmt17h0123456789abcdefE.llvm.1",
	      "_ZN4core3fmt..Debug3fmt17h0123456789abcdefE");
	check(stem_of_symbol, "memcpy@@GLIBC_2.14", "memcpy@@GLIBC_2.14");
	check(stem_of_symbol, "cold", "cold");
	check(stem_of_symbol, ".cold", ".cold");
	check(stem_of_symbol, "__x86.get_pc_thunk.bx", "__x86.get_pc_thunk.bx");
	check(stem_of_symbol, "Matrix.ADD", "Matrix.ADD");
}

static void v8_names_lose_tier_and_position(void **state)
{
	check(stem_of_jit_name, "JS:*render /srv/app.js:12:5", "JS:render /srv/app.js");
	check(stem_of_jit_name, "LazyCompile:~render /srv/app.js:14", "JS:render /srv/app.js");
	check(stem_of_jit_name, "JS:^ /srv/app.js:12:5", "JS: /srv/app.js:12:5");
	check(stem_of_jit_name, "int Work.collatz(long)", "int Work.collatz(long)");
}

static void files_lose_their_version(void **state)
{
	check(stem_of_file_name, "libz.so.1.2.13", "libz.so");
	check(stem_of_file_name, "app (deleted)", "app");
}

static void threads_lose_their_numbers(void **state)
{
	check(stem_of_comm, "pool-12-thread-3", "pool-*-thread-*");
	check(stem_of_comm, "python3-", "python3-");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(symbols_lose_what_compilers_append),
		cmocka_unit_test(v8_names_lose_tier_and_position),
		cmocka_unit_test(files_lose_their_version),
		cmocka_unit_test(threads_lose_their_numbers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
