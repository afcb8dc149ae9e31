/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads untrusted files for the daemon, which speaks to it on standard input. */
#include "include/worker.h"

#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "lib/clock.h"
#include "lib/log.h"
#include "worker/read.h"

/* The first file's time limit runs meanwhile. */
#define MAX_OPENING_NS (100 * NS_PER_MS)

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

/* Returns 1, or 0 if there is none or the daemon has gone. */
static int receive(struct sighting_note *note, bool wait)
{
	ssize_t size =
		recv(STDIN_FILENO, note, NOTE_HEADER_SIZE + sizeof(note->path) - 1, wait ? 0 : MSG_DONTWAIT);

	if (size == 0 || (size < 0 && (errno == ECONNRESET || errno == EAGAIN)))
		return 0;
	if (size < (ssize_t)NOTE_HEADER_SIZE)
		return log_error_errno(size < 0 ? errno : EBADMSG, "Cannot receive a request: %m");
	note->path[size - (ssize_t)NOTE_HEADER_SIZE] = '\0';
	return 1;
}

/* Opens all the files that wait, and then reads them. Returns how many. */
static int serve_batch(void)
{
	struct reading readings[WORKER_MAX_JOBS];
	struct sighting_note note;
	int64_t began_ns = 0;
	int n = 0;

	do {
		int r = receive(&note, n == 0);

		if (r < 0)
			return r;
		if (r == 0)
			break;
		began_ns = began_ns ?: now_ns(CLOCK_MONOTONIC);
		readings[n++] = reading_begin(&note);
	} while (n < WORKER_MAX_JOBS && now_ns(CLOCK_MONOTONIC) - began_ns < MAX_OPENING_NS);

	for (int i = 0; i < n; i++) {
		struct id_result reply = reading_finish(&readings[i]);

		if (send(STDIN_FILENO, &reply, sizeof(reply), MSG_NOSIGNAL) < 0)
			return errno == EPIPE ? 0 : log_error_errno(errno, "Cannot send a reply: %m");
	}
	return n;
}

static int serve_readings(void)
{
	int r;

	do
		r = serve_batch();
	while (r > 0);
	return r;
}

static const struct mode {
	const char *protocol;
	int (*serve)(void); /* until the daemon hangs up */
} modes[] = {
	{WORKER_PROTOCOL, serve_readings},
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
	return mode->serve();
}

int main(int argc, char **argv)
{
	return run(argc, argv) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
