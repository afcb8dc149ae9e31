/* SPDX-License-Identifier: GPL-2.0-only */
#include "cli/show/export.h"
#include "cli/repair-options.h"
#include "cli/repeated-inputs.h"
#include "lib/array.h"
#include "lib/log.h"
#include "lib/output.h"
#include "profile/pipeline/export.h"

enum {
	OPTION_BASE = OPTION_FIRST_FREE,
	OPTION_FORMAT,
	OPTION_PID,
	OPTION_COMM,
	OPTION_EVENT,
	OPTION_SINCE,
	OPTION_UNTIL,
	OPTION_INLINE,
	OPTION_NO_INLINE,
};

struct export_options {
	struct repair_options repair;
	struct export_request request;
	size_t n_after_base; /* words that followed the value of --base */
	char default_output[PATH_MAX];
};

static void export_options_done(struct export_options *options)
{
	repair_options_done(&options->repair);
	free(options->request.inputs[SIDE_BASE].paths);
	free(options->request.selection.pids);
	free(options->request.selection.comms);
}

static int add_pids(struct selection *selection, char *list)
{
	for (const char *word; (word = strsep(&list, ","));) {
		uint64_t pid;

		if (parse_u64(word, 0, INT32_MAX, &pid) < 0)
			return usage_error("--pid needs the ID of a process, not '%s'", word);
		if (!ARRAY_RESERVE(selection->pids, selection->pids_room, selection->n_pids + 1))
			return log_oom();
		selection->pids[selection->n_pids++] = (uint32_t)pid;
	}
	return 0;
}

static int take_time(const char *option, struct wall_time *time)
{
	if (wall_time_parse(optarg, time))
		return 0;
	return usage_error("%s needs a time such as '2026-03-01 14:30:05', 14:30 or @1772375405, not '%s'",
	                   option, optarg);
}

static int take_option(struct export_options *options, int option)
{
	struct export_request *request = &options->request;
	struct selection *selection = &request->selection;

	switch (option) {
	case 'o':
		request->output = optarg;
		return 0;
	case OPTION_FORMAT:
		request->format = export_format_by_name(optarg);
		return request->format
		               ? 0
		               : usage_error("--format needs html, folded or pprof, not '%s'", optarg);
	case OPTION_PID:
		return add_pids(selection, optarg);
	case OPTION_COMM:
		selection->comms[selection->n_comms++] = optarg;
		return 0;
	case OPTION_EVENT:
		if (request->event)
			return usage_error(
				"Give --event once, since the samples of two events cannot be added up");
		request->event = optarg;
		return 0;
	case OPTION_SINCE:
		return take_time("--since", &selection->since);
	case OPTION_UNTIL:
		return take_time("--until", &selection->until);
	case OPTION_INLINE:
	case OPTION_NO_INLINE:
		selection->inlining = option == OPTION_INLINE ? INLINING_ALWAYS : INLINING_NEVER;
		return 0;
	default:
		repair_options_take(&options->repair, option);
		return 0;
	}
}

/* What a shell makes of `--base old.*` must not end up among the inputs. */
static void take_base(struct export_options *options, int argc, char **argv)
{
	struct export_inputs *base = &options->request.inputs[SIDE_BASE];

	base->paths[base->count++] = optarg;
	for (; optind < argc && argv[optind][0] != '-'; options->n_after_base++)
		base->paths[base->count++] = argv[optind++];
}

/* But `--base OLD NEW` can mean only one thing. */
static int settle_base(struct export_options *options, int argc)
{
	struct export_inputs *base = &options->request.inputs[SIDE_BASE];

	if (options->n_after_base == 0 || options->repair.n_inputs > 0 || optind < argc)
		return 0;
	if (base->count > 2)
		return usage_error("Put -i before the files that are not the base");
	optarg = (char *)base->paths[--base->count];
	repair_options_take(&options->repair, 'i');
	return 0;
}

static int settle_output(struct export_options *options)
{
	struct export_request *request = &options->request;
	const char *input = request->inputs[SIDE_INPUT].paths[0];

	if (!request->format && request->output)
		request->format = output_is_stdout(request->output)
		                          ? export_format_by_ending(request->output) ?: &export_format_folded
		                          : export_format_by_ending(request->output);
	if (!request->format && request->output)
		return usage_error("'%s' does not end in .html, .folded or .pb.gz; give --format",
		                   request->output);
	request->format = request->format ?: &export_format_html;

	if (!request->output) {
		if (!output_name_after(input, request->format->ending, options->default_output))
			return usage_error("Name the output with -o");
		request->output = options->default_output;
	}
	if (request->format->is_binary && streq(request->output, "-") && isatty(STDOUT_FILENO))
		return usage_error("Will not write pprof to a terminal; give -o FILE");
	return 0;
}

static int parse_options(struct export_options *options, int argc, char **argv)
{
	static const struct option long_options[] = {
		REPAIR_OPTIONS,
		DEBUGINFOD_OPTION,
		{"output", required_argument, NULL, 'o'},
		{"base", required_argument, NULL, OPTION_BASE},
		{"format", required_argument, NULL, OPTION_FORMAT},
		{"pid", required_argument, NULL, OPTION_PID},
		{"comm", required_argument, NULL, OPTION_COMM},
		{"event", required_argument, NULL, OPTION_EVENT},
		{"since", required_argument, NULL, OPTION_SINCE},
		{"until", required_argument, NULL, OPTION_UNTIL},
		{"inline", no_argument, NULL, OPTION_INLINE},
		{"no-inline", no_argument, NULL, OPTION_NO_INLINE},
		{},
	};
	struct export_request *request = &options->request;
	int r;

	request->inputs[SIDE_BASE].paths = calloc(argc, sizeof(char *));
	request->selection.comms = calloc(argc, sizeof(char *));
	if (!request->inputs[SIDE_BASE].paths || !request->selection.comms)
		return log_oom();
	while ((r = verb_getopt(argc, argv, "i:o:v", long_options)) >= 0) {
		if (r == OPTION_BASE) {
			take_base(options, argc, argv);
			continue;
		}
		r = take_option(options, r);
		if (r != 0)
			return r;
	}
	r = settle_base(options, argc);
	if (r != 0)
		return r;
	r = repair_options_finish(&options->repair, argc, argv, CACHE_READ);
	if (r != 0)
		return r;

	request->inputs[SIDE_INPUT] =
		(struct export_inputs){.paths = options->repair.inputs, .count = options->repair.n_inputs};
	for (int side = 0; side < SIDE_COUNT; side++) {
		r = drop_repeated_inputs(request->inputs[side].paths, &request->inputs[side].count);
		if (r < 0)
			return r;
	}
	request->places = (struct places_config){.options = &options->repair.resolve,
	                                         .downloader = options->repair.downloader};
	return settle_output(options);
}

static int run(int argc, char **argv)
{
	_cleanup_(export_options_done) struct export_options options = {};
	_cleanup_(stacks_done) struct stacks stacks = {};
	FILE *out;
	int r;

	r = parse_options(&options, argc, argv);
	if (r != 0)
		return r;
	out = output_is_stdout(options.request.output) ? stderr : stdout;
	r = export_run(&options.request, &stacks);
	if (r < 0)
		return r;
	return arg_json ? export_print_json(&options.request, &stacks, out)
	                : export_print(&options.request, &stacks, out);
}

const struct verb verb_export = {
	.name = "export",
	.summary = "Write a flame graph, folded stacks or pprof, with the names in it",
	.arguments = "[-i FILE...] [-o OUT] [--base FILE...] [OPTIONS]",
	.help = "  -i, --input=FILE     Recordings or bundles, as one profile (perf.data)\n"
		"  -o, --output=OUT     Ends in .html, .folded or .pb.gz (FILE.html); - is standard output\n"
		"      --format=FORMAT  html, folded or pprof, whatever the ending\n"
		"      --base=FILE      Show the change from this recording or bundle\n"
		"      --pid=PID        Only these processes\n"
		"      --comm=NAME      Only processes and threads with this name\n"
		"      --event=NAME     This event, and not the first that has samples\n"
		"      --since=TIME     Only from this time on, as '2026-03-01 14:30:05' or 14:30\n"
		"      --until=TIME     Only before this time\n"
		"      --inline         Show inlined functions in every stack\n"
		"      --no-inline      Show none\n" DEBUGINFOD_HELP RESOLVE_HELP,
	.run = run,
};
