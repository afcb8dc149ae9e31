/* SPDX-License-Identifier: GPL-2.0-only */
#include <time.h>

#include "lib/macro.h"
#include "profile/capture/perf-arguments.h"
#include "tests/unit/unit.h"

struct example {
	const char *line, *own, *perf, *output, *tasks;
	bool everything, in_parts, no_cache;
};

static const char *join(char *const *words, char text[static 256])
{
	size_t length = 0;

	for (text[0] = '\0'; *words; words++)
		length += (size_t)snprintf(text + length, 256 - length, "%s%s", length ? " " : "", *words);
	return text;
}

static void check(const struct example *example)
{
	_cleanup_(perf_arguments_done) struct perf_arguments arguments = {};
	_cleanup_free_ char *line = strdup(example->line);
	char *argv[32] = {"record"}, text[256], *rest = line;
	int argc = 1;

	while (rest)
		argv[argc++] = strsep(&rest, " ");
	assert_int_equal(perf_arguments_parse(argc, argv, &arguments), 0);
	assert_string_equal(join(arguments.own + 1, text), example->own);
	assert_string_equal(join(arguments.perf, text), example->perf);
	assert_string_equal(arguments.output ?: "none", example->output ?: "none");
	assert_string_equal(arguments.target.tasks ?: "none", example->tasks ?: "none");
	assert_int_equal(arguments.target.everything, example->everything);
	assert_int_equal(arguments.in_parts, example->in_parts);
	assert_int_equal(arguments.no_cache, example->no_cache);
}

static void test_arguments(void **state)
{
	static const struct example examples[] = {
		{"-a -g sleep 1", "", "-a -g sleep 1", .everything = true},
		{"-g -- ./app -o x --json", "", "-g -- ./app -o x --json"},
		{"./app --json -a", "", "./app --json -a"},
		{"-o f --no-fix -- -g -- ./app", "--no-fix", "-g -- ./app", "f"},
		{"--out=f --no-c --socket s -- -N ./app", "--no-c --socket s", "-N ./app", "f"},
		{"-- -o f ./app", "", "./app", "f"},
		{"-ago f --json -F 99 true", "--json", "-ag -F 99 true", "f", .everything = true},
		{"-gof true", "", "-g true", "f"},
		{"-e -o true", "", "-e -o true"},
		{"-ecpu-clock -N true", "", "-ecpu-clock -N true", .no_cache = true},
		{"--call-graph dwarf -o - true", "", "--call-graph dwarf true", "-"},
		{"--call dwarf --pid 1,2 sleep 1", "", "--call dwarf --pid 1,2 sleep 1", .tasks = "1,2"},
		{"-z -p7 true", "", "-z -p7 true", .tasks = "7"},
		{"--off-cpu true -o f", "", "--off-cpu true -o f"},
		{"--switch-output true -o f", "", "--switch-output true -o f", .in_parts = true},
		{"--timestamp-f true", "", "--timestamp-f true", .in_parts = true},
		{"--timestamp true", "", "--timestamp true"},
		{"--limit-cache 5 -g true", "--limit-cache 5", "-g true"},
		{"-g", "", "-g", .everything = true},
		{"-g -o", "-o", "-g", .everything = true},
	};

	for (size_t i = 0; i < ARRAY_SIZE(examples); i++)
		check(&examples[i]);
}

static void test_the_clock(void **state)
{
	static const struct {
		char *word;
		int clock;
	} examples[] = {{"-g", -1},
	                {"-kmono", CLOCK_MONOTONIC},
	                {"-gk1", CLOCK_MONOTONIC},
	                {"--clockid=CLOCK_BOOTTIME", CLOCK_BOOTTIME}};

	for (size_t i = 0; i < ARRAY_SIZE(examples); i++) {
		_cleanup_(perf_arguments_done) struct perf_arguments arguments = {};

		assert_int_equal(
			perf_arguments_parse(2, (char *[]){"record", examples[i].word, NULL}, &arguments), 0);
		assert_int_equal(arguments.target.clock, examples[i].clock);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(test_arguments),
	                                   cmocka_unit_test(test_the_clock)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
