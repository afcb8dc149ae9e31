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

struct trace_seq {
	char buffer[1];
};

#pragma clang attribute pop

#define FRAME_SIZE sizeof(struct bpf_stack_build_id)
/* As many frames as the BPF stack has room for. */
#define COPIED_FRAMES 8
/* kernel.perf_event_max_stack is 127, unless it was raised. */
#define UNROLLED_FRAMES 127

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct stack_totals);
} stack_totals SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct stack_mailbox);
} stack_mailbox SEC(".maps");

/* This ring stays empty, and serves only to wake the daemon. The loader makes it one page. */
struct {
	__uint(type, BPF_MAP_TYPE_USER_RINGBUF);
} stack_bell SEC(".maps");

/* Before 6.12 the function took the frames' addresses as its second argument. */
const volatile bool takes_addresses;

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

/* The verifier allows plain loads within any kernel type, and this one holds a page of bytes. */
static __always_inline const void *as_readable(const void *frames)
{
	__u64 offset = bpf_core_field_offset(struct trace_seq, buffer);

	/* The compiler must not turn the first status into a relocated load of `buffer`. */
	barrier_var(offset);
	return rdonly_cast(frames - offset, bpf_core_type_id_kernel(struct trace_seq)) + offset;
}

static __always_inline __u32 sum_of_copies(const struct bpf_stack_build_id *frames, const __u32 count)
{
	const __u32 batch = count < COPIED_FRAMES ? count : COPIED_FRAMES;
	struct bpf_stack_build_id copy[COPIED_FRAMES];
	__u32 sum = 0;

#pragma unroll
	for (__u32 done = 0; done < count; done += batch) {
		/* The copy ends with the last status, which spares the helper its slow tail. */
		bpf_probe_read_kernel(copy, (batch - 1) * FRAME_SIZE + sizeof(__u64), frames + done);
#pragma unroll
		for (__u32 i = 0; i < batch; i++)
			sum += copy[i].status;
		/* Or else the compiler keeps all the statuses until the end, and runs out of stack. */
		barrier_var(sum);
	}
	return sum;
}

_Static_assert(BPF_STACK_BUILD_ID_VALID == 1 && BPF_STACK_BUILD_ID_IP == 2, "the statuses are added up");

/*
 * Each status is 1 with an ID and 2 without, so their sum gives the count with no branch for a frame.
 * A stack of 21 frames is read as straight runs of 16, 4 and 1.
 */
/* clang-format off */
#define ADD_RUN(length) \
	if (count & (length)) { \
		if (direct_loads) { \
			_Pragma("unroll") \
			for (int i = 0; i < (length); i++) { \
				sum += frames[i].status; \
				barrier_var(sum); \
			} \
		} else { \
			sum += sum_of_copies(frames, length); \
		} \
		frames += (length); \
	}
/* clang-format on */

static __always_inline __u32 count_missing(const struct bpf_stack_build_id *frames, __u32 count,
                                           bool direct_loads)
{
	__u32 sum = 0;

	if (count > UNROLLED_FRAMES) {
		struct walk walk = {.frames = frames};

		bpf_loop(count, add_status, &walk, 0);
		return walk.sum - count;
	}
	if (direct_loads)
		frames = as_readable(frames);
	if (count >= 32) {
		ADD_RUN(64);
		ADD_RUN(32);
	}
	ADD_RUN(16);
	if (count % 16 != 0) {
		ADD_RUN(8);
		ADD_RUN(4);
		ADD_RUN(2);
		ADD_RUN(1);
	}
	return sum - count;
}

static long ignore_record(struct bpf_dynptr *record, void *context)
{
	return 0;
}

/*
 * Writing to a ring buffer takes its spinlock. Draining one takes no lock, and wakes its pollers all the same.
 * The call fails only while another CPU is in it, and that one has yet to wake the daemon.
 */
static __always_inline void wake_daemon(struct stack_mailbox *mailbox)
{
	if (!mailbox->listening)
		return;
	__sync_lock_test_and_set(&mailbox->listening, 0);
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
	__u32 zero = 0;
	struct stack_mailbox *mailbox = bpf_map_lookup_elem(&stack_mailbox, &zero);
	struct walk walk = {.frames = (void *)frames}; /* NOLINT(performance-no-int-to-ptr) */
	struct stack_slot *slot;

	if (!mailbox)
		return 0;
	slot = &mailbox->slots[turn % STACK_SLOTS];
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
	wake_daemon(mailbox);
	return 0;
}

/* `index` is its place since 6.12. Both are loaded, since the verifier wants each load at a fixed offset. */
#define ARGUMENT(arguments, index) \
	({ \
		__u64 now = (arguments)[index], before = (arguments)[(index) + 1]; \
		barrier_var(now); \
		barrier_var(before); \
		takes_addresses ? before : now; \
	})

/* The kernel never runs a program twice at once on one CPU, so the totals need no atomics. */
static __always_inline int count_stack(const __u64 *arguments, bool direct_loads)
{
	const struct bpf_stack_build_id *frames =
		(void *)arguments[0]; /* NOLINT(performance-no-int-to-ptr) */
	__u32 count, missing, zero = 0;
	struct stack_totals *totals;
	bool is_user_stack;

	count = ARGUMENT(arguments, 1);
	missing = count_missing(frames, count, direct_loads);

	totals = bpf_map_lookup_elem(&stack_totals, &zero);
	if (!totals)
		return 0;
	totals->frames += count;
	if (missing == 0)
		return 0;
	is_user_stack = (__u8)ARGUMENT(arguments, 2);
	if (is_user_stack) {
		__u64 address;

		/* Such a function takes only numbers, and the verifier knows `frames` for a pointer. */
		bpf_probe_read_kernel(&address, sizeof(address), arguments);
		totals->missing_in_user += missing;
		take_sample(totals->failed_stacks++, address, count, missing);
	} else {
		totals->missing_in_kernel += missing;
	}
	return 0;
}

/* The loader takes one of these two. */
SEC("fexit/stack_map_get_build_id_offset")
int on_stack(__u64 *arguments)
{
	return count_stack(arguments, true);
}

SEC("fexit/stack_map_get_build_id_offset")
int on_stack_probed(__u64 *arguments)
{
	return count_stack(arguments, false);
}
