/* SPDX-License-Identifier: GPL-2.0-only */
/* Hands on a recording's samples in the order of their times, each with the address space that it ran in. */
#pragma once

#include "profile/recording/scan.h"

/* What one record mapped, or what later records have left of it. */
struct region {
	uint64_t start, end;
	uint64_t offset; /* of `start` in the file */
	struct mapping *mapping;
};

struct frame {
	uint64_t address;
	/*
	 * NULL if nothing is mapped there. Code that is in no file has the mapping of the process that ran
	 * it, also where that process inherited the memory.
	 */
	struct mapping *mapping;
	uint64_t offset; /* of `address` in the file; the address itself for code in no file */
	bool in_kernel;
	bool is_return; /* the address follows a call, so the function is the one at the byte before */
};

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
	uint32_t pid, tid;
	const char *comm, *process_comm; /* of the thread and of its process; NULL if not known */
	/* Innermost first: the sample's own address, then the callers that the kernel or the CPU listed. */
	const struct frame *frames;
	size_t n_frames;
	struct user_state user;
	const struct space *space;
};

struct replay_consumer {
	/* A negative return ends the replay with that error, which the consumer has logged. */
	int (*sample)(const struct replay_sample *sample, void *userdata);
	void *userdata;
	bool wants_user_state;
};

/* The scan has run. Returns 0, or an error that has been logged. */
int replay_run(struct scan *scan, const struct replay_consumer *consumer);

/* For an unwinder: places a user address in the sample's address space. */
struct frame replay_locate(const struct replay_sample *sample, uint64_t address);
