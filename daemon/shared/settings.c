/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/shared/settings.h"

#include <getopt.h>
#include <inttypes.h>
#include <stddef.h>
#include <sys/sysinfo.h>

#include "include/protocol.h"
#include "lib/log.h"
#include "lib/text.h"

#define AT(member) offsetof(struct settings, member)

static const struct number_flag {
	const char *name;
	const char *unit;
	size_t offset;
	uint64_t preset, min, max;
	const char *help;
	uint64_t preset_per_cpu; /* raises the preset on a large host */
} numbers[] = {
	{"max-events", "N", AT(max_events), 32768, 1, 1 << 22, "Open events counted one by one", 1024},
	{"max-files", "N", AT(max_files), 16384, 2, 1 << 22, "Rows for files: one each, and one for each CPU",
         512},
	{"keep-events", "N", AT(keep_events), 4096, 1, 1 << 22, "Closed events kept", 1024},
	{"summary-interval", "SECONDS", AT(summary_interval), 60, 1, 86400, "Time between summaries"},
	{"journal-burst", "N", AT(journal_burst), 100, 0, 1000000,
         "Entries of a kind for a user in that time"},
	{"max-clients", "N", AT(max_clients), 1024, 1, 65536, "Open connections"},
	{"max-clients-per-user", "N", AT(max_clients_per_user), 128, 1, 65536, "Those of one user but root"},
	{"ledger-max-size", "MIB", AT(ledger_max_size), 64, 1, 1 << 20, "Size of the ledger"},
	{"ledger-max-age", "DAYS", AT(ledger_max_age), 90, 1, 36500, "Age of its oldest rows"},
	{"vault-max-size", "MIB", AT(vault_max_size), 1024, 0, 1 << 30, "Size of the vault; 0 turns it off"},
	{"vault-max-age", "DAYS", AT(vault_max_age), 30, 1, 36500, "Time a binary stays after its last use"},
	{"read-queue", "N", AT(read_queue), 4096, 1, 1 << 20, "Files waiting to be read"},
	{"read-timeout", "SECONDS", AT(read_timeout), 5, 1, 3600, "Time to read one file"},
	{"hold-files", "N", AT(hold_files), 4096, 0, 16384, "Headers held for BPF profilers; 0 for none"},
	{"hold-idle", "SECONDS", AT(hold_idle), 30, 1, 86400, "Time they stay after the last profiler"},
};

enum {
	OPTION_SOCKET = 0x100,
	OPTION_SOURCE,
	OPTION_STACKS,
	OPTION_STATE_DIR,
	OPTION_VAULT_KEEP_FREE,
	OPTION_VERSION,
	OPTION_NUMBERS,
};

static const struct option named_options[] = {
	{"help", no_argument, NULL, 'h'},
	{"socket", required_argument, NULL, OPTION_SOCKET},
	{"source", required_argument, NULL, OPTION_SOURCE},
	{"stacks", required_argument, NULL, OPTION_STACKS},
	{"state-dir", required_argument, NULL, OPTION_STATE_DIR},
	{"vault-keep-free", required_argument, NULL, OPTION_VAULT_KEEP_FREE},
	{"version", no_argument, NULL, OPTION_VERSION},
};

static uint64_t *number_in(struct settings *settings, const struct number_flag *flag)
{
	return (uint64_t *)((char *)settings + flag->offset);
}

static uint64_t preset_of(const struct number_flag *flag)
{
	return MIN(MAX(flag->preset, flag->preset_per_cpu * (uint64_t)get_nprocs()), flag->max);
}

static void print_help(void)
{
	printf("Usage: buildid-statd [OPTIONS]\n\n"
	       "Count the build IDs that perf's MMAP2 records lack, and recover them.\n\nOptions:\n"
	       "  --socket=PATH                Where to listen (" STATS_SOCKET ")\n"
	       "  --source=SOURCE              auto, parse or pagecache (auto)\n"
	       "  --stacks=yes|no              Count the frames of BPF stacks (yes)\n"
	       "  --state-dir=PATH             Where the ledger and the vault are ($STATE_DIRECTORY)\n"
	       "  --vault-keep-free=MIB|N%%     Disk space that the vault leaves (15%%, at most 4 GiB)\n");
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		printf("  --%s=%-*s %s (%" PRIu64 ")\n", numbers[i].name, 25 - (int)strlen(numbers[i].name),
		       numbers[i].unit, numbers[i].help, numbers[i].preset);
	printf("  -h, --help                   Show this help\n"
	       "  --version                    Show the version\n\n"
	       "On a host with many CPUs, the defaults for events and files are larger.\n");
}

static int parse_source(const char *text, enum source *ret)
{
	for (*ret = SOURCE_AUTO; *ret <= SOURCE_PAGECACHE; ++*ret)
		if (streq(text, source_name(*ret)))
			return 1;
	return log_error_errno(EINVAL, "Bad value '%s' for --source: expected auto, parse or pagecache.",
	                       text);
}

static int parse_switch(const char *flag, const char *text, bool *ret)
{
	*ret = streq(text, "yes");
	if (*ret || streq(text, "no"))
		return 1;
	return log_error_errno(EINVAL, "Bad value '%s' for --%s: expected yes or no.", text, flag);
}

static int parse_path(const char *flag, const char *text, const char **ret)
{
	*ret = text;
	return *text ? 1 : log_error_errno(EINVAL, "Bad value '' for --%s: expected a path.", flag);
}

static int parse_reserve(const char *text, struct disk_reserve *ret)
{
	_cleanup_free_ char *percent = strndup(text, strcspn(text, "%"));

	*ret = (struct disk_reserve){};
	if (parse_u64(text, 0, 1 << 30, &ret->bytes) == 0) {
		ret->bytes <<= 20;
		return 1;
	}
	if (percent && streq(text + strlen(percent), "%") && parse_u64(percent, 1, 100, &ret->percent) == 0)
		return 1;
	return log_error_errno(
		EINVAL,
		"Bad value '%s' for --vault-keep-free: expected a whole number of MiB, or 1%% to 100%%.",
		text);
}

static int parse_number(const struct number_flag *flag, const char *text, struct settings *settings)
{
	if (parse_u64(text, flag->min, flag->max, number_in(settings, flag)) == 0)
		return 1;
	return log_error_errno(
		EINVAL, "Bad value '%s' for --%s: expected a whole number from %" PRIu64 " to %" PRIu64 ".",
		text, flag->name, flag->min, flag->max);
}

static int parse_option(int option, const char *word, struct settings *settings)
{
	switch (option) {
	case 'h':
		print_help();
		return 0;
	case OPTION_VERSION:
		puts("buildid-statd " PROJECT_VERSION);
		return 0;
	case OPTION_SOCKET:
		return parse_path("socket", optarg, &settings->socket);
	case OPTION_STACKS:
		return parse_switch("stacks", optarg, &settings->stacks);
	case OPTION_STATE_DIR:
		return parse_path("state-dir", optarg, &settings->state_directory);
	case OPTION_VAULT_KEEP_FREE:
		return parse_reserve(optarg, &settings->vault_keep_free);
	case OPTION_SOURCE:
		return parse_source(optarg, &settings->source);
	case ':':
		return log_error_errno(EINVAL, "Option '%s' needs a value.", word);
	case '?':
		return log_error_errno(EINVAL, "Unknown option '%s'. See 'buildid-statd --help'.", word);
	default:
		return parse_number(&numbers[option - OPTION_NUMBERS], optarg, settings);
	}
}

int settings_parse(int argc, char **argv, struct settings *ret)
{
	struct option options[ARRAY_SIZE(named_options) + ARRAY_SIZE(numbers) + 1] = {};

	*ret = (struct settings){.socket = STATS_SOCKET, .state_directory = getenv("STATE_DIRECTORY")};
	ret->stacks = true;
	memcpy(options, named_options, sizeof(named_options));
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		*number_in(ret, &numbers[i]) = preset_of(&numbers[i]);
		options[ARRAY_SIZE(named_options) + i] =
			(struct option){numbers[i].name, required_argument, NULL, OPTION_NUMBERS + (int)i};
	}

	for (optind = 0;;) {
		const char *word = argv[optind ?: 1];
		int option = getopt_long(argc, argv, "+:h", options, NULL), r;

		/* A line continued with CRLF in the environment file leaves a lone CR among the words. */
		if (option < 0 && optind < argc && argv[optind][strspn(argv[optind], " \t\r\n")] == '\0') {
			optind++;
			continue;
		}
		if (option < 0)
			break;
		r = parse_option(option, word, ret);
		if (r <= 0)
			return r;
	}
	if (optind < argc)
		return log_error_errno(EINVAL, "Unexpected argument '%s'. See 'buildid-statd --help'.",
		                       argv[optind]);
	return 1;
}
