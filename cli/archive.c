/* SPDX-License-Identifier: GPL-2.0-only */
#include "cli/repair-options.h"
#include "cli/repeated-inputs.h"
#include "cli/show/names.h"
#include "cli/show/outcome.h"
#include "lib/log.h"
#include "profile/cache/paths.h"
#include "profile/pipeline/pack.h"

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._+,-"

enum {
	OPTION_KEEP_STACKS = OPTION_FIRST_FREE,
};

/* What is said about the recordings is held back until the bundle is whole. */
struct summary {
	json_object *recordings, *commands;
	FILE *text;
	char *text_buffer;
	size_t text_size;
};

static void summary_done(struct summary *summary)
{
	json_object_put(summary->recordings);
	json_object_put(summary->commands);
	fclosep(&summary->text);
	free(summary->text_buffer);
}

/* The commands are meant to be pasted, so a name that a shell would read otherwise is left for the user. */
static const char *plain_name(const char *name, const char *placeholder)
{
	return name[0] == '-' || name[strspn(name, PLAIN_CHARACTERS)] ? placeholder : name;
}

static void add_unpack_command(struct summary *summary, const char *output)
{
	char command[PATH_MAX + 64];

	snprintf(command, sizeof(command), "mkdir profile && tar -xf %s -C profile && cd profile",
	         output_is_stdout(output) ? "BUNDLE" : plain_name(basename(output), "BUNDLE"));
	json_append(summary->commands, json_object_new_string(command));
}

/* `perf annotate` puts the directory of --symfs in front of a path twice, which does no harm with ".". */
static void add_report_command(struct summary *summary, const struct packed_recording *recording)
{
	const char *name = recording->member->name;
	bool is_default = streq(name, BUNDLE_RECORDING);
	char command[NAME_MAX + 128];

	snprintf(command, sizeof(command), "perf report%s%s --symfs .%s%s", is_default ? "" : " -i ",
	         is_default ? "" : plain_name(name, "RECORDING"), recording->kallsyms ? " --kallsyms " : "",
	         recording->kallsyms ?: "");
	json_append(summary->commands, json_object_new_string(command));
}

static int describe_in_text(const struct packed_recording *recording, FILE *out)
{
	const struct manifest_recording *member = recording->member;
	_cleanup_free_ char *name = text_escape(member->name);
	char headline[HEADLINE_SIZE];
	int r;

	if (!name)
		return log_oom();
	if (ftell(out) > 0 || !streq(name, BUNDLE_RECORDING))
		fprintf(out, "==> %s <==\n", name);
	fprintf(out, "%s.\n", names_headline(&recording->analysis->coverage, headline));
	r = names_print_risks(&recording->analysis->coverage, out);
	if (member->has_stack_memory)
		fprintf(out, "It has copies of the stacks, with whatever data the programs had there.\n");
	if (member->needs_perf)
		fprintf(out, "It has records that perf 6.1 cannot read. The perf that is needed: %s.\n",
		        member->needs_perf);
	if (r > 0)
		fputc('\n', out);
	return MIN(r, 0);
}

static int describe(const struct packed_recording *recording, void *userdata)
{
	struct summary *summary = userdata;
	json_object *object = json_append_object(summary->recordings);

	add_report_command(summary, recording);
	json_set_text(object, "path", recording->input);
	json_set_text(object, "name", recording->member->name);
	json_set_bool(object, "stack_memory", recording->member->has_stack_memory);
	json_set_string(object, "needs_perf", recording->member->needs_perf);
	names_set_json(&recording->analysis->coverage, object);
	outcome_set_repair_json(&recording->analysis->outcome, object);
	return describe_in_text(recording, summary->text);
}

/* Numbers add up, null if one is, and lists are joined. The other keys are about one recording alone. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as our own JSON */
static void add_to_total(json_object *total, json_object *part, bool is_top)
{
	json_object_object_foreach(part, key, value) {
		json_object *sum = NULL;
		bool known = json_object_object_get_ex(total, key, &sum);
		json_type type = json_object_get_type(value);

		if (is_top && type != json_type_int && type != json_type_array && type != json_type_object)
			continue;
		if (!known || !value) {
			sum = NULL;
			(void)json_object_deep_copy(value, &sum, NULL);
			json_object_object_add(total, key, sum);
		} else if (sum && type == json_type_int) {
			json_object_int_inc(sum, json_object_get_int64(value));
		} else if (sum && type == json_type_object) {
			add_to_total(sum, value, false);
		} else if (sum && type == json_type_array) {
			for (size_t i = 0; i < json_object_array_length(value); i++)
				json_append(sum, json_object_get(json_object_array_get_idx(value, i)));
		}
	}
}

static void print_json(struct summary *summary, const char *output, const struct bundle_contents *contents,
                       FILE *out)
{
	_cleanup_json_ json_object *object = json_new_object();

	json_set_text(object, "bundle", output);
	for (size_t i = 0; i < json_object_array_length(summary->recordings); i++)
		add_to_total(object, json_object_array_get_idx(summary->recordings, i), true);
	json_set_u64(object, "binaries", contents->binaries);
	json_set_u64(object, "debug_files", contents->debug_files);
	json_set_u64(object, "jit_maps", contents->jit_maps);
	json_set_bool(object, "kallsyms", contents->kallsyms);
	json_set(object, "recordings", TAKE_PTR(summary->recordings));
	json_set(object, "commands", TAKE_PTR(summary->commands));
	fprintf(out, "%s\n", json_format(object));
}

static int print_text(struct summary *summary, const char *output, const struct bundle_contents *contents,
                      FILE *out)
{
	_cleanup_free_ char *name = text_escape(output);

	if (!name || fflush(summary->text) != 0)
		return log_oom();
	fprintf(out,
	        "%sWrote %s (binaries: %zu, debug files: %zu, JIT maps: %zu%s). On the other machine:\n\n",
	        summary->text_buffer, name, contents->binaries, contents->debug_files, contents->jit_maps,
	        contents->kallsyms ? ", kallsyms" : "");
	for (size_t i = 0; i < json_object_array_length(summary->commands); i++)
		fprintf(out, "  %s\n",
		        json_object_get_string(json_object_array_get_idx(summary->commands, i)));
	return 0;
}

static int archive(const struct repair_options *options, const char *output, bool keep_stacks)
{
	_cleanup_(summary_done) struct summary summary = {.recordings = json_new_array(),
	                                                  .commands = json_new_array()};
	FILE *out = output_is_stdout(output) ? stderr : stdout;
	struct bundle_contents contents;
	int r;

	summary.text = open_memstream(&summary.text_buffer, &summary.text_size);
	if (!summary.text)
		return log_oom();
	add_unpack_command(&summary, output);
	r = pack_bundle(&(struct pack_options){.inputs = options->inputs,
	                                       .n_inputs = options->n_inputs,
	                                       .output = output,
	                                       .resolve = &options->resolve,
	                                       .downloader = options->downloader,
	                                       .keep_stacks = keep_stacks,
	                                       .packed = describe,
	                                       .userdata = &summary},
	                &contents);
	if (r < 0)
		return r;
	if (!arg_json)
		return print_text(&summary, output, &contents, out);
	print_json(&summary, output, &contents, out);
	return 0;
}

static int run(int argc, char **argv)
{
	static const struct option long_options[] = {
		REPAIR_OPTIONS,
		DEBUGINFOD_OPTION,
		{"keep-stacks", no_argument, NULL, OPTION_KEEP_STACKS},
		{"output", required_argument, NULL, 'o'},
		{},
	};
	_cleanup_(repair_options_done) struct repair_options options = {};
	const char *input, *output = NULL;
	char default_output[PATH_MAX];
	bool keep_stacks = false;
	int r;

	while ((r = verb_getopt(argc, argv, "i:o:v", long_options)) >= 0) {
		if (r == 'o')
			output = optarg;
		else if (r == OPTION_KEEP_STACKS)
			keep_stacks = true;
		else
			repair_options_take(&options, r);
	}
	r = repair_options_finish(&options, argc, argv, CACHE_COPIED)
	            ?: drop_repeated_inputs(options.inputs, &options.n_inputs);
	if (r != 0)
		return r;

	input = options.inputs[0];
	if (!output) {
		if (!output_name_after(input, ".tar.zst", default_output))
			return usage_error("Name the bundle with -o");
		output = default_output;
	}
	if (streq(output, "-") && isatty(STDOUT_FILENO))
		return usage_error("Will not write a bundle to a terminal; give -o FILE");
	return archive(&options, output, keep_stacks);
}

const struct verb verb_archive = {
	.name = "archive",
	.summary = "Pack recordings with all that names their samples, for another machine",
	.arguments = "[-i FILE]... [-o BUNDLE] [OPTIONS]",
	.help = INPUT_HELP
	"  -o, --output=BUNDLE  The bundle (FILE.tar.zst); - is standard output\n"
	"      --keep-stacks    Leave copies of the stack as they are, with the programs' data\n" DEBUGINFOD_HELP
		RESOLVE_HELP,
	.run = run,
};
