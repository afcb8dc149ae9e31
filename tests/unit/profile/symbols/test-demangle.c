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
	assert_demangles("_ZZ1fIJicEEvDpT_ENKUlvE_clEv", "f<int, char>(int, char)::{lambda()#1}::operator()");
	assert_demangles("main", "-");
	assert_demangles("_Z", "-");
	assert_demangles("", "-");
}

/* Each pair holds the one inside it twice. */
static char *make_doubling_name(const char *prefix, int depth)
{
	static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
	char *name;
	size_t size;
	FILE *out = open_memstream(&name, &size);

	fprintf(out, "_Z1fI%s1pI", prefix);
	for (int i = 0; i < depth; i++)
		fputs("S0_I", out);
	fputs("iiE", out);
	for (int i = 1; i <= depth; i++)
		fprintf(out, "S%c%c_E", digits[i / 36], digits[i % 36]);
	fputs("Evv", out);
	fclose(out);
	return name;
}

static char *fill(char name[static DEMANGLE_MAX_NAME], const char *start, char letter)
{
	size_t length = (size_t)snprintf(name, DEMANGLE_MAX_NAME, "%s", start);

	memset(name + length, letter, DEMANGLE_MAX_NAME - 1 - length);
	return name;
}

static void hostile_names_stay_as_they_are(void **state)
{
	_cleanup_free_ char *small = make_doubling_name("", 1), *large = make_doubling_name("", 60);
	_cleanup_free_ char *pack = make_doubling_name("Dp", 60);
	static char name[DEMANGLE_MAX_NAME];

	assert_demangles(small, "f<p<p<int, int>, p<int, int> > >");
	assert_demangles(large, "-");
	assert_demangles(pack, "-");

	assert_demangles(fill(name, "_Z1fIDp", 'P'), "-");
	assert_demangles(fill(name, "_R", 'I'), "-");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_read_as_in_perf),
		cmocka_unit_test(hostile_names_stay_as_they_are),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
