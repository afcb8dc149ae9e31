/* SPDX-License-Identifier: GPL-2.0-only */
#include <ctype.h>
#include <locale.h>
#include <stdarg.h>

#include "cli/show/output.h"
#include "cli/verb.h"
#include "include/protocol.h"
#include "lib/log.h"

#define MAX_OPTIONS 32

enum {
	OPTION_JSON = 0x1000,
	OPTION_SOCKET,
	OPTION_VERSION,
};

static const struct verb *const verbs[] = {
	&verb_status,  &verb_events,   &verb_files,  &verb_cgroups, &verb_watch,
	&verb_check,   &verb_selftest, &verb_record, &verb_report,  &verb_fix,
	&verb_archive, &verb_export,   &verb_ledger, &verb_vault,   &verb_metrics,
};

const struct verb *current_verb;

bool arg_json;
const char *arg_socket = STATS_SOCKET;

static void print_help(void)
{
	if (current_verb) {
		printf("Usage: buildidctl %s %s\n\n%s.\n\nOptions:\n%s", current_verb->name,
		       current_verb->arguments ?: "[OPTIONS]", current_verb->summary,
		       current_verb->help ?: "");
	} else {
		printf("Usage: buildidctl [OPTIONS] [VERB]\n\n"
		       "Keep the function names of perf recordings, after a deploy and on another machine.\n\nVerbs:\n");
		for (size_t i = 0; i < ARRAY_SIZE(verbs); i++)
			printf("  %-10s %s\n", verbs[i]->name, verbs[i]->summary);
		printf("\nOptions:\n");
	}
	printf("      --json           Print JSON\n"
	       "      --socket=PATH    The daemon's socket (" STATS_SOCKET ")\n"
	       "  -h, --help           Show this help\n"
	       "      --version        Show the version\n");
}

int usage_error(const char *format, ...)
{
	char message[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	log_error("%s. See 'buildidctl %s%s--help'.", message, current_verb ? current_verb->name : "",
	          current_verb ? " " : "");
	return EXIT_USAGE;
}

/* Output that could not be written is a failure, whatever the verb thought. */
static int finish(int result)
{
	int error = fflush(stdout) != 0 ? errno : ferror(stdout) ? EIO : 0;

	/* With SIGPIPE ignored, as under systemd, a reader that left is still no news. */
	if (error != 0 && !output_is_closed(stdout))
		log_error_errno(error, "Cannot write the output: %m");
	return error != 0 || result < 0 ? EXIT_FAILURE : result;
}

int verb_getopt(int argc, char **argv, const char *short_options, const struct option *long_options)
{
	struct option options[MAX_OPTIONS] = {
		{"help", no_argument, NULL, 'h'},
		{"json", no_argument, NULL, OPTION_JSON},
		{"socket", required_argument, NULL, OPTION_SOCKET},
		{"version", no_argument, NULL, OPTION_VERSION},
	};
	bool in_order = short_options && short_options[0] == '+';
	char letters[2 * MAX_OPTIONS];

	for (size_t n = 4; long_options && long_options->name && n < MAX_OPTIONS - 1; n++)
		options[n] = *long_options++;
	snprintf(letters, sizeof(letters), "%s:h%s", in_order ? "+" : "",
	         short_options ? short_options + in_order : "");

	for (;;) {
		int option = getopt_long(argc, argv, letters, options, NULL);

		switch (option) {
		case OPTION_JSON:
			arg_json = true;
			break;
		case OPTION_SOCKET:
			arg_socket = optarg;
			break;
		case OPTION_VERSION:
			puts("buildidctl " PROJECT_VERSION);
			exit(finish(0));
		case 'h':
			print_help();
			exit(finish(0));
		case ':':
			exit(usage_error("Option '%s' needs a value", argv[optind - 1]));
		case '?':
			if (optopt >= 0x100 || (optopt > 0 && isalpha(optopt) && strchr(letters, optopt)))
				exit(usage_error("Option '%s' takes no value", argv[optind - 1]));
			if (optopt != 0)
				exit(usage_error("Unknown option '-%c'", optopt));
			exit(usage_error("Unknown option '%s'", argv[optind - 1]));
		default:
			return option;
		}
	}
}

int main(int argc, char **argv)
{
	char *default_verb[] = {"status", NULL};

	/* All that we print is UTF-8, and tables must measure it as that. */
	setlocale(LC_CTYPE, "C.UTF-8");
	verb_getopt(argc, argv, "+", NULL);
	argv = optind < argc ? argv + optind : default_verb;
	argc = MAX(argc - optind, 1);

	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++)
		if (streq(argv[0], verbs[i]->name))
			current_verb = verbs[i];
	if (!current_verb)
		return usage_error("Unknown verb '%s'", argv[0]);

	optind = 0;
	return finish(current_verb->run(argc, argv));
}
