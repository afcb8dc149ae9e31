/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/pipeline/analysis.h"

#include "lib/log.h"
#include "profile/recording/hits.h"
#include "profile/recording/jits.h"
#include "profile/repair/faults.h"
#include "profile/repair/host.h"
#include "profile/repair/id-table.h"

#define LARGE_RECORDING (32 << 20)

int analysis_scan(struct analysis *analysis, enum scan_depth depth)
{
	analysis->scan.recording = &analysis->recording;
	analysis->scan.depth = depth;
	return scan_run(&analysis->scan);
}

static int open_captured(struct analysis *analysis, struct cache *cache)
{
	if (analysis->captured || analysis->bundle || !cache)
		return 0;
	return captured_open(cache, NULL, &analysis->scan, &analysis->captured);
}

/* A rotated part of plain perf names no kernel. Within one boot there is only one. */
static void note_running_kernel(struct analysis *analysis)
{
	struct stats *stats = &analysis->recording.perfdata->stats;

	if (analysis->start.this_boot && stats->kernel.size == 0)
		stats->kernel = host_build_id(NULL);
}

int analysis_resolve(struct analysis *analysis, const struct resolve_options *options)
{
	struct resolve_options with_captured = *options;
	int r = open_captured(analysis, options->cache);

	if (r < 0)
		return r;
	with_captured.captured = analysis->captured;
	with_captured.ask_captured = captured_answer;
	analysis->plain_too = options->plain;
	r = resolve(&analysis->scan, &analysis->start, &with_captured) ?: jits_find(&analysis->scan) ?: hits_count(&analysis->scan);
	return r < 0 ? r : outcome_collect(&analysis->outcome, &analysis->scan, options->plain);
}

static int run_on_host(struct analysis *analysis, enum scan_depth depth,
                       const struct resolve_options *options)
{
	int r;

	if (perfdata_size(analysis->recording.perfdata) > LARGE_RECORDING &&
	    !analysis->recording.perfdata->has_stats)
		host_prepare_perf_clock();
	r = analysis_scan(analysis, depth);
	if (r < 0)
		return r;
	if (analysis->recording.perfdata->foreign_stats)
		log_warning("%s: its stats are malformed or from a later release, and are left as they are",
		            analysis->recording.name);

	analysis->start = start_find(&analysis->scan);
	faults_find(&analysis->scan, analysis->start.this_boot ? options->socket : NULL, false,
	            &analysis->recording.perfdata->stats);
	return analysis_resolve(analysis, options);
}

int analysis_run_open(struct analysis *analysis, const char *bundle, enum scan_depth depth,
                      const struct resolve_options *options)
{
	struct scan *scan = &analysis->scan;
	int r;

	if (!bundle)
		return run_on_host(analysis, depth, options);

	r = analysis_scan(analysis, depth);
	if (r < 0)
		return r;
	analysis->bundle = bundle;
	analysis->start = (struct start){.other_host = true};
	for (size_t i = 0; i < scan->n_mappings; i++)
		if (mapping_is_open(scan->mappings[i]))
			scan->mappings[i]->reason = REASON_OTHER_HOST;
	return jits_find(scan) ?: hits_count(scan) ?: outcome_collect(&analysis->outcome, scan, false);
}

int analysis_run(struct analysis *analysis, const char *input, enum scan_depth depth,
                 const struct resolve_options *options)
{
	return recording_open(&analysis->recording, input)
	               ?: analysis_run_open(analysis, NULL, depth, options);
}

int analysis_run_input(struct analysis *analysis, const struct bundle *input, size_t index,
                       enum scan_depth depth, const struct resolve_options *options)
{
	return recording_open(&analysis->recording, input->paths[index])
	               ?: analysis_run_open(analysis, input->directory, depth, options);
}

int analysis_take_stock(struct analysis *analysis, const struct places_config *config)
{
	struct scan *scan = &analysis->scan;
	struct places_config whole = *config;
	int r;

	note_running_kernel(analysis);
	r = open_captured(analysis, config->options->cache) ?: jits_find(scan) ?: hits_count(scan) ?: inventory_make(&analysis->inventory, scan, &analysis->start);
	if (r < 0)
		return r;

	whole.scan = scan;
	whole.start = &analysis->start;
	whole.cache = config->options->cache;
	whole.captured = analysis->captured;
	whole.bundle = analysis->bundle;
	r = places_new(&whole, &analysis->places);
	if (r < 0)
		return r;
	analysis->symbols = symbols_new(analysis->places, &analysis->inventory);
	return analysis->symbols ? 0 : log_oom();
}

/* The start goes in because the new file's times no longer show it. */
static const struct stats *update_stats(struct analysis *analysis)
{
	struct stats *stats = &analysis->recording.perfdata->stats;

	stats->fixed += analysis->outcome.with_id;
	start_store(&analysis->start, stats);
	if (analysis->start.this_boot)
		(void)start_clock_zero(&analysis->scan, &analysis->start, &stats->clock_zero_ns);
	return stats;
}

int analysis_write(struct analysis *analysis, const struct write_options *options)
{
	struct write_options whole = *options;
	int changes;

	/* A row for a vdso that the cache lacks would cost its samples their names. */
	if (analysis->kept.vdso &&
	    id_table_add_vdso(analysis->recording.perfdata, &analysis->inventory.vdso) < 0)
		return log_oom();
	if (analysis->kept.changes_records)
		whole.covers = &analysis->kept.covers;
	changes = write_would_change(&analysis->scan, &whole);
	if (changes < 0)
		return log_oom();
	if (changes || options->stats)
		whole.stats = update_stats(analysis);
	return write_recording(&analysis->scan, &whole);
}

int analysis_measure(struct analysis *analysis)
{
	bool counted = analysis->scan.counted;
	int r = coverage_measure(&analysis->coverage, &analysis->scan, &analysis->inventory, analysis->places,
	                         analysis->symbols);

	analysis->coverage.of_bundle = analysis->bundle != NULL;
	if (r < 0 || counted)
		return r;
	return outcome_collect(&analysis->outcome, &analysis->scan, analysis->plain_too);
}

void analysis_done(struct analysis *analysis)
{
	free(analysis->kept.covers.items);
	coverage_done(&analysis->coverage);
	symbols_freep(&analysis->symbols);
	places_freep(&analysis->places);
	inventory_done(&analysis->inventory);
	outcome_done(&analysis->outcome);
	captured_freep(&analysis->captured);
	scan_done(&analysis->scan);
	recording_close(&analysis->recording);
}
