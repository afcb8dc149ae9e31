/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/capture/perf-child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "lib/clock.h"
#include "lib/log.h"
#include "lib/ring.h"
#include "profile/cache/ask-perf.h"
#include "profile/repair/host.h"

/* With --buildid-mmap, perf takes a refusal for an old kernel and tells the user to update that. */
int perf_check_rights(void)
{
	_cleanup_(ring_freep) struct ring *ring = NULL;
	int r = ring_open_for_names(&ring);
	char answer[1];

	if (r != -EACCES && r != -EPERM)
		return 0;
	/* perf may have capabilities that we lack. */
	r = ask_perf((char *[]){"perf", "stat", "-e", "cpu-clock:u", "true", NULL}, answer, sizeof(answer));
	if (r <= 0)
		return 0;
	log_error(
		"You have no permission to use perf events. Run this as root or with CAP_PERFMON, or set the "
		"sysctl kernel.perf_event_paranoid to 2 or less. In a container, seccomp must allow perf_event_open().");
	return r;
}

static _Noreturn void become_perf(const struct perf_child *child, char **argv, int output_fd, int error_fd)
{
	int error;

	/* If we are killed, perf finishes its file instead of recording for ever. */
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	sigprocmask(SIG_SETMASK, &child->signals_before, NULL);
	if (output_fd < 0 || dup2(output_fd, STDOUT_FILENO) >= 0)
		execvp(argv[0], argv);
	error = errno;
	_exit(write(error_fd, &error, sizeof(error)) < 0 ? 126 : 127);
}

int perf_child_start(struct perf_child *child, const char *output, int output_fd, char *const *arguments)
{
	static const int signals[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
	/* perf would fill its cache with hard links, and so move the ctimes that the repair goes by. */
	const char *const command[] = {"perf", "record", "--buildid-mmap", "--no-buildid-cache",
	                               "-o",   output};
	_cleanup_free_ char **argv = NULL;
	int ends[2], error = 0;
	size_t n = 0, used = ARRAY_SIZE(command);

	while (arguments[n])
		n++;
	argv = calloc(ARRAY_SIZE(command) + n + 2, sizeof(*argv));
	if (!argv)
		return log_oom();
	memcpy(argv, command, sizeof(command));
	/* With it, the repair knows which processes had our own view of the files. */
	if (host_may_record_namespaces())
		argv[used++] = "--namespaces";
	memcpy(argv + used, arguments, n * sizeof(*argv));
	if (pipe2(ends, O_CLOEXEC) < 0)
		return log_error_errno(errno, "Cannot create a pipe: %m");

	/* If our parent has set it to be ignored, there would be no status to wait for. */
	(void)signal(SIGCHLD, SIG_DFL);
	sigemptyset(&child->signals);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		sigaddset(&child->signals, signals[i]);
	sigprocmask(SIG_BLOCK, &child->signals, &child->signals_before);

	child->pid = fork();
	if (child->pid == 0)
		become_perf(child, argv, output_fd, ends[1]);
	if (child->pid < 0)
		error = errno;
	close(ends[1]);
	if (read(ends[0], &error, sizeof(error)) > 0)
		waitpid(child->pid, NULL, 0);
	close(ends[0]);

	if (error == ENOENT)
		return log_error_errno(error, "There is no perf in $PATH. Debian's package is linux-perf.");
	return error ? log_error_errno(error, "Cannot run perf: %m") : 0;
}

bool perf_child_wait(struct perf_child *child, int timeout_ms)
{
	struct timespec timeout = {timeout_ms / 1000, timeout_ms % 1000 * NS_PER_MS};
	siginfo_t info;

	while (waitpid(child->pid, &child->status, WNOHANG) == 0) {
		int number = sigtimedwait(&child->signals, &info, timeout_ms < 0 ? NULL : &timeout);

		if (number < 0 && errno == EAGAIN)
			return false;
		/* A terminal has sent its keys' signals to perf as well. */
		if (number > 0 && number != SIGCHLD && (info.si_code != SI_KERNEL || number == SIGHUP))
			kill(child->pid, number);
	}

	child->ended = true;
	/* What has come so far was meant to end the recording. From here on, a signal ends us. */
	while (sigtimedwait(&child->signals, NULL, &(struct timespec){}) > 0)
		;
	sigprocmask(SIG_SETMASK, &child->signals_before, NULL);
	return true;
}

int perf_child_pass_on_status(const struct perf_child *child)
{
	if (WIFEXITED(child->status))
		return WEXITSTATUS(child->status);

	fflush(NULL);
	(void)setrlimit(RLIMIT_CORE, &(struct rlimit){});
	(void)signal(WTERMSIG(child->status), SIG_DFL);
	(void)raise(WTERMSIG(child->status));
	return 128 + WTERMSIG(child->status);
}
