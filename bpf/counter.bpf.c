/* SPDX-License-Identifier: GPL-2.0-only */
/* The programs that count perf's MMAP2 records. The headers bring those for events and for the parser. */
#include "bpf/running.bpf.h"
#include "bpf/shortcuts.bpf.h"

char LICENSE[] SEC("license") = "GPL";

/* Runs with preemption off, so the kernel never skips it, and per-CPU data needs no atomics. */
static __always_inline int take_record(struct perf_event *event, void *data, bool direct_loads)
{
	struct cpu_state *cpu = only_value(&cpus);

	if (cpu && !take_shortcut(cpu, event, data, direct_loads))
		take_any_record(cpu, event, data, direct_loads);
	return 0;
}

/* The loader takes one of these two. */
SEC("fexit/perf_event_mmap_output")
int BPF_PROG(on_record, struct perf_event *event, void *data)
{
	return take_record(event, data, true);
}

SEC("fexit/perf_event_mmap_output")
int BPF_PROG(on_record_probed, struct perf_event *event, void *data)
{
	return take_record(event, data, false);
}
