/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/capture/watcher-handle.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "lib/array.h"
#include "lib/clock.h"
#include "lib/log.h"
#include "profile/recording/progress.h"

/* In tries of a second, so that time in which both processes were stopped does not count. */
#define SILENCE_TRIES 60
#define QUIET_NS (2 * NS_PER_SECOND)
#define NOTICE_INTERVAL_NS (10 * NS_PER_SECOND)
#define MIB (1 << 20)

/* Whoever reads a pipe that `record` has inherited must see it end with `record`. */
static void close_others(int socket, const struct capture_run *run)
{
	uint64_t kept[] = {STDERR_FILENO, (uint64_t)socket, (uint64_t)run->index,
	                   (uint64_t)MAX(run->directory, STDERR_FILENO), UINT32_MAX};
	int null = open("/dev/null", O_RDWR);

	dup2(null, STDIN_FILENO);
	dup2(null, STDOUT_FILENO);
	qsort(kept, ARRAY_SIZE(kept), sizeof(*kept), compare_u64);
	for (size_t i = 0; i + 1 < ARRAY_SIZE(kept); i++)
		if (kept[i] >= STDERR_FILENO && kept[i] + 1 < kept[i + 1])
			(void)close_range((unsigned)kept[i] + 1, (unsigned)kept[i + 1] - 1, 0);
}

/* It is nobody's child, because nobody can wait for a process that hangs. perf stays our only one. */
static _Noreturn void become_watcher(const struct watcher_config *config, int socket)
{
	sigset_t blocked;

	if (fork() != 0)
		_exit(EXIT_SUCCESS);
	sigemptyset(&blocked);
	for (const int *number =
	             (const int[]){SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ, 0};
	     *number; number++)
		sigaddset(&blocked, *number);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	(void)prctl(PR_SET_NAME, "record-watcher");
	close_others(socket, config->run);
	watcher_run(config, socket);
}

static bool receive(struct watcher_handle *watcher, struct watcher_message *ret)
{
	struct pollfd polled = {.fd = watcher->socket, .events = POLLIN};

	for (int i = 0; i < SILENCE_TRIES; i++)
		if (poll(&polled, 1, 1000) > 0)
			return recv(watcher->socket, ret, sizeof(*ret), 0) == sizeof(*ret);
	return false;
}

static void give_up(struct watcher_handle *watcher)
{
	log_warning(
		"The process that copies binaries does not answer. Those that are gone by the end may lose their names.");
	watcher->gone = true;
}

int watcher_start(const struct watcher_config *config, struct watcher_handle *ret)
{
	struct watcher_message ready;
	int ends[2], error;
	pid_t child;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return log_error_errno(errno, "Cannot create a socket: %m");
	ret->socket = ends[0];
	child = fork();
	if (child == 0) {
		close(ends[0]);
		become_watcher(config, ends[1]);
	}
	error = errno;
	close(ends[1]);
	if (child < 0)
		return log_error_errno(error, "Cannot start a process: %m");
	(void)waitpid(child, NULL, 0);
	if (!receive(ret, &ready))
		give_up(ret);
	return 0;
}

void watcher_tell(const struct watcher_handle *watcher, enum watcher_message_type type, uint64_t value)
{
	const struct watcher_message message = {.type = type, .value = value};

	(void)send(watcher->socket, &message, sizeof(message), MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void say_what_is_left(const struct watcher_message *message)
{
	if (message->files_left == 0)
		log_info("Waiting for a mount that is slow to answer.");
	else
		log_info("Still copying %" PRIu64 " %s of %" PRIu64 " MiB into the cache.",
		         message->files_left, message->files_left == 1 ? "file" : "files",
		         (message->bytes_left + MIB - 1) / MIB);
}

void watcher_catch_up(struct watcher_handle *watcher, bool whole_file)
{
	int64_t notice_ns = now_ns(CLOCK_MONOTONIC) + QUIET_NS;
	struct watcher_message message = {};
	uint64_t bytes_done = 0;
	bool told = false;

	watcher_tell(watcher, WATCHER_CATCH_UP, whole_file);
	while (!watcher->gone && message.type != WATCHER_DONE) {
		if (!receive(watcher, &message))
			give_up(watcher);
		if (!watcher->perf_ended || message.type != WATCHER_PROGRESS ||
		    now_ns(CLOCK_MONOTONIC) < notice_ns)
			continue;
		if (told && isatty(STDERR_FILENO)) {
			progress_advance(message.bytes_done - TAKE_VALUE(bytes_done, message.bytes_done));
			continue;
		}
		say_what_is_left(&message);
		if (!TAKE_VALUE(told, true))
			log_info(
				"Stopping now loses the names in uncopied files that are deleted before you run 'buildidctl fix --cache'. The recording and the finished copies are safe.");
		bytes_done = message.bytes_done;
		progress_begin("Copying", message.bytes_left);
		if (!isatty(STDERR_FILENO))
			notice_ns += NOTICE_INTERVAL_NS;
	}
	progress_end();
	watcher->event = watcher->event ?: message.value;
}

void watcher_stop(struct watcher_handle *watcher)
{
	struct watcher_message message;

	if (watcher->socket < 0)
		return;
	watcher_tell(watcher, WATCHER_QUIT, 0);
	while (!watcher->gone && receive(watcher, &message))
		;
	close(TAKE_FD(watcher->socket));
}
