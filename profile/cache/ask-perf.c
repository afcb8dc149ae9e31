/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/cache/ask-perf.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "lib/macro.h"

#define CONFIG_KEY "buildid.dir"

int ask_perf(char *const *argv, char *answer, size_t size)
{
	_cleanup_close_ int output = memfd_create("perf", MFD_CLOEXEC);
	_cleanup_(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
	int r, status;
	ssize_t length;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	answer[0] = '\0';
	if (output < 0)
		return -errno;
	if (posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) != 0 ||
	    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) != 0)
		return -ENOMEM;

	/* If our parent has set it to be ignored, there would be no status to wait for. */
	(void)signal(SIGCHLD, SIG_DFL);
	r = posix_spawnp(&pid, argv[0], &actions, NULL, argv, environ);
	if (r != 0)
		return -r;
	if (waitpid(pid, &status, 0) < 0)
		return -errno;

	length = pread(output, answer, size - 1, 0);
	answer[MAX(length, 0)] = '\0';
	answer[strcspn(answer, "\n")] = '\0';
	return WIFEXITED(status) ? WEXITSTATUS(status) : -EINTR;
}

/* perf merges several files of settings, so it has to be asked. Without a perf, its default holds. */
int perf_cache_find(char **ret)
{
	const char *home = getenv("HOME"), *configured;
	char answer[PATH_MAX];

	*ret = NULL;
	if (ask_perf((char *[]){"perf", "config", CONFIG_KEY, NULL}, answer, sizeof(answer)) != 0 ||
	    strncmp(answer, CONFIG_KEY "=", strlen(CONFIG_KEY "=")) != 0)
		snprintf(answer, sizeof(answer), CONFIG_KEY "=%s%s.debug", home ?: "", home ? "/" : "");
	configured = answer + strlen(CONFIG_KEY "=");
	if (streq(configured, "/dev/null"))
		return 0;
	*ret = strdup(configured);
	return *ret ? 0 : -ENOMEM;
}
