/* SPDX-License-Identifier: GPL-2.0-only */
#include <signal.h>

#include "daemon/manager.h"
#include "daemon/serve/journal-entry.h"

int main(int argc, char **argv)
{
	_cleanup_(manager_freep) struct manager *manager = NULL;
	struct settings settings;
	int r;

	entry_take_over_log();
	r = settings_parse(argc, argv, &settings);
	if (r <= 0)
		return r < 0 ? EXIT_USAGE : EXIT_SUCCESS;

	signal(SIGPIPE, SIG_IGN);
	r = manager_new(&settings, &manager);
	if (r == 0)
		r = manager_run(manager);
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
