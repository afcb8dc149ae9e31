/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * To see where the options end and the command begins, we must know which of perf's options take the next
 * word as their value. If a later perf has one more, we stop early and hand on the rest as it is.
 */
#include "profile/capture/perf-arguments.h"

#include <strings.h>
#include <time.h>

#include "lib/macro.h"

#define SHORT_WITH_VALUE "CDFGcejkmoprtu"
#define SHORT_WITH_OPTIONAL_VALUE "ISz"

static const char *const own_options[] = {"help",   "json",   "limit-cache", "no-cache",
                                          "no-fix", "socket", "version",     NULL};

static const char *const long_with_value[] = {
	"affinity",
	"branch-filter",
	"call-graph",
	"cgroup",
	"clang-opt",
	"clang-path",
	"clockid",
	"control",
	"count",
	"cpu",
	"delay",
	"event",
	"filter",
	"freq",
	"max-size",
	"mmap-flush",
	"mmap-pages",
	"num-thread-synthesize",
	"off-cpu-thresh",
	"output",
	"pfm-events",
	"pid",
	"proc-map-timeout",
	"realtime",
	"setup-filter",
	"switch-max-files",
	"switch-output-event",
	"synth",
	"tid",
	"uid",
	"vmlinux",
	NULL,
};

/* Only those that matter to us, or whose name is the start of one above. */
static const char *const long_without_value[] = {
	"all-cpus",  "buildid-all",        "no-buildid", "no-buildid-cache", "off-cpu", "switch-output",
	"timestamp", "timestamp-filename", NULL,
};

static const struct {
	const char *name;
	char letter;
} letters[] = {
	{"all-cpus", 'a'},         {"cgroup", 'G'}, {"clockid", 'k'}, {"cpu", 'C'}, {"no-buildid", 'B'},
	{"no-buildid-cache", 'N'}, {"output", 'o'}, {"pid", 'p'},     {"tid", 't'}, {"uid", 'u'},
};

struct parser {
	struct perf_arguments *result;
	char **next;
	bool only_perf; /* we are past a "--" that came before all of perf's options */
};

/* A long option may be cut short. */
static const char *look_up(const char *const *names, const char *word, bool exact)
{
	size_t length = strcspn(word, "=");

	for (; *names; names++)
		if (length > 0 && strncmp(*names, word, length) == 0 && (!exact || (*names)[length] == '\0'))
			return *names;
	return NULL;
}

static void pass_to_perf(struct parser *parser, char *word)
{
	parser->result->perf[parser->result->n_perf++] = word;
}

/* Returns -1 for a name that perf will refuse. */
static int parse_clock(const char *name)
{
	static const struct {
		const char *name;
		int clock;
	} clocks[] = {
		{"monotonic", CLOCK_MONOTONIC},
		{"mono", CLOCK_MONOTONIC},
		{"monotonic_raw", CLOCK_MONOTONIC_RAW},
		{"raw", CLOCK_MONOTONIC_RAW},
		{"realtime", CLOCK_REALTIME},
		{"real", CLOCK_REALTIME},
		{"boottime", CLOCK_BOOTTIME},
		{"boot", CLOCK_BOOTTIME},
		{"tai", CLOCK_TAI},
	};

	if (name[0] >= '0' && name[0] <= '9')
		return (int)MIN(strtoul(name, NULL, 10), INT_MAX);
	if (strncasecmp(name, "CLOCK_", strlen("CLOCK_")) == 0)
		name += strlen("CLOCK_");
	for (size_t i = 0; i < ARRAY_SIZE(clocks); i++)
		if (strcasecmp(name, clocks[i].name) == 0)
			return clocks[i].clock;
	return -1;
}

static void note_option(struct parser *parser, char letter, const char *value)
{
	struct perf_arguments *result = parser->result;

	if (letter == 'o')
		result->output = value;
	else if (letter == 'p' || letter == 't')
		result->target.tasks = value;
	else if (letter == 'a' || letter == 'C' || letter == 'G' || letter == 'u')
		result->target.everything = true;
	else if (letter == 'k' && value)
		result->target.clock = parse_clock(value);
	else if (letter == 'N' || letter == 'B')
		result->no_cache |= !parser->only_perf;
}

static void take_own(struct parser *parser, char *word, bool with_value)
{
	struct perf_arguments *result = parser->result;

	result->own[result->n_own++] = word;
	if (with_value && *parser->next)
		result->own[result->n_own++] = *parser->next++;
}

static void take_long(struct parser *parser, char *word)
{
	const char *name = look_up(long_without_value, word + 2, true),
		   *own = look_up(own_options, word + 2, false);
	char *equals = strchr(word, '='), *value = equals ? equals + 1 : NULL;
	bool takes_next = false;

	if (own && !parser->only_perf) {
		take_own(parser, word, (streq(own, "socket") || streq(own, "limit-cache")) && !equals);
		return;
	}
	if (!name) {
		name = look_up((const char *const[]){"output", NULL}, word + 2, false)
		               ?: look_up(long_with_value, word + 2, false);
		takes_next = name && !equals;
	}
	name = name ?: look_up(long_without_value, word + 2, false) ?: "";
	if (takes_next && *parser->next)
		value = *parser->next++;

	for (size_t i = 0; i < ARRAY_SIZE(letters); i++)
		if (streq(name, letters[i].name))
			note_option(parser, letters[i].letter, value);
	if (streq(name, "switch-output") || streq(name, "switch-output-event") ||
	    streq(name, "timestamp-filename"))
		parser->result->in_parts = true;

	if (streq(name, "switch-max-files") && value)
		parser->result->max_parts = (uint32_t)strtoul(value, NULL, 0);
	parser->result->cache_all |= streq(name, "buildid-all");

	if (streq(name, "output")) {
		if (!value)
			take_own(parser, word, false);
		return;
	}
	pass_to_perf(parser, word);
	if (takes_next && value)
		pass_to_perf(parser, value);
}

/* Several letters may share a word, as in -agF99. */
static void take_short(struct parser *parser, char *word)
{
	char *letter = word + 1, *value = NULL;
	bool takes_next;

	if (streq(word, "-h") && !parser->only_perf) {
		take_own(parser, word, false);
		return;
	}
	for (; *letter && !strchr(SHORT_WITH_VALUE SHORT_WITH_OPTIONAL_VALUE, *letter); letter++)
		note_option(parser, *letter, NULL);
	takes_next = *letter && !letter[1] && strchr(SHORT_WITH_VALUE, *letter);
	if (takes_next && *parser->next)
		value = *parser->next++;
	else if (*letter && !takes_next)
		value = letter + 1;
	note_option(parser, *letter, value);

	if (*letter == 'o') {
		if (!value)
			take_own(parser, "-o", false);
		*letter = '\0';
		if (letter > word + 1)
			pass_to_perf(parser, word);
		return;
	}
	pass_to_perf(parser, word);
	if (takes_next && value)
		pass_to_perf(parser, value);
}

int perf_arguments_parse(int argc, char **argv, struct perf_arguments *ret)
{
	struct parser parser = {.result = ret, .next = argv + 1};
	bool has_command = false;

	*ret = (struct perf_arguments){
		.own = calloc((size_t)argc + 1, sizeof(char *)),
		.perf = calloc((size_t)argc + 1, sizeof(char *)),
		.target.clock = -1,
	};
	if (!ret->own || !ret->perf)
		return -ENOMEM;
	ret->own[ret->n_own++] = argv[0];

	while (*parser.next && (*parser.next)[0] == '-' && (*parser.next)[1]) {
		char *word = *parser.next++;

		if (streq(word, "--") && ret->n_perf == 0 && !parser.only_perf) {
			parser.only_perf = true;
		} else if (streq(word, "--")) {
			pass_to_perf(&parser, word);
			break;
		} else if (word[1] == '-') {
			take_long(&parser, word);
		} else {
			take_short(&parser, word);
		}
	}
	for (; *parser.next; has_command = true)
		pass_to_perf(&parser, *parser.next++);
	ret->target.everything |= !has_command;
	return 0;
}

void perf_arguments_done(struct perf_arguments *arguments)
{
	free(arguments->own);
	free(arguments->perf);
}
