/* SPDX-License-Identifier: GPL-2.0-only */
#include <inttypes.h>

#include "cli/analysis.h"
#include "cli/repair-options.h"
#include "repair/perf-cache.h"
#include "repair/write.h"

enum {
	OPTION_ALL = OPTION_FIRST_FREE,
	OPTION_CACHE,
};

/* Returns NULL if nothing changes. The start goes in because the new file's times no longer show it. */
static const struct stats *update_stats(const struct analysis *analysis)
{
	struct stats *stats = &analysis->recording.perfdata->stats;

	if (analysis->outcome.with_id == 0)
		return NULL;
	stats->fixed += analysis->outcome.with_id;
	if (analysis->start.this_boot) {
		stats->start_ns = analysis->start.ns;
		stats->end_ns = analysis->start.end_ns;
		stats->boot = boot_id_current();
	}
	return stats;
}

/* `cached` is negative without --cache. */
static int print_result(const struct analysis *analysis, int cached, FILE *out)
{
	const struct outcome *outcome = &analysis->outcome;

	if (arg_json) {
		_cleanup_json_ json_object *object = json_new_object();

		outcome_set_repair_json(outcome, object);
		start_set_json(&analysis->start, object);
		json_set_u64(object, "cached", (uint64_t)MAX(cached, 0));
		fprintf(out, "%s\n", json_format(object));
		return 0;
	}

	fprintf(out, "Fixed %" PRIu64 " of %" PRIu64 "\n", outcome->with_id,
	        outcome->with_id + outcome->without_id);
	if (cached >= 0)
		fprintf(out, "Files in perf's build ID cache: %d\n", cached);
	return outcome_print(outcome, out);
}

static int fix(const char *input, const char *output, const struct resolve_options *options, bool cache)
{
	_cleanup_analysis_ struct analysis analysis = ANALYSIS_INIT;
	FILE *out = output_is_stdout(output) ? stderr : stdout;
	int r, cached = -1;

	r = analysis_run(&analysis, input, cache ? SCAN_SAMPLES_ALL : SCAN_MAPPINGS, options);
	if (r < 0)
		return r;
	if (!output && analysis.recording.spooled)
		return usage_error("%s is a stream and cannot be replaced; give -o", input);
	r = write_repaired(&analysis.scan, update_stats(&analysis), input, output);
	if (r < 0)
		return r;
	if (cache)
		cached = cache_add_sampled(&analysis.scan);
	r = print_result(&analysis, cached, out);
	return cache && cached < 0 ? cached : r;
}

static int run(int argc, char **argv)
{
	static const struct option long_options[] = {
		RESOLVE_OPTIONS,
		{"output", required_argument, NULL, 'o'},
		{"all", no_argument, NULL, OPTION_ALL},
		{"cache", no_argument, NULL, OPTION_CACHE},
		{},
	};
	const char *input = "perf.data", *output = NULL;
	struct resolve_options options = {};
	bool cache = false;
	int r;

	while ((r = verb_getopt(argc, argv, "i:o:v", long_options)) >= 0) {
		if (r == 'o')
			output = optarg;
		else if (r == OPTION_ALL)
			options.plain = true;
		else if (r == OPTION_CACHE)
			cache = true;
		else
			resolve_options_take(&options, &input, r);
	}
	r = resolve_options_finish(&options, argc, argv);
	if (r != 0)
		return r;

	if (!output && streq(input, "-"))
		output = "-";
	if (output && streq(output, "-") && isatty(STDOUT_FILENO))
		return usage_error("Will not write a recording to a terminal; give -o FILE");
	return fix(input, output, &options, cache);
}

const struct verb verb_fix = {
	.name = "fix",
	.summary = "Put the missing build IDs into a recording",
	.arguments = "[-i FILE] [-o FILE] [OPTIONS]",
	.help = INPUT_HELP
	"  -o, --output=FILE    Write here and leave the input; - is standard output\n"
	"      --all            Also turn MMAP records into MMAP2 records with IDs\n"
	"      --cache          Add the sampled binaries to perf's build ID cache\n" RESOLVE_HELP,
	.run = run,
};
