/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The workloads of names.test. Each build spends its time in a function with a name of its own, HOT, and
 * gives its process that name too. So a sample's command says which function name is the right one.
 *
 * With an argument it spins for that many milliseconds of CPU time. Without one it is a service, which reads
 * such numbers from its input and answers each with a line.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define QUOTE(name) #name
#define NAME_OF(macro) QUOTE(macro)

typedef void (*hot_function)(void);

void HOT(void);

#ifndef HOT_IN_LIBRARY
__attribute__((noinline, section("hot"))) void HOT(void)
{
	for (volatile int i = 0; i < 500000; i++)
		;
}
#endif

#ifndef LIBRARY
#ifdef JIT
extern const char __start_hot[], __stop_hot[];

/* Moves the function into anonymous memory, and names it as a JIT does. */
static hot_function prepare(void)
{
	size_t size = (size_t)(__stop_hot - __start_hot);
	char *code = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[32];
	FILE *map;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = fopen(path, "we");
	if (code == MAP_FAILED || !map)
		exit(1);
	memcpy(code, __start_hot, size);
	__builtin___clear_cache(code, code + size);
	fprintf(map, "%lx %zx %s\n", (unsigned long)code, size, NAME_OF(HOT));
	fclose(map);
	return (hot_function)code;
}
#else
static hot_function prepare(void)
{
	return HOT;
}
#endif

/* A guest's clock runs on while a busy host makes it wait, so there is also a least number of calls. */
static void spin(hot_function hot, const char *text)
{
	long milliseconds = strtol(text, NULL, 10);
	clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000);

	for (long calls = 0; clock() < end || calls < milliseconds / 4; calls++)
		hot();
}

int main(int argc, char **argv)
{
	hot_function hot = prepare();
	char line[32];

	prctl(PR_SET_NAME, NAME_OF(HOT));
	if (argc > 1) {
		spin(hot, argv[1]);
		return 0;
	}
	while (fgets(line, sizeof(line), stdin) && strcmp(line, "stop\n") != 0) {
		spin(hot, line);
		puts("done");
		fflush(stdout);
	}
	return 0;
}
#endif
