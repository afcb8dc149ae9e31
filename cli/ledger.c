/* SPDX-License-Identifier: GPL-2.0-only */
#include "cli/verb.h"
#include "lib/ledger/export.h"
#include "lib/varlink/query.h"

static int run(int argc, char **argv)
{
	_cleanup_client_ struct varlink_client *daemon = NULL;
	int r;

	verb_getopt(argc, argv, NULL, NULL);
	if (optind == argc)
		return usage_error("The command 'export' is missing");
	if (!streq(argv[optind], "export"))
		return usage_error("Unknown command '%s'", argv[optind]);
	if (optind + 1 < argc)
		return usage_error("Unexpected argument '%s'", argv[optind + 1]);

	r = daemon_connect(arg_socket, &daemon);
	return r < 0 ? r : export_write(daemon, stdout);
}

const struct verb verb_ledger = {
	.name = "ledger",
	.summary = "Export the recovered IDs, for 'fix --ledger' on another machine",
	.arguments = "export [OPTIONS] > FILE",
	.run = run,
};
