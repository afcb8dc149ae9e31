/* SPDX-License-Identifier: GPL-2.0-only */
#include "tests/bpf/rig/process.h"

#include <linux/securebits.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

#include "lib/text.h"
#include "tests/bpf/rig/tap.h"

pid_t fork_child(void)
{
	pid_t pid = must(fork());

	if (pid == 0)
		must(prctl(PR_SET_PDEATHSIG, SIGKILL));
	return pid;
}

pid_t fork_stopped_child(void)
{
	pid_t pid = fork_child();

	if (pid == 0) {
		closefrom(STDERR_FILENO + 1);
		for (;;)
			must(raise(SIGSTOP));
	}
	must(waitpid(pid, NULL, WUNTRACED));
	return pid;
}

void wait_for_success(pid_t pid)
{
	int status;

	must(waitpid(pid, &status, 0));
	if (status != 0)
		fail("Process %d ended with wait status %#x", pid, status);
}

char *shell(const char *format, ...)
{
	_cleanup_free_ char *command = NULL;
	char *output = NULL;
	va_list arguments;
	size_t size = 0;
	ssize_t length;
	FILE *stream;

	va_start(arguments, format);
	must(vasprintf(&command, format, arguments));
	va_end(arguments);

	stream = popen(command, "re");
	check(stream);
	length = getdelim(&output, &size, '\0', stream);
	check(output);
	if (length > 0 && output[length - 1] == '\n')
		length--;
	output[MAX(length, 0)] = '\0';
	if (pclose(stream) != 0)
		fail("Failed: %s: %s", command, output);
	return output;
}

uint64_t take_number(char *text)
{
	uint64_t number;

	if (parse_u64(text, 0, UINT64_MAX, &number) < 0)
		fail("Not a number: \"%s\"", text);
	free(text);
	return number;
}

uint64_t proc_field(pid_t pid, const char *file, const char *key)
{
	_cleanup_fclose_ FILE *stream = NULL;
	size_t length = strlen(key);
	char line[512];

	snprintf(line, sizeof(line), "/proc/%d/%s", pid, file);
	stream = fopen(line, "re");
	while (stream && fgets(line, sizeof(line), stream))
		if (strncmp(line, key, length) == 0 && line[length] == ':')
			return strtoull(line + length + 1, NULL, 10);
	return 0;
}

void change_user_keeping_capabilities(uid_t uid)
{
	must(prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP));
	must(setresuid(uid, uid, uid));
}

void allow_open_files(unsigned int count)
{
	const struct rlimit limit = {count + 256, count + 256};

	must(setrlimit(RLIMIT_NOFILE, &limit));
}

int cpu_count(void)
{
	return (int)must(sysconf(_SC_NPROCESSORS_ONLN));
}

void pin_to_cpu(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	must(sched_setaffinity(0, sizeof(set), &set));
}

double seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void *shared_memory(size_t size)
{
	return must(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
}
