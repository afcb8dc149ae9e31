/* SPDX-License-Identifier: GPL-2.0-only */
#include <inttypes.h>

#include "cli/repair-options.h"
#include "cli/show/names.h"
#include "cli/show/outcome.h"
#include "lib/log.h"
#include "profile/pipeline/keep.h"

enum {
	OPTION_FAIL_UNDER = OPTION_FIRST_FREE,
};

struct report_job {
	struct repair_options options;
	double fail_under; /* in percent */
};

static void report_job_done(struct report_job *job)
{
	repair_options_done(&job->options);
}

static void print_json(const struct analysis *analysis, const char *name)
{
	const struct stats *stats = &analysis->recording.perfdata->stats;
	const struct record_counts *counts = &analysis->scan.counts;
	_cleanup_json_ json_object *object = json_new_object();
	json_object *records, *files;

	json_set_text(object, "path", name);
	names_set_json(&analysis->coverage, object);
	records = json_set_object(object, "records");
	json_set_u64(records, "total", counts->records);
	json_set_u64(records, "mmap", counts->mmap);
	json_set_u64(records, "mmap2", counts->mmap2);
	json_set_u64(records, "sample", counts->sample);
	json_set_u64(records, "lost", counts->lost);
	json_set_u64(records, "lost_samples", counts->lost_samples);

	json_set_u64(object, "eligible", counts->eligible);
	json_set_u64(object, "missing", counts_missing(counts));
	json_set_u64(object, "missing_from_kernel", counts->missing_from_kernel);
	json_set_u64(object, "missing_synthesized", counts->missing_synthesized);
	json_set_u64(object, "repairable", analysis->outcome.with_id);
	json_set_u64(object, "plain", counts->plain);
	json_set_u64_or_null(object, "faults", stats->has_faults, stats->faults);
	json_set_u64_or_null(object, "lost", stats->has_lost, stats->lost);
	json_set_u64(object, "fixed", stats->fixed);
	start_set_json(&analysis->start, object);
	json_set_bool(object, "samples_exact", scan_samples_exact(&analysis->scan));
	files = json_set_array(object, "files");
	outcome_to_json(&analysis->outcome, files, files);
	outcome_set_content_ids_json(&analysis->outcome, object);
	puts(json_format(object));
}

static void print_count(const char *label, bool known, uint64_t count)
{
	if (known)
		printf("%s %" PRIu64 ", ", label, count);
	else
		printf("%s unknown, ", label);
}

static int print_names(const struct analysis *analysis)
{
	const struct coverage *coverage = &analysis->coverage;
	char headline[HEADLINE_SIZE];
	int r;

	printf("%s.\n", names_headline(coverage, headline));
	if (analysis->scan.out_of_order)
		puts("The records are too far out of order for the sample counts to be exact.");
	if (analysis_needs_keeping(analysis))
		puts("Some names are held where perf does not look. 'buildidctl fix --cache' hands them to perf.");
	r = names_print_risks(coverage, stdout);
	putchar('\n');
	return MIN(r, 0);
}

static int print_text(const struct analysis *analysis)
{
	const struct stats *stats = &analysis->recording.perfdata->stats;
	const struct record_counts *counts = &analysis->scan.counts;
	uint64_t missing = counts_missing(counts);
	int r;

	r = print_names(analysis);
	if (r < 0)
		return r;
	printf("# build id mmap stats: ");
	print_count("FAULTS", stats->has_faults, stats->faults);
	print_count("LOST", stats->has_lost, stats->lost);
	if (stats->fixed > 0)
		printf("FIXED(%" PRIu64 ")\n", stats->fixed);
	else
		puts("NOT FIXED");

	printf("Records: %" PRIu64 " (MMAP %" PRIu64 ", MMAP2 %" PRIu64 ", SAMPLE %" PRIu64 ", LOST %" PRIu64
	       ", LOST_SAMPLES %" PRIu64 ")\n",
	       counts->records, counts->mmap, counts->mmap2, counts->sample, counts->lost,
	       counts->lost_samples);
	printf("Should have a build ID: %" PRIu64 "\n", counts->eligible);
	printf("BUILD_ID fails: %" PRIu64 " (%.1f%%)\n", missing,
	       missing ? 100.0 * (double)missing / (double)counts->eligible : 0.0);
	if (missing > 0)
		printf("  written by the kernel: %" PRIu64 "\n  synthesized by perf: %" PRIu64
		       "\n  'buildidctl fix' can repair: %" PRIu64 "\n",
		       counts->missing_from_kernel, counts->missing_synthesized, analysis->outcome.with_id);
	if (counts->plain > 0)
		printf("MMAP records, which have no room for an ID (see 'fix --all'): %" PRIu64 "\n",
		       counts->plain);
	if (missing > 0)
		putchar('\n');
	return outcome_print(&analysis->outcome, stdout);
}

static int judge(const struct coverage *coverage, const char *name, double fail_under)
{
	if (100.0 * (double)coverage->kept >= fail_under * (double)coverage->samples)
		return 0;
	fflush(stdout);
	log_error("%s: fewer than %g%% of the samples will keep their names", name, fail_under);
	return EXIT_FAILURE;
}

/* Where a bundle lies unpacked means nothing to the user. Returns NULL when out of memory. */
static char *make_name(const struct bundle *input, size_t index, const struct recording *recording)
{
	char *name;

	if (input->n_paths == 1)
		return strdup(input->directory ? input->name : recording->name);
	return asprintf(&name, "%s/%s", input->name, basename(input->paths[index])) < 0 ? NULL : name;
}

static int report_recording(const struct report_job *job, const struct bundle *input, size_t index)
{
	_cleanup_analysis_ struct analysis analysis = ANALYSIS_INIT;
	const struct resolve_options *options = &job->options.resolve;
	_cleanup_free_ char *name = NULL, *escaped = NULL;
	int r;

	r = analysis_run_input(&analysis, input, index, SCAN_CODE, options);
	if (r < 0)
		return r;
	r = analysis_take_stock(&analysis, &(struct places_config){.options = options})
	            ?: analysis_measure(&analysis);
	if (r < 0)
		return r;
	name = make_name(input, index, &analysis.recording);
	escaped = name ? text_escape(name) : NULL;
	if (!escaped)
		return log_oom();

	if (arg_json) {
		print_json(&analysis, name);
	} else {
		if (input->n_paths > 1)
			printf("%s==> %s <==\n", index > 0 ? "\n" : "", escaped);
		r = print_text(&analysis);
	}
	return r < 0 ? r : judge(&analysis.coverage, name, job->fail_under);
}

static int report(const char *name, void *userdata)
{
	_cleanup_bundle_ struct bundle input = BUNDLE_INIT;
	const struct report_job *job = userdata;
	int result;

	result = bundle_open(&input, name, cache_directory(job->options.resolve.cache));
	if (result < 0)
		return result;
	for (size_t i = 0; i < input.n_paths; i++) {
		int r = report_recording(job, &input, i);

		result = result ?: r;
	}
	return result;
}

static bool parse_percent(const char *text, double *ret)
{
	char *end;

	*ret = strtod(text, &end);
	return end > text && (streq(end, "") || streq(end, "%")) && *ret >= 0 && *ret <= 100;
}

static int run(int argc, char **argv)
{
	static const struct option long_options[] = {
		REPAIR_OPTIONS,
		{"fail-under", required_argument, NULL, OPTION_FAIL_UNDER},
		{},
	};
	_cleanup_(report_job_done) struct report_job job = {};
	int r;

	while ((r = verb_getopt(argc, argv, "i:v", long_options)) >= 0) {
		if (r != OPTION_FAIL_UNDER)
			repair_options_take(&job.options, r);
		else if (!parse_percent(optarg, &job.fail_under))
			return usage_error("--fail-under needs a percentage from 0 to 100, not '%s'", optarg);
	}
	r = repair_options_finish(&job.options, argc, argv, CACHE_READ);
	return r != 0 ? r : for_each_input(&job.options, report, &job);
}

const struct verb verb_report = {
	.name = "report",
	.summary = "Show how many samples will keep their names, and which build IDs are missing",
	.arguments = "[-i FILE] [OPTIONS] [FILE...]",
	.help = INPUT_HELP
	"      --fail-under=PERCENT\n"
	"                       Exit with 1 if fewer samples will keep their names\n" RESOLVE_HELP,
	.run = run,
};
