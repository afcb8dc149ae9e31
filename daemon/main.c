/* SPDX-License-Identifier: GPL-2.0-only */
#include <signal.h>
#include <sys/stat.h>

#include "daemon/labels/pod-names.h"
#include "daemon/labels/surroundings.h"
#include "daemon/manager.h"
#include "daemon/shared/journal-entry.h"
#include "lib/long-run.h"

int main(int argc, char **argv)
{
	_cleanup_(manager_freep) struct manager *manager = NULL;
	struct settings settings;
	int r;

	entry_take_over_log();
	r = settings_parse(argc, argv, &settings);
	if (r <= 0)
		return r < 0 ? EXIT_USAGE : EXIT_SUCCESS;

	/* The unit does the same, but a container runtime leaves new files open to all. */
	umask(0077);
	signal(SIGPIPE, SIG_IGN);
	prepare_memory_for_long_run();
	pod_names_follow(POD_LOGS_DIRECTORY);
	if (manager_new(&settings, &manager) < 0)
		return EXIT_FAILURE;
	surroundings_log_limits(settings.state_directory);
	return manager_run(manager) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
