/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads untrusted files for the daemon, which speaks to it on standard input. */
#include "include/worker.h"

#include <signal.h>
#include <sys/capability.h>
#include <sys/prctl.h>

#include "include/inspect-worker.h"
#include "include/vault-worker.h"
#include "lib/log.h"
#include "worker/hold/hold.h"
#include "worker/read/batch.h"
#include "worker/vault/copy.h"
#include "worker/vault/inspect.h"
#include "worker/vault/sweep.h"

DEFINE_CLEANUP(cap_t, cap_free)

/* Keeps only what it takes to open other users' files and mappings. */
static int drop_capabilities(void)
{
	static const cap_value_t wanted[] = {CAP_DAC_READ_SEARCH, CAP_SYS_PTRACE, CAP_CHECKPOINT_RESTORE};
	_cleanup_(cap_freep) cap_t held = cap_get_proc(), kept = cap_init();

	if (!held || !kept)
		return -errno;
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
		cap_flag_value_t value = CAP_CLEAR;

		cap_get_flag(held, wanted[i], CAP_PERMITTED, &value);
		cap_set_flag(kept, CAP_PERMITTED, 1, &wanted[i], value);
		cap_set_flag(kept, CAP_EFFECTIVE, 1, &wanted[i], value);
	}
	/* The empty inheritable set empties the ambient one, and exec cannot bring anything back. */
	if (cap_set_proc(kept) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return -errno;
	return 0;
}

static const struct mode {
	const char *protocol;
	int (*serve)(void); /* until the daemon hangs up */
} modes[] = {
	{FIND_PROTOCOL, batch_serve},
	{COPY_IDLE_PROTOCOL, copy_serve_idle},
	{COPY_HURRIED_PROTOCOL, copy_serve_hurried},
	{SWEEP_PROTOCOL, sweep_serve},
	{HOLD_PROTOCOL, hold_serve},
	{INSPECT_PROTOCOL, inspect_serve},
};

static int run(int argc, char **argv)
{
	const struct mode *mode = NULL;
	int r;

	for (size_t i = 0; i < ARRAY_SIZE(modes); i++)
		if (argc == 2 && streq(argv[1], modes[i].protocol))
			mode = &modes[i];
	if (!mode)
		return log_error_errno(EPROTO,
		                       "Only a buildid-statd of version " PROJECT_VERSION
		                       " can use this program. Restart the service after an upgrade.");
	r = drop_capabilities();
	if (r < 0)
		return log_error_errno(r, "Cannot drop capabilities: %m");
	/* A worker that hangs in a file would not see the daemon go. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	return mode->serve();
}

int main(int argc, char **argv)
{
	return run(argc, argv) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
