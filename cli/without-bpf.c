/* SPDX-License-Identifier: GPL-2.0-only */
/* Stands in for check.c and selftest-stacks.c where buildidctl is built alone. */
#include "cli/selftest-stacks.h"
#include "cli/verb.h"
#include "lib/log.h"

#define WHY "this buildidctl was built without the daemon's BPF programs"

int selftest_stacks(const char *socket, const char *directory, json_object *checks)
{
	log_info("BPF stacks were not tested: " WHY ".");
	return 0;
}

static int run(int argc, char **argv)
{
	verb_getopt(argc, argv, NULL, NULL);
	return log_error_errno(EOPNOTSUPP, "Cannot check the kernel: " WHY ".");
}

const struct verb verb_check = {
	.name = "check",
	.summary = "Show what this kernel supports (not in this build)",
	.run = run,
};
