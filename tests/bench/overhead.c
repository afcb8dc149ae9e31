/* SPDX-License-Identifier: GPL-2.0-only */
/* Prints the median time of a few operations. Under `./dev vm --icount` a nanosecond is an instruction. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "lib/clock.h"
#include "tests/bpf/rig/rig.h"

#define REPEATS 2001

static int compare_times(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return (x > y) - (x < y);
}

/* The median leaves out the runs that a timer interrupt or another task got into. */
static void measure(const char *name, void (*operation)(int fd), int fd)
{
	static uint64_t times[REPEATS];

	for (size_t i = 0; i < REPEATS; i++) {
		uint64_t start = now_ns(CLOCK_MONOTONIC);

		operation(fd);
		times[i] = now_ns(CLOCK_MONOTONIC) - start;
		events_drain();
	}
	qsort(times, REPEATS, sizeof(*times), compare_times);
	printf("%s %" PRIu64 "\n", name, times[REPEATS / 2]);
}

/* perf's records have a time, and the hook reads it from those that lack an ID. */
static struct perf_event_attr timed_attr(void)
{
	struct perf_event_attr attr = tracker_attr();

	attr.sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	return attr;
}

static void map_once(int fd)
{
	map_code(fd, 1);
}

static void take_sample(int unused)
{
	static volatile char *page;

	if (!page)
		page = shared_memory(1);
	*page = 1;
	must(madvise((void *)page, 1, MADV_DONTNEED));
}

static void open_and_close_event(int unused)
{
	const struct perf_event_attr attr = tracker_attr();

	close(must(perf_event_open(&attr, 0, ANY_CPU, -1)));
}

static void attach_empty_program(void)
{
	const struct bpf_insn program[] = {
		{.code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_0},
		{.code = BPF_JMP | BPF_EXIT},
	};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_FEXIT,
	            .attach_btf_id = libbpf_find_vmlinux_btf_id("perf_event_mmap_output", BPF_TRACE_FEXIT));
	int fd = bpf_prog_load(BPF_PROG_TYPE_TRACING, "empty", "GPL", program, ARRAY_SIZE(program), &options);

	check(fd >= 0);
	check(bpf_raw_tracepoint_open(NULL, fd) >= 0);
}

/* In a child, because what a mapping costs depends on the other mappings of the process. */
static void hold_empty_program(void)
{
	pid_t pid = fork_child();
	int status;

	if (pid == 0) {
		attach_empty_program();
		for (;;)
			must(raise(SIGSTOP));
	}
	must(waitpid(pid, &status, WUNTRACED));
	check(WIFSTOPPED(status));
}

/* As under `perf record COMMAND`, where the process that maps holds a child of the recorder's event. */
static void measure_inherited(int fd)
{
	pid_t pid;

	watch_descendants(LARGE_RING);
	pid = fork_child();
	if (pid == 0) {
		TAILQ_INIT(&events); /* a child has no rings to drain */
		measure("with-id-inherited", map_once, fd);
		_exit(EXIT_SUCCESS);
	}
	wait_for_success(pid);
	events_close();
	expect_in_rings(REPEATS, 0, 0);
}

/* As under perf before 6.17, unless it is given --buildid-mmap. */
static void measure_without_asking(int fd)
{
	struct perf_event_attr attr = timed_attr();

	attr.build_id = 0;
	watch_self(attr, ROOMY_RING);
	measure("no-id-asked-for", map_once, fd);
	events_close();
}

int main(int argc, char **argv)
{
	int warm = warm_file(ELF_WITH_ID), cold = cold_file(ELF_WITH_ID);
	struct event *tracker, *sampler;

	setvbuf(stdout, NULL, _IOLBF, 0);
	if (argc > 1 && streq(argv[1], "--empty-program"))
		hold_empty_program();

	measure("no-recorder", map_once, warm);
	measure_inherited(warm);

	measure_without_asking(warm);

	tracker = watch_self(timed_attr(), ROOMY_RING);
	measure("record-with-id", map_once, warm);
	check_equal(tracker->truth.mmaps - tracker->truth.missing, REPEATS);

	/* The daemon has the file read after its first fault. */
	map_once(cold);
	sleep(3);
	evict(cold);
	measure("repeated-fault", map_once, cold);
	check_equal(tracker->truth.faults, 1 + REPEATS);

	measure("open-and-close-event", open_and_close_event, -1);

	sampler = watch_self(page_fault_sampler_attr(), ROOMY_RING);
	measure("sample", take_sample, -1);
	check(sampler->samples >= REPEATS);
	return EXIT_SUCCESS;
}
