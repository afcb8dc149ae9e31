/* SPDX-License-Identifier: GPL-2.0-only */
/* What the hook for BPF stacks and the daemon share. */
#pragma once

#include "include/counters.h"

/* CPUs count in stripes of a cache line each. With more CPUs than stripes some share one, and stay exact. */
#define STACK_STRIPES 256

struct stack_totals {
	__u64 frames;
	__u64 missing_in_user;
	__u64 missing_in_kernel; /* every frame of a kernel stack */
	__u64 next_slot;
} __attribute__((aligned(64)));

/* One frame without an ID, picked at random from its stack. */
struct stack_sample {
	__u64 address;
	__u64 time_ns; /* CLOCK_MONOTONIC */
	__u64 program; /* differs after an exec, and for a new process with the same pid */
	__u64 cgroup_id;
	__u32 pid;
	__u32 missing; /* in the whole stack */
	char comm[COMM_SIZE];
	struct cgroup_names cgroup;
};

/*
 *           hook            hook          daemon
 *   FREE ---------> BUSY --------> FULL ---------> FREE
 *
 * A hook that finds its slot taken gives up, so nobody ever waits.
 */
enum slot_state {
	SLOT_FREE,
	SLOT_BUSY,
	SLOT_FULL,
};

#define STACK_SLOTS 32

/* This is the hook's only variable. The daemon maps it into its memory. */
struct stack_mailbox {
	struct stack_totals stripes[STACK_STRIPES];
	/* The daemon sets this before it sleeps. A hook that clears it rings the bell. */
	__u64 listening;
	struct stack_slot {
		__u64 state;
		struct stack_sample sample;
	} slots[STACK_SLOTS];
};
