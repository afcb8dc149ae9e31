/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A program to record, which takes its steps from the command line. While it spins, its thread has the name
 * of the function that it spins in, so each sample says what its right name is. Replacing the digits of
 * hot_00000000 in the file makes another version, with another build ID.
 *
 *     spin MS, until FILE   spin for that much CPU time, or until the file is there
 *     touch FILE            create it, with the pid in it
 *     load LIBRARY          spin in this build of ours from now on
 *     unpack LIBRARY        the same in a copy that is written, loaded and unlinked at once
 *     memfd LIBRARY         the same in a copy in memory
 *     jit NAME              spin in anonymous memory from now on; "pid" gives a name of this process's own
 *     map                   name that code in /tmp/perf-PID.map
 *     move-text             put the code into anonymous memory, as for huge pages
 *     fork N                go on in N children, one after the other
 *     fork-as PID           go on in a child with that pid
 *     daemon                go on in a child that outlives us
 *     thread                go on in a second thread, and end the first
 *     exec COMMAND...
 */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "lib/macro.h"

#define NAME_SIZE 16
#define PAGE_BYTES 4096
/* The same in each process, so that another's map would give a wrong name and not none. */
#define JIT_ADDRESS ((void *)0x10000000)

struct code {
	void (*function)(unsigned rounds);
	char name[NAME_SIZE];
};

extern const char hot_start[] __asm__("__start_hot_code"), hot_end[] __asm__("__stop_hot_code");

__attribute__((noinline, section("hot_code"))) static void hot_00000000(unsigned rounds)
{
	for (volatile unsigned i = 0; i < rounds; i++)
		;
}

__attribute__((visibility("default")))
const struct code own_code = {.function = hot_00000000, .name = "hot_00000000"};

static void spin(const struct code *code, clock_t ticks, const char *until)
{
	clock_t end = clock() + ticks;

	prctl(PR_SET_NAME, code->name);
	while (until ? access(until, F_OK) < 0 : clock() < end) {
		code->function(100000);
		/* Waiting must not cost a busy machine much. */
		if (until)
			usleep(2000);
	}
	prctl(PR_SET_NAME, "workload");
}

static struct code load(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	const struct code *code = library ? dlsym(library, "own_code") : NULL;

	if (!code)
		errx(1, "%s", dlerror());
	return *code;
}

static struct code load_copy(const char *source, bool in_memory)
{
	_cleanup_close_ int from = open(source, O_RDONLY);
	struct code code;
	char path[32];
	int to;

	snprintf(path, sizeof(path), "./unpacked-%d.so", getpid());
	to = in_memory ? memfd_create("library", 0) : open(path, O_WRONLY | O_CREAT | O_EXCL, 0755);
	if (sendfile(to, from, NULL, INT32_MAX) <= 0)
		err(1, "%s", source);
	if (in_memory)
		snprintf(path, sizeof(path), "/proc/self/fd/%d", to);
	else
		close(to);
	code = load(path);
	if (!in_memory)
		unlink(path);
	return code;
}

/* A child compiles into the memory that it has inherited. */
static struct code compile(const char *name)
{
	static char *next;
	struct code code = {};

	next = next
	               ?: mmap(JIT_ADDRESS, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
	                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (next == MAP_FAILED)
		err(1, "mmap");
	code.function = (void (*)(unsigned))memcpy(next, hot_start, (size_t)(hot_end - hot_start));
	__builtin___clear_cache(next, next + (hot_end - hot_start));
	next += roundup(hot_end - hot_start, 64);
	if (streq(name, "pid"))
		snprintf(code.name, sizeof(code.name), "hot_j%d", getpid());
	else
		snprintf(code.name, sizeof(code.name), "%s", name);
	return code;
}

/* It runs in the text that it replaces, so the copy takes its place in one step. */
static void move_text(void)
{
	extern char text_start[] __asm__("_init"), text_end[] __asm__("_fini");
	char *start = text_start - (uintptr_t)text_start % (uintptr_t)getpagesize();
	size_t size = roundup((size_t)(text_end - start), (size_t)getpagesize());
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (copy == MAP_FAILED || mprotect(memcpy(copy, start, size), size, PROT_READ | PROT_EXEC) < 0 ||
	    mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == MAP_FAILED)
		err(1, "move-text");
}

static void write_map(const struct code *code)
{
	_cleanup_fclose_ FILE *map = NULL;
	static pid_t writer;
	char path[32];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = fopen(path, TAKE_VALUE(writer, getpid()) == getpid() ? "a" : "w");
	if (!map)
		err(1, "%s", path);
	fprintf(map, "%jx %tx %s\n", (uintmax_t)(uintptr_t)code->function, hot_end - hot_start, code->name);
}

static void touch(const char *path)
{
	_cleanup_fclose_ FILE *file = fopen("touched", "w");

	if (!file || fprintf(file, "%d\n", getpid()) < 0 || fflush(file) != 0 || rename("touched", path) < 0)
		err(1, "%s", path);
}

/* Returns only in the children. */
static void fork_children(long count, pid_t wanted)
{
	struct clone_args as_wanted = {
		.exit_signal = SIGCHLD, .set_tid = (uintptr_t)&wanted, .set_tid_size = 1};
	int status = 0;

	for (long i = 0; i < count && status == 0; i++) {
		pid_t child = wanted ? (pid_t)syscall(SYS_clone3, &as_wanted, sizeof(as_wanted)) : fork();

		if (child == 0)
			return;
		if (child < 0 || waitpid(child, &status, 0) < 0)
			err(1, "fork");
	}
	exit(status != 0);
}

static void *take_steps(void *arguments)
{
	struct code code = own_code;
	pthread_t thread;

	for (char **word = arguments; *word;) {
		const char *step = *word++;

		if (streq(step, "map")) {
			write_map(&code);
		} else if (streq(step, "move-text")) {
			move_text();
		} else if (streq(step, "daemon")) {
			if (fork() != 0)
				exit(0);
		} else if (streq(step, "thread")) {
			pthread_create(&thread, NULL, take_steps, word);
			pthread_exit(NULL);
		} else if (!*word) {
			errx(2, "%s needs a value", step);
		} else if (streq(step, "exec")) {
			execvp(*word, word);
			err(1, "%s", *word);
		} else if (streq(step, "spin")) {
			spin(&code, strtol(*word++, NULL, 10) * (CLOCKS_PER_SEC / 1000), NULL);
		} else if (streq(step, "until")) {
			spin(&code, 0, *word++);
		} else if (streq(step, "touch")) {
			touch(*word++);
		} else if (streq(step, "load")) {
			code = load(*word++);
		} else if (streq(step, "unpack") || streq(step, "memfd")) {
			code = load_copy(*word++, streq(step, "memfd"));
		} else if (streq(step, "jit")) {
			code = compile(*word++);
		} else if (streq(step, "fork")) {
			fork_children(strtol(*word++, NULL, 10), 0);
		} else if (streq(step, "fork-as")) {
			fork_children(1, (pid_t)strtol(*word++, NULL, 10));
		} else {
			errx(2, "no such step: %s", step);
		}
	}
	exit(0);
}

int main(int argc, char **argv)
{
	take_steps(argv + 1);
}
