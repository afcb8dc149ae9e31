/* SPDX-License-Identifier: GPL-2.0-only */
#include <inttypes.h>

#include "cli/repair-options.h"
#include "cli/show/names.h"
#include "cli/show/outcome.h"
#include "profile/pipeline/keep.h"

enum {
	OPTION_ALL = OPTION_FIRST_FREE,
	OPTION_CACHE,
};

struct fix_job {
	struct repair_options options;
	const char *output;
	bool cache;
};

static void fix_job_done(struct fix_job *job)
{
	repair_options_done(&job->options);
}

static void print_json(const struct fix_job *job, const struct analysis *analysis, FILE *out)
{
	_cleanup_json_ json_object *object = json_new_object();

	json_set_text(object, "path", analysis->recording.name);
	outcome_set_repair_json(&analysis->outcome, object);
	start_set_json(&analysis->start, object);
	json_set_u64(object, "cached", analysis->kept.binaries);
	if (job->cache)
		names_set_json(&analysis->coverage, object);
	fprintf(out, "%s\n", json_format(object));
}

static int print_text(const struct fix_job *job, const struct analysis *analysis, FILE *out)
{
	const struct outcome *outcome = &analysis->outcome;
	char headline[HEADLINE_SIZE];
	int r;

	fprintf(out, "Fixed %" PRIu64 " of %" PRIu64 "\n", outcome->with_id,
	        outcome->with_id + outcome->without_id);
	if (job->cache && analysis->kept.error == 0)
		fprintf(out, "Files in perf's build ID cache: %zu\n", analysis->kept.binaries);
	r = outcome_print(outcome, out);
	if (r < 0 || !job->cache)
		return r;
	fprintf(out, "\n%s.\n", names_headline(&analysis->coverage, headline));
	r = names_print_risks(&analysis->coverage, out);
	return MIN(r, 0);
}

static int keep(struct analysis *analysis, const struct repair_options *options, const char *output)
{
	const struct places_config places = {.options = &options->resolve, .downloader = options->downloader};
	const struct keep_options keeping = {.target = options->resolve.cache,
	                                     .output = streq(output, "-") ? NULL : output};

	return analysis_take_stock(analysis, &places) ?: analysis_keep(analysis, &keeping);
}

static int fix(const char *input, void *userdata)
{
	_cleanup_analysis_ struct analysis analysis = ANALYSIS_INIT;
	const struct fix_job *job = userdata;
	const struct repair_options *options = &job->options;
	FILE *out = output_is_stdout(job->output) ? stderr : stdout;
	int r;

	r = analysis_run(&analysis, input, job->cache ? SCAN_SAMPLES_ALL : SCAN_MAPPINGS, &options->resolve);
	if (r < 0)
		return r;
	if (!job->output && analysis.recording.spooled)
		return usage_error("%s is a stream and cannot be replaced; give -o", input);
	r = job->cache ? keep(&analysis, options, job->output ?: input) : 0;
	if (r < 0)
		return r;
	r = analysis_write(&analysis,
	                   &(struct write_options){.input = input,
	                                           .output = job->output,
	                                           .id_table = job->cache || options->resolve.plain});
	if (r >= 0 && job->cache)
		r = analysis_measure(&analysis);
	if (r < 0)
		return r;

	if (arg_json)
		print_json(job, &analysis, out);
	else
		r = print_text(job, &analysis, out);
	return analysis.kept.error ?: r;
}

static int run(int argc, char **argv)
{
	static const struct option long_options[] = {
		REPAIR_OPTIONS,
		DEBUGINFOD_OPTION,
		{"output", required_argument, NULL, 'o'},
		{"all", no_argument, NULL, OPTION_ALL},
		{"cache", no_argument, NULL, OPTION_CACHE},
		{},
	};
	_cleanup_(fix_job_done) struct fix_job job = {};
	int r;

	while ((r = verb_getopt(argc, argv, "i:o:v", long_options)) >= 0) {
		if (r == 'o')
			job.output = optarg;
		else if (r == OPTION_ALL)
			job.options.resolve.plain = true;
		else if (r == OPTION_CACHE)
			job.cache = true;
		else
			repair_options_take(&job.options, r);
	}
	if (job.options.debuginfod && !job.cache)
		return usage_error("--debuginfod needs --cache");
	r = repair_options_finish(&job.options, argc, argv, job.cache ? CACHE_COPIED : CACHE_UNUSED);
	if (r != 0)
		return r;

	if (job.output && job.options.n_inputs > 1)
		return usage_error("-o cannot be used with several recordings");
	if (!job.output && streq(job.options.inputs[0], "-"))
		job.output = "-";
	if (job.output && streq(job.output, "-") && isatty(STDOUT_FILENO))
		return usage_error("Will not write a recording to a terminal; give -o FILE");
	return for_each_input(&job.options, fix, &job);
}

const struct verb verb_fix = {
	.name = "fix",
	.summary = "Put the missing build IDs into recordings",
	.arguments = "[-i FILE] [-o FILE] [OPTIONS] [FILE...]",
	.help = INPUT_HELP
	"  -o, --output=FILE    Write here and leave the input; - is standard output\n"
	"      --all            Also turn MMAP records into MMAP2 records with IDs\n"
	"      --cache          Add the sampled binaries to perf's build ID cache\n" DEBUGINFOD_HELP
		RESOLVE_HELP,
	.run = run,
};
