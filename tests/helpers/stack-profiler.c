/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A BPF profiler whose own tally is the truth. It prints "FRAMES MISSING", and for itself also the median
 * nanoseconds in the helper and in a whole sample.
 *
 *   stack-profiler pid PID N                  takes N stacks of a process, 100 a second and 8 frames deep
 *   stack-profiler self WAY DEPTH EVERY N     takes N stacks of its own, in which each EVERYth frame is in
 *                                             anonymous memory (0: none)
 *   stack-profiler hooked WAY DEPTH EVERY N   the same, with an empty program where the daemon has its hook
 *   stack-profiler files FILE...              maps each FILE as code and puts it in a stack, until all have
 *                                             an ID; then prints "ready". A first SIGUSR1 unmaps the last
 *                                             FILE, and a second puts other code over the one before.
 */
#include <bpf/bpf.h>
#include <err.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "lib/array.h"
#include "lib/clock.h"

#include "stack-profiler.skel.h"

#define MAX_FRAMES 200
#define MAX_SAMPLES 4096
/* The daemon samples 32 failed stacks in a tenth of a second. */
#define FILE_PAUSE_USEC 4000
#define WITH_IDS (BPF_F_USER_STACK | BPF_F_USER_BUILD_ID)

static const struct way {
	const char *name;
	uint64_t flags;
	bool into_map, of_task, ends_in_libc;
} ways[] = {
	{"get_stack", WITH_IDS},
	{"two_files", WITH_IDS, .ends_in_libc = true},
	{"get_task_stack", WITH_IDS, .of_task = true},
	{"get_stackid", BPF_F_USER_STACK, .into_map = true},
	{"kernel_stackid", 0, .into_map = true},
	{"no_ids", BPF_F_USER_STACK},
};

static struct stack_profiler_bpf *profiler;
static const struct way *way = ways;
static unsigned int depth = 8, every, samples;
static bool with_empty_hook;
static char *anonymous;
static void *planted; /* the address of each `every`th frame */
static int event;
static uint64_t helper_ns[MAX_SAMPLES], sample_ns[MAX_SAMPLES];

static void attach(struct perf_event_attr attr, pid_t pid)
{
	profiler = stack_profiler_bpf__open();
	if (!profiler)
		err(1, "open");
	profiler->rodata->depth = depth;
	profiler->rodata->flags = way->flags;
	profiler->rodata->of_task = way->of_task;
	bpf_map__set_value_size(profiler->maps.stack_map, depth * sizeof(struct bpf_stack_build_id));
	bpf_program__set_autoload(profiler->progs.empty_hook, with_empty_hook);
	if (stack_profiler_bpf__load(profiler) < 0)
		err(1, "load");
	if (with_empty_hook && !bpf_program__attach(profiler->progs.empty_hook))
		err(1, "attach");

	attr.type = PERF_TYPE_SOFTWARE;
	attr.size = sizeof(attr);
	attr.disabled = true;
	event = (int)syscall(SYS_perf_event_open, &attr, pid, -1, -1, 0);
	if (event < 0 || ioctl(event, PERF_EVENT_IOC_SET_BPF,
	                       bpf_program__fd(way->into_map ? profiler->progs.into_map
	                                                     : profiler->progs.into_buffer)) < 0)
		err(1, "perf event");
}

/* A program cannot read a stack map, so each stack is tallied and deleted here. */
static void tally_stack_in_map(void)
{
	static struct bpf_stack_build_id frames[MAX_FRAMES];
	int map = bpf_map__fd(profiler->maps.stack_map);
	uint32_t id = (uint32_t)profiler->bss->stack_id;

	if (profiler->bss->stack_id < 0 || bpf_map_lookup_elem(map, &id, frames) < 0 ||
	    bpf_map_delete_elem(map, &id) < 0)
		errx(1, "no stack in the map: %lld", (long long)profiler->bss->stack_id);
	for (unsigned int i = 0; i < depth; i++) {
		profiler->bss->frames += frames[i].status != BPF_STACK_BUILD_ID_EMPTY;
		profiler->bss->missing += frames[i].status == BPF_STACK_BUILD_ID_IP;
	}
}

/* One page fault is one sample. For a kernel stack the kernel has to cause it. */
static __attribute__((noinline)) void take_samples(void)
{
	for (unsigned int i = 0; i < samples; i++) {
		int64_t start;

		madvise(anonymous, 1, MADV_DONTNEED);
		start = now_ns(CLOCK_MONOTONIC);
		ioctl(event, PERF_EVENT_IOC_ENABLE, 0);
		if (way->flags == 0)
			syscall(SYS_uname, anonymous);
		else
			*(volatile char *)anonymous = 1;
		ioctl(event, PERF_EVENT_IOC_DISABLE, 0);
		sample_ns[i] = now_ns(CLOCK_MONOTONIC) - start;
		helper_ns[i] = profiler->bss->helper_ns;
		if (way->into_map)
			tally_stack_in_map();
	}
}

/* The return address lies behind the saved frame pointer, and can be anything until we return. */
static __attribute__((noinline)) void descend(unsigned int level)
{
	void *volatile *frame = __builtin_frame_address(0);
	void *caller = frame[1];

	if (every != 0 && level % every == 0)
		frame[1] = planted;
	/* Levels 1 and 2 lie beyond the depth, so this gives the last two frames, as in a real thread. */
	if (way->ends_in_libc && level <= 4)
		frame[1] = (void *)getpid;
	if (level < depth)
		descend(level + 1);
	else
		take_samples();
	frame[1] = caller;
}

static uint64_t median(uint64_t *values)
{
	qsort(values, samples, sizeof(*values), compare_u64);
	return values[samples / 2];
}

static unsigned int number(const char *text)
{
	return (unsigned int)strtoul(text, NULL, 10);
}

static void attach_to_own_faults(void)
{
	attach((struct perf_event_attr){.config = PERF_COUNT_SW_PAGE_FAULTS, .sample_period = 1}, 0);
	/* No other page may fault while the event counts. */
	if (mlockall(MCL_CURRENT) < 0)
		err(1, "mlockall");
	anonymous = mmap(NULL, 1, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (anonymous == MAP_FAILED)
		err(1, "mmap");
}

static void profile_self(char **words)
{
	while (!streq(way->name, words[0]))
		if (++way == ways + ARRAY_SIZE(ways))
			errx(2, "unknown way %s", words[0]);
	depth = MIN(number(words[1]), MAX_FRAMES);
	every = number(words[2]);
	samples = MIN(number(words[3]), MAX_SAMPLES);

	attach_to_own_faults();
	planted = anonymous;
	descend(1);
	printf("%llu %llu %llu %llu\n", profiler->bss->frames, profiler->bss->missing,
	       (unsigned long long)median(helper_ns), (unsigned long long)median(sample_ns));
}

static void *map_as_code(const char *path)
{
	_cleanup_close_ int fd = open(path, O_RDONLY);
	void *code = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);

	if (code == MAP_FAILED)
		errx(1, "cannot map %s", path);
	return code;
}

static void profile_files(char **paths, int count)
{
	_cleanup_free_ void **mappings = calloc(count, sizeof(*mappings));
	sigset_t signals;
	uint64_t missing;
	int received;

	if (!mappings)
		err(1, "calloc");
	depth = every = 3;
	samples = 1;
	attach_to_own_faults();
	for (int i = 0; i < count; i++)
		mappings[i] = map_as_code(paths[i]);
	do {
		missing = profiler->bss->missing;
		for (int i = 0; i < count; i++) {
			planted = mappings[i];
			descend(1);
			usleep(FILE_PAUSE_USEC);
		}
	} while (profiler->bss->missing != missing);

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	puts("ready");
	fflush(stdout);
	sigwait(&signals, &received);
	munmap(mappings[count - 1], 1);
	sigwait(&signals, &received);
	if (mmap(mappings[count - 2], 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
	         0) == MAP_FAILED)
		err(1, "mmap");
	pause();
}

static void profile_process(pid_t pid, unsigned int stacks)
{
	const struct perf_event_attr attr = {
		.config = PERF_COUNT_SW_CPU_CLOCK, .sample_period = 10 * NS_PER_MS, .exclude_kernel = true};

	attach(attr, pid);
	ioctl(event, PERF_EVENT_IOC_ENABLE, 0);
	while (profiler->bss->stacks < stacks) {
		if (kill(pid, 0) < 0)
			err(1, "process %d", pid);
		usleep(100000);
	}
	close(event);
	printf("%llu %llu\n", profiler->bss->frames, profiler->bss->missing);
}

int main(int argc, char **argv)
{
	with_empty_hook = argc == 6 && streq(argv[1], "hooked");
	if (argc == 6 && (with_empty_hook || streq(argv[1], "self")))
		profile_self(argv + 2);
	else if (argc == 4 && streq(argv[1], "pid"))
		profile_process((pid_t)number(argv[2]), number(argv[3]));
	else if (argc > 3 && streq(argv[1], "files"))
		profile_files(argv + 2, argc - 2);
	else
		errx(2, "Usage: stack-profiler pid PID N | {self|hooked} WAY DEPTH EVERY N | files FILE...");
	return 0;
}
