/* SPDX-License-Identifier: GPL-2.0-only */
/* The programs of stack-profiler.c. They keep their own tally, and share no code with the daemon's hook. */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "GPL";

#define MAX_FRAMES 200

struct stack {
	struct bpf_stack_build_id frames[MAX_FRAMES];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct stack);
} scratch SEC(".maps");

/* The loader sets the size of its values. */
struct {
	__uint(type, BPF_MAP_TYPE_STACK_TRACE);
	__uint(map_flags, BPF_F_STACK_BUILD_ID);
	__uint(max_entries, 16);
	__uint(key_size, sizeof(__u32));
} stack_map SEC(".maps");

const volatile __u32 depth = 1;
const volatile __u64 flags;
const volatile bool of_task;

__u64 stacks, frames, missing;
/* Of the latest sample. */
__u64 helper_ns;
__s64 stack_id;

static long tally_frame(__u32 index, void *context)
{
	struct stack *stack = *(struct stack **)context;

	if (index >= MAX_FRAMES)
		return 1;
	__sync_fetch_and_add(&frames, 1);
	if (stack->frames[index].status != BPF_STACK_BUILD_ID_VALID)
		__sync_fetch_and_add(&missing, 1);
	return 0;
}

SEC("perf_event")
int into_buffer(void *context)
{
	const __u32 room = depth * sizeof(struct bpf_stack_build_id);
	__u32 zero = 0;
	struct stack *stack = bpf_map_lookup_elem(&scratch, &zero);
	__u64 start;
	long size;

	if (!stack)
		return 0;
	start = bpf_ktime_get_ns();
	if (of_task)
		size = bpf_get_task_stack(bpf_get_current_task_btf(), stack, room, flags);
	else
		size = bpf_get_stack(context, stack, room, flags);
	helper_ns = bpf_ktime_get_ns() - start;
	if (size > 0 && (flags & BPF_F_USER_BUILD_ID))
		bpf_loop((__u64)size / sizeof(struct bpf_stack_build_id), tally_frame, &stack, 0);
	__sync_fetch_and_add(&stacks, 1);
	return 0;
}

SEC("perf_event")
int into_map(void *context)
{
	__u64 start = bpf_ktime_get_ns();

	stack_id = bpf_get_stackid(context, &stack_map, flags);
	helper_ns = bpf_ktime_get_ns() - start;
	return 0;
}

/* What any hook in the daemon's place costs. */
SEC("fexit/stack_map_get_build_id_offset")
int empty_hook(void *context)
{
	return 0;
}
