/* SPDX-License-Identifier: GPL-2.0-only */
#include "cli/repair-options.h"
#include "cli/show/names.h"
#include "cli/show/outcome.h"
#include "lib/log.h"
#include "lib/staging.h"
#include "profile/bundle/tar.h"
#include "profile/cache/paths.h"
#include "profile/pipeline/keep.h"

#define RECORDING_MEMBER "perf.data"
#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._+,-"

struct bundle_contents {
	size_t binaries, debug_files, jit_maps;
	bool kallsyms;
};

/* A tar header has the size first, so the repaired recording goes through a temporary directory. */
static int add_recording(struct tar *tar, struct analysis *analysis, const char *input)
{
	_cleanup_staging_ struct staging scratch = STAGING_INIT;
	_cleanup_(cache_freep) struct cache *cache = NULL;
	char cache_path[PATH_MAX];
	const char *directory = getenv("TMPDIR") ?: "/var/tmp";
	char path[PATH_MAX], staged[STAGING_PATH_SIZE];
	int r;

	r = format_path(path, "%s/bundle", directory);
	if (r >= 0)
		r = staging_open(&scratch, path, true);
	if (r >= 0)
		r = format_path(path, "%s/" RECORDING_MEMBER, staging_path(&scratch, staged));
	if (r < 0)
		return log_error_errno(r, "Cannot create a temporary directory in %s: %m", directory);
	snprintf(cache_path, sizeof(cache_path), "%s/.debug", staged);
	if (mkdir(cache_path, 0700) < 0 || cache_new(cache_path, CACHE_CHECK_CHANGED, &cache) < 0)
		return log_oom();
	return analysis_keep(analysis, &(struct keep_options){.target = cache, .stands_alone = true}) ?: analysis->kept.error
		?: analysis_write(analysis, &(struct write_options){.input = input, .output = path, .id_table = true})
		?: analysis_measure(analysis) ?: tar_add_tree(tar, RECORDING_MEMBER, path) ?: tar_add_tree(tar, ".debug", cache_path);
}

static int write_tar(struct analysis *analysis, const char *input, const char *name, int fd,
                     struct bundle_contents *ret)
{
	_cleanup_(tar_done) struct tar tar = {};
	int r;

	r = tar_open(&tar, name, fd);
	if (r < 0)
		return r;
	r = add_recording(&tar, analysis, input);
	if (r < 0)
		return r;
	*ret = (struct bundle_contents){.binaries = analysis->kept.binaries,
	                                .debug_files = analysis->kept.debug_files};
	return tar_finish(&tar);
}

/* The bundle has what its maker could read, the kernel's addresses too, so it is for the maker alone. */
static int write_bundle(struct analysis *analysis, const char *input, const char *output,
                        struct bundle_contents *ret)
{
	_cleanup_output_ struct output target = OUTPUT_INIT;
	int r;

	r = output_find(&target, output_is_stdout(output) ? "-" : output);
	if (r < 0)
		return r;
	if (output_replaces(&target, analysis->recording.fd))
		return log_error_errno(EEXIST, "%s is the recording itself. Give the bundle another name.",
		                       output);
	r = output_open(&target);
	if (r >= 0)
		r = write_tar(analysis, input, target.name, target.fd, ret);
	return r < 0 ? r : output_commit(&target);
}

/* The commands are meant to be pasted, so a name that a shell would read otherwise is left for the user. */
static json_object *list_commands(const char *output, const struct bundle_contents *contents)
{
	const char *name = basename(output);
	json_object *commands = json_new_array();
	char unpack[NAME_MAX + 64];

	if (name[0] == '-' || name[strspn(name, PLAIN_CHARACTERS)] || output_is_stdout(output))
		name = "BUNDLE";
	snprintf(unpack, sizeof(unpack), "mkdir profile && tar -xf %s -C profile && cd profile", name);
	json_append(commands, json_object_new_string(unpack));
	if (contents->jit_maps > 0)
		json_append(commands, json_object_new_string("cp tmp/perf-*.map /tmp/"));
	json_append(commands, json_object_new_string(
				      contents->kallsyms ? "perf report --symfs \"$PWD\" --kallsyms kallsyms"
							 : "perf report --symfs \"$PWD\""));
	return commands;
}

static int print_result(const struct analysis *analysis, const char *output,
                        const struct bundle_contents *contents)
{
	_cleanup_json_ json_object *commands = list_commands(output, contents);
	FILE *out = output_is_stdout(output) ? stderr : stdout;
	_cleanup_free_ char *name = text_escape(output);
	char headline[HEADLINE_SIZE];
	int r;

	if (!name)
		return log_oom();
	if (arg_json) {
		_cleanup_json_ json_object *object = json_new_object();

		json_set_text(object, "bundle", output);
		names_set_json(&analysis->inventory, object);
		json_set_u64(object, "binaries", contents->binaries);
		json_set_u64(object, "debug_files", contents->debug_files);
		json_set_u64(object, "jit_maps", contents->jit_maps);
		json_set_bool(object, "kallsyms", contents->kallsyms);
		outcome_set_repair_json(&analysis->outcome, object);
		json_set(object, "commands", TAKE_PTR(commands));
		fprintf(out, "%s\n", json_format(object));
		return 0;
	}

	fprintf(out, "%s.\n", names_headline(&analysis->inventory, headline));
	r = names_print_risks(&analysis->inventory, out);
	if (r < 0)
		return r;
	fprintf(out,
	        "%sWrote %s (binaries: %zu, debug files: %zu, JIT maps: %zu%s). On the other machine:\n\n",
	        r > 0 ? "\n" : "", name, contents->binaries, contents->debug_files, contents->jit_maps,
	        contents->kallsyms ? ", kallsyms" : "");
	for (size_t i = 0; i < json_object_array_length(commands); i++)
		fprintf(out, "  %s\n", json_object_get_string(json_object_array_get_idx(commands, i)));
	return 0;
}

static int archive(const struct repair_options *options, const char *input, const char *output)
{
	_cleanup_analysis_ struct analysis analysis = ANALYSIS_INIT;
	struct bundle_contents contents = {};
	int r;

	r = analysis_run(&analysis, input, SCAN_SAMPLES_ALL, &options->resolve);
	if (r < 0)
		return r;
	r = analysis_take_stock(&analysis, &(struct places_config){.options = &options->resolve,
	                                                           .downloader = options->downloader});
	if (r < 0)
		return r;
	r = write_bundle(&analysis, input, output, &contents);
	return r < 0 ? r : print_result(&analysis, output, &contents);
}

static int run(int argc, char **argv)
{
	static const struct option long_options[] = {
		REPAIR_OPTIONS,
		DEBUGINFOD_OPTION,
		{"output", required_argument, NULL, 'o'},
		{},
	};
	_cleanup_(repair_options_done) struct repair_options options = {};
	const char *input, *output = NULL;
	char default_output[PATH_MAX];
	int r;

	while ((r = verb_getopt(argc, argv, "i:o:v", long_options)) >= 0) {
		if (r == 'o')
			output = optarg;
		else
			repair_options_take(&options, r);
	}
	r = repair_options_finish(&options, argc, argv, CACHE_COPIED);
	if (r != 0)
		return r;
	if (options.n_inputs > 1)
		return usage_error("A bundle holds one recording");

	input = options.inputs[0];
	if (!output) {
		int length = (int)strlen(input);

		while (length > 1 && input[length - 1] == '/')
			length--;
		if (streq(input, "-") || format_path(default_output, "%.*s.tar.zst", length, input) < 0)
			return usage_error("Name the bundle with -o");
		output = default_output;
	}
	if (streq(output, "-") && isatty(STDOUT_FILENO))
		return usage_error("Will not write a bundle to a terminal; give -o FILE");
	return archive(&options, input, output);
}

const struct verb verb_archive = {
	.name = "archive",
	.summary = "Pack a recording with all that names its samples, for another machine",
	.arguments = "[-i FILE] [-o BUNDLE] [OPTIONS]",
	.help = INPUT_HELP
	"  -o, --output=BUNDLE  The bundle (FILE.tar.zst); - is standard output\n" DEBUGINFOD_HELP
		RESOLVE_HELP,
	.run = run,
};
