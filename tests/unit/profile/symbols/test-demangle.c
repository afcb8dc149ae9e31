/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/symbols/demangle.h"
#include "tests/unit/profile/symbols/names.h"

static void assert_demangles(const char *name, const char *expected)
{
	_cleanup_free_ char *shown = symbol_demangle(name);

	assert_string_equal(shown ?: "-", expected);
}

static void names_read_as_in_perf(void **state)
{
	assert_demangles("_ZN2v88internal4Heap4SizeEv", "v8::internal::Heap::Size");
	assert_demangles("_ZNSt6vectorIiSaIiEE9push_backERKi.isra.0",
	                 "std::vector<int, std::allocator<int> >::push_back");
	assert_demangles("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write");
	assert_demangles("_RNvCs1234_7mycrate3run", "mycrate::run");
	assert_demangles("main", "-");
	assert_demangles("_Z", "-");
	assert_demangles("", "-");
}

/* Each pair holds the one before it twice. */
static void write_doubling_types(FILE *out)
{
	static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";

	fputs("1pIiiE", out);
	for (int i = 1; i < 60; i++)
		fprintf(out, "S0_IS%c%c_S%c%c_E", digits[i / 36], digits[i % 36], digits[i / 36],
		        digits[i % 36]);
}

static void hostile_names_stay_as_they_are(void **state)
{
	static char name[DEMANGLE_MAX_NAME];
	_cleanup_fclose_ FILE *out = fmemopen(name, sizeof(name), "w");

	fputs("_Z1fI", out);
	write_doubling_types(out);
	fputs("Evv", out);
	fflush(out);
	assert_demangles(name, "-");

	memset(name, 'P', sizeof(name) - 1);
	memcpy(name, "_Z1fI", 5);
	assert_demangles(name, "-");
	memset(name, 'I', sizeof(name) - 1);
	memcpy(name, "_R", 2);
	assert_demangles(name, "-");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_read_as_in_perf),
		cmocka_unit_test(hostile_names_stay_as_they_are),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
