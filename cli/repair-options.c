/* SPDX-License-Identifier: GPL-2.0-only */
#include "cli/repair-options.h"

#include <sys/stat.h>

#include "lib/array.h"
#include "lib/log.h"
#include "profile/cache/ask-perf.h"
#include "profile/cache/cache.h"

static void add_input(struct repair_options *options, const char *input)
{
	if (ARRAY_RESERVE(options->inputs, options->inputs_room, options->n_inputs + 1))
		options->inputs[options->n_inputs++] = input;
	else
		options->out_of_memory = true;
}

void repair_options_take(struct repair_options *options, int option)
{
	if (option == 'i')
		add_input(options, optarg);
	else if (option == OPTION_LEDGER)
		options->resolve.ledger = optarg;
	else if (option == OPTION_SYMFS)
		options->resolve.symfs = optarg;
	else if (option == OPTION_TRUST_PATH)
		options->resolve.trust_path = true;
	else if (option == OPTION_DEBUGINFOD)
		options->debuginfod = true;
	else if (option == 'v')
		log_show_debug();
}

static int collect_inputs(struct repair_options *options, int argc, char **argv)
{
	for (; optind < argc; optind++)
		add_input(options, argv[optind]);
	if (options->n_inputs == 0)
		add_input(options, "perf.data");
	if (options->out_of_memory)
		return log_oom();
	for (size_t i = 0; options->n_inputs > 1 && i < options->n_inputs; i++)
		if (streq(options->inputs[i], "-"))
			return usage_error("Standard input cannot be one of several recordings");
	return 0;
}

int repair_options_finish(struct repair_options *options, int argc, char **argv, enum cache_use use)
{
	_cleanup_free_ char *directory = NULL;
	struct resolve_options *resolve = &options->resolve;
	struct stat status;
	int r;

	r = collect_inputs(options, argc, argv);
	if (r != 0)
		return r;
	if (resolve->symfs && stat(resolve->symfs, &status) < 0)
		return log_error_errno(errno, "Cannot use %s for --symfs: %m", resolve->symfs);
	if (resolve->symfs && !S_ISDIR(status.st_mode))
		return usage_error("--symfs needs a directory");
	if (resolve->ledger && access(resolve->ledger, R_OK) < 0)
		return log_error_errno(errno, "Cannot read the ledger %s: %m", resolve->ledger);
	resolve->socket = arg_socket;

	if (use != CACHE_UNUSED &&
	    (perf_cache_find(&directory) < 0 ||
	     cache_new(directory, use == CACHE_READ ? CACHE_CHECK_CHANGED : CACHE_CHECK_ALL,
	               &resolve->cache) < 0))
		return log_oom();
	return options->debuginfod ? downloader_new(&options->downloader) : 0;
}

void repair_options_done(struct repair_options *options)
{
	downloader_free(options->downloader);
	free(options->inputs);
	cache_freep(&options->resolve.cache);
}

int for_each_input(const struct repair_options *options, input_handler handler, void *userdata)
{
	int result = 0;

	for (size_t i = 0; i < options->n_inputs; i++) {
		_cleanup_free_ char *name = text_escape(options->inputs[i]);
		int r;

		if (!name)
			return log_oom();
		if (options->n_inputs > 1 && !arg_json) {
			printf("%s==> %s <==\n", i > 0 ? "\n" : "", name);
			fflush(stdout);
		}
		r = handler(options->inputs[i], userdata);
		result = result ?: r;
	}
	return result;
}
