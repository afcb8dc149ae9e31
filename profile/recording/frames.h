/* SPDX-License-Identifier: GPL-2.0-only */
/* Lays a sample's addresses out as frames, and finds the mapping of each. */
#pragma once

#include "profile/recording/steps.h"

struct frame {
	uint64_t address;
	/*
	 * NULL if nothing is mapped there. Code that is in no file has the mapping of the process that ran
	 * it, also where that process inherited the memory.
	 */
	struct mapping *mapping;
	uint64_t offset; /* of `address` in the file; the address itself in the kernel's image and in a JIT */
	bool in_kernel;
	bool is_return; /* the address follows a call, so the function is the one at the byte before */
};

/* A sample's record and that of its deferred chain cannot hold more. */
#define FRAMES_MAX (2 * (RECORD_MAX / 8) + 1)
#define FRAMES_KNOWN_REGIONS 1024

/* Starts as all zeros. */
struct frames {
	struct frame list[FRAMES_MAX];

	/* A search of the ranges costs more than all else that is done for a frame. */
	struct known_region {
		uint64_t stamp; /* of the space */
		uint64_t start, length;
		uint64_t bias; /* an address plus this is its offset */
		struct mapping *mapping;
	} known[FRAMES_KNOWN_REGIONS], before_exec;
};

/* Fills `list` and returns the number of frames, which is at least 1. `chain` may be NULL. */
size_t frames_build(struct frames *frames, const struct space *kernel, const struct space *space,
                    const struct sample_step *sample, const struct user_chain_step *chain);

struct frame frames_locate(struct frames *frames, const struct space *space, uint64_t address);
