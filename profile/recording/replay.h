/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Hands on a recording's samples in the order of their times, each with the address space that it ran in. A
 * sample with a deferred call chain comes when that chain does.
 */
#pragma once

#include "profile/recording/frames.h"

/* The user's registers and stack, from `perf record --call-graph dwarf`. */
struct user_state {
	uint64_t abi;  /* PERF_SAMPLE_REGS_ABI_*; 0 if the sample has no registers */
	uint64_t mask; /* which of perf's registers `registers` has, in their order */
	const uint64_t *registers;
	const uint8_t *stack; /* begins at the stack pointer */
	size_t stack_size;
};

/* Valid only during the call that gets it. Its mappings last as long as the scan. */
struct replay_sample {
	uint64_t time, period;
	size_t event; /* an index into the recording's events */
	size_t file;  /* which one of a series, from 0 */
	uint32_t pid, tid;
	const char *comm, *process_comm; /* of the thread and its process: COMM_SIZE bytes, or NULL */
	bool guest;
	/* Innermost first: the sample's own address, then the callers that the kernel or the CPU listed. */
	const struct frame *frames;
	size_t n_frames;
	struct user_state user;
	const struct space *space;
	struct frames *locator;
};

/* Each function may be NULL. One that fails logs its error, and that ends the replay. */
struct replay_consumer {
	int (*sample)(const struct replay_sample *sample, void *userdata);
	void *userdata;
	bool wants_user_state;
	/* Otherwise a record with a group's counters is a sample of each that has moved, as in perf. */
	bool once_a_record;

	int (*forked)(struct space *child, void *userdata);
	int (*mapped_anonymous)(struct space *space, const struct region *region, void *userdata);
	/* In place of that, or after it: the memory is a copy of a file's code, which `region` maps. */
	int (*moved_text)(const struct space *space, const struct region *region, void *userdata);
	void (*leave)(struct space *space, bool by_exec, void *userdata); /* as in struct spaces */
	int (*finished)(const struct spaces *spaces, void *userdata);
};

/*
 * The scan has run, and for frames in a JIT's code so has jits_find(). Returns 0, or an error that has been
 * logged: -E2BIG if there are more live threads or regions than the limit.
 */
int replay_run(struct scan *scan, const struct replay_consumer *consumer);

/* For an unwinder: places a user address in the sample's address space. */
static inline struct frame replay_locate(const struct replay_sample *sample, uint64_t address)
{
	return frames_locate(sample->locator, sample->space, address);
}

/* The region at a user address, or NULL. For a JIT's memory, see the space's `jit`. */
static inline const struct region *replay_region(const struct replay_sample *sample, uint64_t address)
{
	return ranges_find(sample->space->ranges, address);
}
