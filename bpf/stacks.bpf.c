/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Counts the frames of BPF stacks that asked for build IDs, and those that got none.
 *
 * This runs inside another program's sample, often in an NMI. docs/stacks.md lists each helper and map type
 * that it uses, and why that is safe there. Check the kernel's source before you add one.
 */
#include "include/stacks.h"
#include "bpf/cgroup-names.bpf.h"

char LICENSE[] SEC("license") = "GPL";

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct task_struct___exec {
	__u64 self_exec_id;
};

struct group_info {
	int ngroups;
};

#pragma clang attribute pop

#define FRAMES(arguments) (*(const struct bpf_stack_build_id *const *)(arguments))
/* Stacks are read in straight runs of this many frames, and the rest in runs of 8, 4, 2 and 1. */
#define RUN_FRAMES 16
/* kernel.perf_event_max_stack is 127, unless it was raised. */
#define UNROLLED_FRAMES 128

/* A variable is reached without a lookup. */
struct stack_mailbox mailbox;

/* Without direct loads, the stack is copied here. A program never runs twice at once on one CPU. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct bpf_stack_build_id[UNROLLED_FRAMES]);
} stack_copy SEC(".maps");

/* This ring stays empty, and serves only to wake the daemon. The loader makes it one page. */
struct {
	__uint(type, BPF_MAP_TYPE_USER_RINGBUF);
} stack_bell SEC(".maps");

/* What the two loops over a stack work on. */
struct walk {
	const struct bpf_stack_build_id *frames;
	__u32 sum;
	__u32 to_pass;
	__u64 address;
};

static long add_status(__u32 index, void *context)
{
	struct walk *walk = context;
	__u32 status;

	bpf_probe_read_kernel(&status, sizeof(status), &walk->frames[index].status);
	walk->sum += status;
	return 0;
}

/* Passes over so many frames without an ID, and takes the address of the next. */
static long pick_frame(__u32 index, void *context)
{
	struct bpf_stack_build_id frame;
	struct walk *walk = context;

	bpf_probe_read_kernel(&frame, sizeof(frame), walk->frames + index);
	if (frame.status != BPF_STACK_BUILD_ID_IP)
		return 0;
	walk->address = frame.ip;
	return walk->to_pass-- == 0;
}

static __noinline __u32 sum_by_loop(const struct bpf_stack_build_id *frames, __u32 count)
{
	struct walk walk = {.frames = frames};

	bpf_loop(count, add_status, &walk, 0);
	return walk.sum;
}

/* Returns NULL if the stack is empty or does not fit. */
static __always_inline const struct bpf_stack_build_id *copy_frames(const struct bpf_stack_build_id *frames,
                                                                    __u32 count)
{
	__u32 zero = 0;
	__u64 last = (__u64)count - 1;
	void *copy = bpf_map_lookup_elem(&stack_copy, &zero);

	/* The verifier must see the bound on the very number that is used below. */
	barrier_var(last);
	if (!copy || last >= UNROLLED_FRAMES)
		return NULL;
	/* The copy ends with the word that holds the last status. */
	bpf_probe_read_kernel(copy, last * sizeof(*frames) + sizeof(__u64), frames);
	return copy;
}

/* Adds up `length` statuses, and moves on. Only a macro gives the loop a constant length. */
/* clang-format off */
#define ADD_RUN(sum, frames, length) \
	do { \
		_Pragma("unroll") \
		for (int i = 0; i < (length); i++) { \
			(sum) += (__u32)(frames)[i].status; \
			/* Or else the compiler loads all before it adds any, and runs out of registers. */ \
			barrier_var(sum); \
		} \
		(frames) += (length); \
	} while (0)
/* clang-format on */

static __always_inline __u64 add_last_runs(__u64 sum, const struct bpf_stack_build_id *frames, __u32 count)
{
	if (count & 8)
		ADD_RUN(sum, frames, 8);
	if (count & 4)
		ADD_RUN(sum, frames, 4);
	if (count & 2)
		ADD_RUN(sum, frames, 2);
	if (count & 1)
		ADD_RUN(sum, frames, 1);
	return sum;
}

static __always_inline __u64 sum_of_statuses(const __u64 *arguments, int count_at, bool direct_loads)
{
	const struct bpf_stack_build_id *frames;
	__u64 sum = 0;
	__u32 count;

	/* The verifier allows plain loads within a kernel type, and this one is an open row of integers. */
	if (direct_loads)
		frames = rdonly_cast(FRAMES(arguments), bpf_core_type_id_kernel(struct group_info));
	else
		frames = copy_frames(FRAMES(arguments), arguments[count_at]);
	count = arguments[count_at];
	if (!direct_loads && !frames)
		return sum_by_loop(FRAMES(arguments), count);

#pragma unroll UNROLLED_FRAMES / RUN_FRAMES
	for (__u32 end = RUN_FRAMES; end <= UNROLLED_FRAMES; end += RUN_FRAMES) {
		if (count < end)
			break;
		ADD_RUN(sum, frames, RUN_FRAMES);
		if (count == end)
			return sum;
	}
	if (count >= UNROLLED_FRAMES)
		return sum_by_loop(FRAMES(arguments), count);
	return add_last_runs(sum, frames, count);
}

static long ignore_record(struct bpf_dynptr *record, void *context)
{
	return 0;
}

/*
 * Writing to a ring buffer takes its spinlock. Draining one takes no lock, and wakes its pollers too.
 * The call fails only while another CPU is in it, and that one has yet to wake the daemon.
 */
static __always_inline void wake_daemon(void)
{
	if (!mailbox.listening)
		return;
	/* This is a full barrier too: the daemon cannot wake up, listen again, and then be overwritten. */
	__sync_lock_test_and_set(&mailbox.listening, 0);
	bpf_user_ringbuf_drain(&stack_bell, ignore_record, NULL, BPF_RB_FORCE_WAKEUP);
}

static __always_inline void describe_task(struct stack_sample *sample)
{
	struct task_struct *task = (void *)bpf_get_current_task(); /* NOLINT(performance-no-int-to-ptr) */
	struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);

	sample->pid = BPF_CORE_READ(task, tgid);
	sample->program = BPF_CORE_READ(leader, start_time) +
	                  BPF_CORE_READ((struct task_struct___exec *)task, self_exec_id);
	BPF_CORE_READ_STR_INTO(&sample->comm, leader, comm);
	sample->cgroup_id = BPF_CORE_READ(cgroup, kn, id);
	read_cgroup_names(cgroup, &sample->cgroup);
}

/* This is not static, so that the verifier goes through it once and not for each path that leads here. */
__noinline int take_sample(__u64 turn, __u64 frames, __u32 count, __u32 missing)
{
	struct walk walk = {.frames = (void *)frames}; /* NOLINT(performance-no-int-to-ptr) */
	struct stack_slot *slot = &mailbox.slots[turn % STACK_SLOTS];

	if (slot->state != SLOT_FREE ||
	    __sync_val_compare_and_swap(&slot->state, SLOT_FREE, SLOT_BUSY) != SLOT_FREE)
		return 0;

	walk.to_pass = bpf_get_prandom_u32() % missing;
	bpf_loop(count, pick_frame, &walk, 0);
	slot->sample.address = walk.address;
	slot->sample.missing = missing;
	slot->sample.time_ns = bpf_ktime_get_ns();
	describe_task(&slot->sample);

	/* This is a full barrier: the daemon sees the whole sample, or we see that it listens. */
	__sync_val_compare_and_swap(&slot->state, SLOT_BUSY, SLOT_FULL);
	wake_daemon();
	return 0;
}

static __always_inline struct stack_totals *count_frames(__u64 count)
{
	struct stack_totals *totals = &mailbox.stripes[bpf_get_smp_processor_id() % STACK_STRIPES];

	__sync_fetch_and_add(&totals->frames, count);
	return totals;
}

/* This stands apart, so that a stack with all its IDs does not pay for the registers that it needs. */
static __noinline int count_failed_stack(const __u64 *arguments, __u32 count, __u32 missing,
                                         bool is_user_stack)
{
	struct stack_totals *totals = count_frames(count);
	__u64 frames;

	if (!is_user_stack) {
		__sync_fetch_and_add(&totals->missing_in_kernel, missing);
		return 0;
	}
	__sync_fetch_and_add(&totals->missing_in_user, missing);
	/* take_sample() may be given only numbers. The copy turns the pointer into one. */
	bpf_probe_read_kernel(&frames, sizeof(frames), arguments);
	/* If two CPUs race for a turn, one sample is lost and no count. */
	return take_sample(totals->next_slot++, frames, count, missing);
}

_Static_assert(BPF_STACK_BUILD_ID_VALID == 1 && BPF_STACK_BUILD_ID_IP == 2, "the statuses are added up");

/*
 * Each status is 1 with an ID and 2 without, so their sum gives the count with no branch for a frame.
 * The number of frames is the argument at `count_at`, and the next says whether this is a user stack.
 */
static __always_inline int count_stack(const __u64 *arguments, int count_at, bool direct_loads)
{
	__u64 sum = sum_of_statuses(arguments, count_at, direct_loads);
	__u32 count = arguments[count_at];

	if (__builtin_expect((__u32)sum == count, true))
		count_frames(sum);
	else
		count_failed_stack(arguments, count, sum - count, (__u8)arguments[count_at + 1]);
	return 0;
}

/* The loader takes one of these three. */
SEC("fexit/stack_map_get_build_id_offset")
int on_stack(__u64 *arguments)
{
	return count_stack(arguments, 1, true);
}

/* Before 6.12 the function took the frames' addresses as its second argument. */
SEC("fexit/stack_map_get_build_id_offset")
int on_stack_shifted(__u64 *arguments)
{
	return count_stack(arguments, 2, true);
}

/* Before 6.2 there were no direct loads either. */
SEC("fexit/stack_map_get_build_id_offset")
int on_stack_probed(__u64 *arguments)
{
	return count_stack(arguments, 2, false);
}
