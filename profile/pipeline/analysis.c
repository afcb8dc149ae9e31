/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/pipeline/analysis.h"

#include "lib/log.h"
#include "profile/recording/hits.h"
#include "profile/recording/jits.h"
#include "profile/repair/faults.h"
#include "profile/repair/host.h"

#define LARGE_RECORDING (32 << 20)

int analysis_scan(struct analysis *analysis, enum scan_depth depth)
{
	analysis->scan.recording = &analysis->recording;
	analysis->scan.depth = depth;
	return scan_run(&analysis->scan);
}

int analysis_resolve(struct analysis *analysis, const struct resolve_options *options)
{
	int r = resolve(&analysis->scan, &analysis->start, options);

	if (r < 0)
		return r;
	r = jits_find(&analysis->scan) ?: hits_count(&analysis->scan);
	if (r < 0)
		return r;
	return outcome_collect(&analysis->outcome, &analysis->scan, options->plain);
}

int analysis_run(struct analysis *analysis, const char *input, enum scan_depth depth,
                 const struct resolve_options *options)
{
	int r;

	r = recording_open(&analysis->recording, input);
	if (r < 0)
		return r;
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

int analysis_run_input(struct analysis *analysis, const struct bundle *input, size_t index,
                       enum scan_depth depth, const struct resolve_options *options)
{
	struct scan *scan = &analysis->scan;
	int r;

	if (!input->directory)
		return analysis_run(analysis, input->paths[index], depth, options);

	r = recording_open(&analysis->recording, input->paths[index]) ?: analysis_scan(analysis, depth);
	if (r < 0)
		return r;
	analysis->bundle = input->directory;
	analysis->start = (struct start){.other_host = true};
	for (size_t i = 0; i < scan->n_mappings; i++)
		if (mapping_is_open(scan->mappings[i]))
			scan->mappings[i]->reason = REASON_OTHER_HOST;
	return jits_find(scan) ?: hits_count(scan) ?: outcome_collect(&analysis->outcome, scan, false);
}

int analysis_take_stock(struct analysis *analysis, const struct finder *places)
{
	int r = jits_find(&analysis->scan) ?: hits_count(&analysis->scan);

	if (r < 0)
		return r;
	analysis->finder = *places;
	analysis->finder.scan = &analysis->scan;
	analysis->finder.start = &analysis->start;
	finder_connect(&analysis->finder);
	return inventory_make(&analysis->inventory, &analysis->scan, &analysis->start);
}

struct build_id analysis_cached_vdso(const struct analysis *analysis)
{
	const struct build_id *id = &analysis->inventory.vdso;

	return perf_cache_has_copy(analysis->finder.cache, id, CACHE_VDSO) ? *id : (struct build_id){};
}

/* The start goes in because the new file's times no longer show it. */
const struct stats *analysis_update_stats(const struct analysis *analysis)
{
	struct stats *stats = &analysis->recording.perfdata->stats;

	if (analysis->outcome.with_id == 0)
		return NULL;
	stats->fixed += analysis->outcome.with_id;
	start_store(&analysis->start, stats);
	return stats;
}

void analysis_done(struct analysis *analysis)
{
	finder_done(&analysis->finder);
	inventory_done(&analysis->inventory);
	outcome_done(&analysis->outcome);
	scan_done(&analysis->scan);
	recording_close(&analysis->recording);
}
