/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/capture/perf-child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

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
	sigset_t passed_on;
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
	sigemptyset(&passed_on);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		sigaddset(&passed_on, signals[i]);
	sigprocmask(SIG_BLOCK, &passed_on, &child->signals_before);
	child->signal_fd = signalfd(-1, &passed_on, SFD_CLOEXEC | SFD_NONBLOCK);

	child->pid = child->signal_fd < 0 ? -1 : fork();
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

bool perf_child_has_ended(struct perf_child *child)
{
	struct signalfd_siginfo info;

	/* A terminal has sent its keys' signals to perf as well. */
	while (read(child->signal_fd, &info, sizeof(info)) > 0)
		if (info.ssi_signo != SIGCHLD && (info.ssi_code != SI_KERNEL || info.ssi_signo == SIGHUP))
			kill(child->pid, (int)info.ssi_signo);
	if (waitpid(child->pid, &child->status, WNOHANG) == 0)
		return false;

	/* What has come so far was meant to end the recording. From here on, a signal ends us. */
	while (read(child->signal_fd, &info, sizeof(info)) > 0)
		;
	close(TAKE_FD(child->signal_fd));
	sigprocmask(SIG_SETMASK, &child->signals_before, NULL);
	return true;
}

int die_of_signal(int number)
{
	fflush(NULL);
	(void)setrlimit(RLIMIT_CORE, &(struct rlimit){});
	(void)signal(number, SIG_DFL);
	(void)raise(number);
	return 128 + number;
}

int perf_child_pass_on_status(const struct perf_child *child)
{
	return WIFEXITED(child->status) ? WEXITSTATUS(child->status) : die_of_signal(WTERMSIG(child->status));
}
