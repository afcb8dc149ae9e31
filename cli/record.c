/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/pipeline/record.h"

#include <inttypes.h>

#include "cli/show/names.h"
#include "cli/show/outcome.h"
#include "cli/verb.h"
#include "lib/log.h"

enum {
	OPTION_NO_FIX = 0x100,
	OPTION_NO_CACHE,
	OPTION_LIMIT_CACHE,
};

static uint64_t count_missing(const struct record_result *result)
{
	return counts_missing(&result->analysis->scan.counts) + result->fixed_in_stream;
}

static void print_json(const struct record_result *result)
{
	const struct analysis *analysis = result->analysis;
	const struct stats *stats = &analysis->recording.perfdata->stats;
	_cleanup_json_ json_object *object = json_new_object();
	FILE *out = output_is_stdout(result->path) ? stderr : stdout;

	json_set_text(object, "path", result->path);
	names_set_json(&analysis->coverage, object);
	json_set_u64_or_null(object, "faults", stats->has_faults, stats->faults);
	json_set_u64_or_null(object, "lost", stats->has_lost, stats->lost);
	json_set_u64(object, "missing", count_missing(result));
	outcome_set_repair_json(&analysis->outcome, object);
	json_set_u64(object, "fixed", analysis->outcome.with_id + result->fixed_in_stream);
	json_set_u64(object, "cached", analysis->kept.binaries);
	fprintf(out, "%s\n", json_format(object));
	fflush(out);
}

static int print_text(const struct record_options *options, const struct record_result *result)
{
	const struct analysis *analysis = result->analysis;
	const struct stats *stats = &analysis->recording.perfdata->stats;
	uint64_t missing = count_missing(result);
	char headline[HEADLINE_SIZE], name[PATH_MAX] = "";
	int r;

	if (result->is_part)
		text_escape_into(name, sizeof(name), result->path);
	fprintf(stderr, "[ buildidctl: %s%s%s ]\n", name, name[0] ? ": " : "",
	        names_headline(&analysis->coverage, headline));
	r = names_print_risks(&analysis->coverage, stderr);
	if (r < 0)
		return r;

	if (stats->has_faults)
		fprintf(stderr, "[ buildidctl: Failed to parse %" PRIu64 " build ids ]\n", stats->faults);
	else
		fprintf(stderr, "[ buildidctl: The fault count is unknown: %s ]\n", result->why_no_faults);
	if (stats->has_faults && missing > stats->faults)
		fprintf(stderr,
		        "[ buildidctl: Missing for other reasons: %" PRIu64 ", which makes %" PRIu64 " ]\n",
		        missing - stats->faults, missing);
	if (stats->lost > 0)
		fprintf(stderr, "[ buildidctl: Lost %" PRIu64 " chunks ]\n", stats->lost);
	if (options->fix)
		fprintf(stderr, "[ buildidctl: Fixed %" PRIu64 " of %" PRIu64 " ]\n",
		        analysis->outcome.with_id + result->fixed_in_stream, missing);
	else
		fprintf(stderr, "[ buildidctl: Left %" PRIu64 " without a build id ]\n", missing);
	return outcome_print(&analysis->outcome, stderr);
}

static int print_result(const struct record_result *result, void *options)
{
	if (!arg_json)
		return print_text(options, result);
	print_json(result);
	return 0;
}

static int run(int argc, char **argv)
{
	static const struct option long_options[] = {
		{"output", required_argument, NULL, 'o'},
		{"no-fix", no_argument, NULL, OPTION_NO_FIX},
		{"no-cache", no_argument, NULL, OPTION_NO_CACHE},
		{"limit-cache", required_argument, NULL, OPTION_LIMIT_CACHE},
		{},
	};
	_cleanup_(perf_arguments_done) struct perf_arguments arguments = {};
	struct record_options options = {
		.arguments = &arguments, .fix = true, .report = print_result, .userdata = &options};
	uint64_t limit_mib = 0;
	int r;

	if (perf_arguments_parse(argc, argv, &arguments) < 0)
		return log_oom();
	options.output = arguments.output ?: "perf.data";
	options.keep = !arguments.no_cache;
	while ((r = verb_getopt(arguments.n_own, arguments.own, "+o:", long_options)) >= 0) {
		if (r == OPTION_NO_FIX)
			options.fix = false;
		else if (r == OPTION_NO_CACHE)
			options.keep = false;
		else if (r == OPTION_LIMIT_CACHE && parse_u64(optarg, 1, UINT32_MAX, &limit_mib) < 0)
			return usage_error("--limit-cache takes a number of MiB, not '%s'", optarg);
	}
	options.max_cache_bytes = limit_mib << 20;
	if (arguments.n_perf == 0)
		return usage_error("Say what to record, as in 'buildidctl record -g ./app'");
	if (streq(options.output, "-") && isatty(STDOUT_FILENO))
		return usage_error("Will not write a recording to a terminal; give -o FILE");
	options.socket = arg_socket;
	return record_run(&options);
}

const struct verb verb_record = {
	.name = "record",
	.summary = "Run 'perf record', repair the recording and keep its binaries",
	.arguments = "[OPTIONS] [PERF_RECORD_OPTIONS] [--] [COMMAND...]",
	.help = "  -o, --output=FILE      The recording (perf.data); - is standard output\n"
		"      --no-fix           Store the stats, but leave the records as they are\n"
		"      --no-cache         Do not add the sampled binaries to perf's build ID cache\n"
		"      --limit-cache=MIB  Remove what has gone unneeded the longest, if the cache is larger\n",
	.run = run,
};
