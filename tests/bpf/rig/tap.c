/* SPDX-License-Identifier: GPL-2.0-only */
#include "tests/bpf/rig/tap.h"

#include <fnmatch.h>
#include <ftw.h>
#include <getopt.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "lib/text.h"
#include "tests/bpf/rig/process.h"

#define EXIT_USAGE 2
#define EXIT_SKIP 77
#define TIMEOUT_SECONDS 240

static TAILQ_HEAD(, subtest) subtests = TAILQ_HEAD_INITIALIZER(subtests);
static uint64_t scale = 1;
static unsigned int number;
static const char *running;

void subtest_register(struct subtest *subtest)
{
	TAILQ_INSERT_TAIL(&subtests, subtest, link);
}

unsigned int scaled(unsigned int size)
{
	return size * (unsigned int)scale;
}

void note(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	printf("# ");
	vprintf(format, arguments);
	printf("\n");
	va_end(arguments);
}

void skip(const char *reason)
{
	printf("ok %u - %s # SKIP %s\n", number, running, reason);
	_exit(EXIT_SKIP);
}

void fail_at(const char *file, int line, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	printf("# %s:%d: ", basename(file), line);
	vprintf(format, arguments);
	printf("\n");
	va_end(arguments);
	if (!running)
		printf("Bail out! The set-up failed.\n");
	_exit(EXIT_FAILURE);
}

static bool run_subtest(const struct suite *suite, const struct subtest *subtest)
{
	double start = seconds_now();
	char directory[16];
	int status;
	pid_t pid;

	number++;
	pid = fork_child();
	if (pid == 0) {
		running = subtest->name;
		alarm(TIMEOUT_SECONDS + 10 * (unsigned int)scale);
		snprintf(directory, sizeof(directory), "%u", number);
		must(mkdir(directory, 0755));
		must(chdir(directory));
		suite->before_each();
		subtest->run();
		suite->after_each();
		_exit(EXIT_SUCCESS);
	}

	must(waitpid(pid, &status, 0));
	if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SKIP)
		return true;
	if (WIFSIGNALED(status))
		note("%s", WTERMSIG(status) == SIGALRM ? "Timed out" : strsignal(WTERMSIG(status)));
	printf("%s %u - %s # %.1f s\n", status == 0 ? "ok" : "not ok", number, subtest->name,
	       seconds_now() - start);
	return status == 0;
}

static bool matches(const char *pattern, const struct subtest *subtest)
{
	return fnmatch(pattern, subtest->name, FNM_LEADING_DIR) == 0;
}

static bool is_selected(const struct subtest *subtest, char **patterns)
{
	for (char **pattern = patterns; *pattern; pattern++)
		if (matches(*pattern, subtest))
			return true;
	return !*patterns;
}

static bool names_a_subtest(const char *pattern)
{
	const struct subtest *subtest;

	TAILQ_FOREACH(subtest, &subtests, link)
		if (matches(pattern, subtest))
			return true;
	return false;
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *walk)
{
	remove(path);
	return 0;
}

static int run_suite(const struct suite *suite, const char *scratch, char **patterns)
{
	_cleanup_free_ char *directory = NULL;
	const struct subtest *subtest;
	bool passed = true;

	setvbuf(stdout, NULL, _IOLBF, 0);
	must(asprintf(&directory, "%s/%s.XXXXXX", scratch, program_invocation_short_name));
	if (!mkdtemp(directory))
		fail("Cannot make a directory in %s: %s", scratch, strerror(errno));
	must(chmod(directory, 0755));
	must(chdir(directory));

	suite->setup();
	TAILQ_FOREACH(subtest, &subtests, link)
		if (is_selected(subtest, patterns) && !run_subtest(suite, subtest))
			passed = false;
	suite->teardown();
	printf("1..%u\n", number);

	nftw(directory, remove_entry, 32, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void print_help(const struct suite *suite)
{
	printf("Usage: %s [OPTION...] [GROUP | GROUP/TEST | GLOB]...\n\n%s\n\n"
	       "  --list         name the subtests\n"
	       "  --scale N      make the workloads N times as large\n"
	       "  --scratch DIR  a directory on a disk file system (default: /scratch)\n",
	       program_invocation_short_name, suite->purpose);
}

int suite_main(const struct suite *suite, int argc, char **argv)
{
	static const struct option options[] = {
		{"help", no_argument, NULL, 'h'},
		{"list", no_argument, NULL, 'l'},
		{"scale", required_argument, NULL, 's'},
		{"scratch", required_argument, NULL, 'd'},
		{},
	};
	const char *scratch = "/scratch";
	const struct subtest *subtest;
	int option;

	while ((option = getopt_long(argc, argv, "h", options, NULL)) >= 0)
		switch (option) {
		case 'h':
			print_help(suite);
			return EXIT_SUCCESS;
		case 'l':
			TAILQ_FOREACH(subtest, &subtests, link)
				puts(subtest->name);
			return EXIT_SUCCESS;
		case 's':
			if (parse_u64(optarg, 1, 10000, &scale) == 0)
				break;
			fprintf(stderr, "--scale takes a number from 1 to 10000.\n");
			return EXIT_USAGE;
		case 'd':
			scratch = optarg;
			break;
		default:
			return EXIT_USAGE;
		}

	for (int i = optind; i < argc; i++)
		if (!names_a_subtest(argv[i])) {
			fprintf(stderr, "No subtest matches '%s'. Try --list.\n", argv[i]);
			return EXIT_USAGE;
		}
	return run_suite(suite, scratch, argv + optind);
}
