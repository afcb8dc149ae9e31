/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/pipeline/export.h"

#include "lib/log.h"
#include "lib/output.h"
#include "profile/pipeline/analysis.h"
#include "profile/recording/series.h"

struct export_side {
	const struct export_request *request;
	struct collector *collector;
};

static ssize_t add_series(const struct bundle *input, char *const *paths, size_t n_paths, void *userdata)
{
	const struct export_side *side = userdata;
	const struct places_config *places = &side->request->places;
	_cleanup_analysis_ struct analysis analysis = ANALYSIS_INIT;
	ssize_t taken = recording_open(&analysis.recording, paths[0])
	                        ?: series_extend(&analysis.recording, paths, n_paths);
	int r;

	if (taken < 0)
		return taken;
	r = analysis_run_open(&analysis, input->directory, SCAN_CODE, places->options);
	if (r < 0)
		return r;
	r = analysis_take_stock(&analysis, places);
	if (r < 0)
		return r;
	r = collector_add(side->collector, &analysis.scan, &analysis.start, analysis.places,
	                  analysis.symbols);
	return r < 0 ? r : taken;
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static void collector_done(struct collector *collector)
{
	event_choice_done(&collector->events);
}

static int collect_side(const struct export_request *request, struct stacks *stacks, enum side side)
{
	const struct export_inputs *inputs = &request->inputs[side];
	_cleanup_(collector_done) struct collector collector = {
		.stacks = stacks,
		.side = side,
		.selection = request->selection,
		/* Each version of perf has its own default modifiers. */
		.events = side == SIDE_BASE ? event_choice_make(stacks_text(stacks, stacks->event), true)
	                                    : event_choice_make(request->event, false),
	};
	_cleanup_free_ char **paths = calloc(inputs->count, sizeof(*paths));
	int r;

	if (!paths)
		return log_oom();
	/* The names of a rotated recording's parts end with their times. */
	memcpy(paths, inputs->paths, inputs->count * sizeof(*paths));
	qsort(paths, inputs->count, sizeof(*paths), compare_paths);
	if (side == SIDE_BASE)
		collector.selection.since = collector.selection.until = (struct wall_time){};
	stacks->facts[side].name = paths[0];
	stacks->facts[side].n_inputs = inputs->count;

	r = bundles_visit(paths, inputs->count, cache_directory(request->places.options->cache), add_series,
	                  &(struct export_side){.request = request, .collector = &collector});
	return r < 0 ? r : collector_finish(&collector);
}

static int write_stacks(const struct export_format *format, const struct stacks *stacks,
                        struct output *output)
{
	char buffer[1 << 17];
	_cleanup_close_ int fd = dup(output->fd);
	_cleanup_fclose_ FILE *out = fd >= 0 ? fdopen(fd, "w") : NULL;
	int r;

	if (!out)
		return output_log_error(output, errno);
	(void)TAKE_FD(fd);
	(void)setvbuf(out, buffer, _IOFBF, sizeof(buffer));
	r = format->write(stacks, out);
	if (r >= 0 && (ferror(out) || fflush(out) != 0))
		r = negative_errno(errno);
	return r < 0 ? output_log_error(output, r) : output_commit(output);
}

int export_run(const struct export_request *request, struct stacks *stacks)
{
	bool comparing = request->inputs[SIDE_BASE].count > 0;
	_cleanup_output_ struct output output = OUTPUT_INIT;
	int r;

	assert(request->inputs[SIDE_INPUT].count > 0 && request->format);

	if (stacks_init(stacks, request->format->detailed, comparing) < 0)
		return log_oom();
	r = output_find(&output, request->output);
	for (int side = 0; r >= 0 && side < SIDE_COUNT; side++)
		r = output_spare_inputs(&output, request->inputs[side].paths, request->inputs[side].count);
	if (r >= 0)
		r = output_open(&output);
	if (r >= 0)
		r = collect_side(request, stacks, SIDE_INPUT);
	if (r >= 0 && comparing)
		r = collect_side(request, stacks, SIDE_BASE);
	return r < 0 ? r : write_stacks(request->format, stacks, &output);
}
