/* SPDX-License-Identifier: GPL-2.0-only */
#include "cli/show/render-status.h"
#include "cli/verb.h"
#include "lib/varlink/query.h"

static int run(int argc, char **argv)
{
	_cleanup_json_ json_object *status = NULL;
	int r;

	verb_getopt(argc, argv, NULL, NULL);
	if (optind < argc)
		return usage_error("Unexpected argument '%s'", argv[optind]);

	r = daemon_get_status(arg_socket, DAEMON_TIMEOUT_MS, &status);
	if (r < 0)
		return r;
	if (!arg_json)
		return render_status(status, stdout);
	puts(json_format(status));
	return 0;
}

const struct verb verb_status = {
	.name = "status",
	.summary = "Show the source, the totals and the worst files (the default)",
	.run = run,
};
