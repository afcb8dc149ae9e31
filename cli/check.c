/* SPDX-License-Identifier: GPL-2.0-only */
#include <sys/utsname.h>

#include "bpf/loader.h"
#include "bpf/stack-loader.h"
#include "cli/verb.h"
#include "lib/json.h"

struct finding {
	const char *key;
	const char *label;
	enum {
		NO,
		YES,
		NOT_KNOWN
	} answer;
	struct problem why;
};

enum {
	KERNEL,
	PERMISSION,
	PAGECACHE,
	PARSE,
	KERNEL_COUNTER,
	STACKS,
	FINDING_COUNT
};

static void try_source(enum source source, struct finding *finding)
{
	const struct counter_config config = {.source = source, .max_events = 1, .max_files = 1};
	struct counter_info info;
	int fds[COUNTER_FD_COUNT];

	finding->answer = counter_attach(&config, fds, &info, &finding->why) == 0;
	if (finding->answer == YES)
		problem_set(&finding->why, 0, "The programs load and attach.");
	counter_close(fds);
}

static void try_stacks(struct finding *finding)
{
	struct stack_hook_info info;
	int fds[STACK_HOOK_FD_COUNT];

	finding->answer = stack_hook_attach(fds, &info, &finding->why) == 0;
	if (finding->answer == YES)
		problem_set(&finding->why, 0, "The program loads and attaches.");
	stack_hook_close(fds);
}

static void examine(struct finding *findings)
{
	struct kernel_features features = {};

	for (size_t i = 0; i < FINDING_COUNT; i++) {
		findings[i].answer = NOT_KNOWN;
		problem_set(&findings[i].why, 0, "Could not be tried.");
	}

	problem_set(&findings[PERMISSION].why, 0, "This process may load tracing programs.");
	findings[PERMISSION].answer = probe_rights(&findings[PERMISSION].why) == 0;
	problem_set(&findings[KERNEL].why, 0, "It has BTF and every function to hook.");
	findings[KERNEL].answer = probe_kernel(&features, &findings[KERNEL].why) == 0;
	if (findings[KERNEL].answer != YES)
		return;

	findings[KERNEL_COUNTER].answer = features.kernel_counter;
	problem_set(&findings[KERNEL_COUNTER].why, 0,
	            "This kernel %s the counter of the optional patch series.",
	            features.kernel_counter ? "has" : "lacks");
	if (findings[PERMISSION].answer == YES) {
		try_source(SOURCE_PAGECACHE, &findings[PAGECACHE]);
		try_source(SOURCE_PARSE, &findings[PARSE]);
		try_stacks(&findings[STACKS]);
	}
}

/* On a stock kernel nothing is wrong, and the error of the trial would read as if something were. */
static void explain_stock_kernel(struct finding *findings)
{
	if (findings[PAGECACHE].answer == YES && findings[PARSE].answer == NO &&
	    findings[KERNEL_COUNTER].answer == NO)
		problem_set(&findings[PARSE].why, 0, "It is optional, and needs the patch series.");
}

static void print_json(const struct finding *findings, const char *release, const char *source)
{
	_cleanup_json_ json_object *result = json_new_object();
	json_object *checks;

	json_set_text(result, "kernel", release);
	json_set_string(result, "source", source);
	checks = json_set_object(result, "checks");
	for (size_t i = 0; i < FINDING_COUNT; i++) {
		json_object *check = json_set_object(checks, findings[i].key);

		if (findings[i].answer == NOT_KNOWN)
			json_set(check, "ok", NULL);
		else
			json_set_bool(check, "ok", findings[i].answer == YES);
		json_set_string(check, "reason", findings[i].why.text);
	}
	puts(json_format(result));
}

static void print_text(const struct finding *findings, const char *release, const char *source)
{
	static const char *const answers[] = {[NO] = "no", [YES] = "yes", [NOT_KNOWN] = "?"};

	printf("Linux %s\n\n", release);
	for (size_t i = 0; i < FINDING_COUNT; i++)
		printf("%-17s %-4s %s\n", findings[i].label, answers[findings[i].answer],
		       findings[i].why.text);
	if (source)
		printf("\nWith --source=auto, buildid-statd uses the %s source here.\n", source);
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {{"verbose", no_argument, NULL, 'v'}, {}};
	struct finding findings[FINDING_COUNT] = {
		[KERNEL] = {"kernel", "Kernel"},
		[PERMISSION] = {"permission", "Permission"},
		[PAGECACHE] = {"pagecache", "pagecache source"},
		[PARSE] = {"parse", "parse source"},
		[KERNEL_COUNTER] = {"kernel_counter", "Kernel counter"},
		[STACKS] = {"stacks", "BPF stacks"},
	};
	const char *source = NULL;
	struct utsname system = {};
	bool verbose = false;

	while (verb_getopt(argc, argv, "v", options) == 'v') {
		counter_show_libbpf_log();
		verbose = true;
	}
	if (optind < argc)
		return usage_error("Unexpected argument '%s'", argv[optind]);

	uname(&system);
	examine(findings);
	if (!verbose && !arg_json)
		explain_stock_kernel(findings);
	if (findings[PARSE].answer == YES)
		source = source_name(SOURCE_PARSE);
	else if (findings[PAGECACHE].answer == YES)
		source = source_name(SOURCE_PAGECACHE);

	(arg_json ? print_json : print_text)(findings, system.release, source);
	return source ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct verb verb_check = {
	.name = "check",
	.summary = "Show what this kernel supports, and why",
	.help = "  -v, --verbose        Show libbpf's and the verifier's messages\n",
	.run = run,
};
