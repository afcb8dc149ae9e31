/* SPDX-License-Identifier: GPL-2.0-only */
#include "cli/repair-options.h"

#include <sys/stat.h>

#include "lib/log.h"

void resolve_options_take(struct resolve_options *options, const char **input, int option)
{
	if (option == 'i')
		*input = optarg;
	else if (option == OPTION_LEDGER)
		options->ledger = optarg;
	else if (option == OPTION_SYMFS)
		options->symfs = optarg;
	else if (option == OPTION_TRUST_PATH)
		options->trust_path = true;
	else if (option == 'v')
		log_show_debug();
}

int resolve_options_finish(struct resolve_options *options, int argc, char **argv)
{
	struct stat status;

	if (optind < argc)
		return usage_error("Unexpected argument '%s'; name the recording with -i", argv[optind]);
	if (options->symfs && stat(options->symfs, &status) < 0)
		return log_error_errno(errno, "Cannot use %s for --symfs: %m", options->symfs);
	if (options->symfs && !S_ISDIR(status.st_mode))
		return usage_error("--symfs needs a directory");
	if (options->ledger && access(options->ledger, R_OK) < 0)
		return log_error_errno(errno, "Cannot read the ledger %s: %m", options->ledger);
	options->socket = arg_socket;
	return 0;
}
