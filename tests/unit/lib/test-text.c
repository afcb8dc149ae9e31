/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/macro.h"
#include "lib/text.h"
#include "tests/unit/unit.h"

static void test_escape_and_back(void **state)
{
	static const char *const cases[][2] = {
		{"/usr/bin/ls", "/usr/bin/ls"},
		{"a\nb\x1b[31m\x7f", "a\\x0ab\\x1b[31m\\x7f"},
		{"\\x41", "\\\\x41"},
		{"caf\xc3\xa9 \xf0\x9f\x90\xa7", "caf\xc3\xa9 \xf0\x9f\x90\xa7"},
		{"\xff\xc3", "\\xff\\xc3"},
		{"\xc0\xaf", "\\xc0\\xaf"},          /* overlong slash */
		{"\xed\xa0\x80", "\\xed\\xa0\\x80"}, /* surrogate */
		{"\xc2\x9b", "\\xc2\\x9b"},          /* C1 control sequence introducer */
		{"\xe2\x80\xa8", "\\xe2\\x80\\xa8"}, /* line separator */
		{"\xef\xbf\xbf", "\\xef\\xbf\\xbf"}, /* noncharacter */
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		_cleanup_free_ char *escaped = text_escape(cases[i][0]);
		_cleanup_free_ char *raw = text_unescape(escaped);

		assert_string_equal(escaped, cases[i][1]);
		assert_string_equal(raw, cases[i][0]);
	}
}

static void test_cut_keeps_characters_whole(void **state)
{
	char out[4];

	text_escape_into(out, sizeof(out), "ab\xc3\xa9");
	assert_string_equal(out, "ab");
	text_escape_into(out, sizeof(out), "a\n");
	assert_string_equal(out, "a");
}

static void test_hex(void **state)
{
	unsigned char bytes[2];
	char hex[5];

	assert_int_equal(hex_decode("0aFf", bytes, sizeof(bytes)), 2);
	assert_string_equal(hex_encode(bytes, 2, hex), "0aff");
	assert_int_equal(hex_decode("0af", bytes, sizeof(bytes)), -EINVAL);
	assert_int_equal(hex_decode("0aff00", bytes, sizeof(bytes)), -EINVAL);
}

static void test_numbers(void **state)
{
	uint64_t value = 0;

	assert_int_equal(parse_u64("010", 0, 10, &value), 0);
	assert_int_equal(value, 10);
	assert_int_equal(parse_u64("11", 0, 10, &value), -ERANGE);
	assert_int_equal(parse_u64("18446744073709551616", 0, UINT64_MAX, &value), -ERANGE);
	assert_int_equal(parse_u64("-1", 0, UINT64_MAX, &value), -EINVAL);
	assert_int_equal(parse_u64("", 0, UINT64_MAX, &value), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_escape_and_back),
		cmocka_unit_test(test_cut_keeps_characters_whole),
		cmocka_unit_test(test_hex),
		cmocka_unit_test(test_numbers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
