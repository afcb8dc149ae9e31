/* SPDX-License-Identifier: GPL-2.0-only */
#include <inttypes.h>

#include "cli/analysis.h"
#include "cli/repair-options.h"

static void print_json(const struct analysis *analysis)
{
	const struct stats *stats = &analysis->recording.perfdata->stats;
	const struct record_counts *counts = &analysis->scan.counts;
	_cleanup_json_ json_object *object = json_new_object();
	json_object *records = json_set_object(object, "records"), *files;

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
	json_set_bool(object, "samples_exact", analysis->scan.samples_exact);
	files = json_set_array(object, "files");
	outcome_to_json(&analysis->outcome, files, files);
	puts(json_format(object));
}

static void print_count(const char *label, bool known, uint64_t count)
{
	if (known)
		printf("%s %" PRIu64 ", ", label, count);
	else
		printf("%s unknown, ", label);
}

static int print_text(const struct analysis *analysis)
{
	const struct stats *stats = &analysis->recording.perfdata->stats;
	const struct record_counts *counts = &analysis->scan.counts;
	uint64_t missing = counts_missing(counts);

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
	if (missing == 0)
		return 0;

	if (analysis->scan.samples_known && !analysis->scan.samples_exact)
		puts("The records are too far out of order for the sample counts to be exact.");
	putchar('\n');
	return outcome_print(&analysis->outcome, stdout);
}

static int run(int argc, char **argv)
{
	static const struct option long_options[] = {RESOLVE_OPTIONS, {}};
	_cleanup_analysis_ struct analysis analysis = ANALYSIS_INIT;
	struct resolve_options options = {};
	const char *input = "perf.data";
	int r;

	while ((r = verb_getopt(argc, argv, "i:v", long_options)) >= 0)
		resolve_options_take(&options, &input, r);
	r = resolve_options_finish(&options, argc, argv);
	if (r == 0)
		r = analysis_run(&analysis, input, SCAN_SAMPLES_MISSING, &options);
	if (r != 0)
		return r;

	if (!arg_json)
		return print_text(&analysis);
	print_json(&analysis);
	return 0;
}

const struct verb verb_report = {
	.name = "report",
	.summary = "Show which build IDs a recording lacks",
	.arguments = "[-i FILE] [OPTIONS]",
	.help = INPUT_HELP RESOLVE_HELP,
	.run = run,
};
