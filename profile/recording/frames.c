/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/frames.h"

static const struct known_region nowhere;

static inline const struct known_region *find_region(struct frames *frames, const struct space *space,
                                                     uint64_t address)
{
	struct known_region *known =
		&frames->known[((address >> 16) + space->stamp * 37) % FRAMES_KNOWN_REGIONS];
	const struct region *region;

	if (known->stamp == space->stamp && address - known->start < known->length)
		return known;
	region = ranges_find(space->ranges, address);
	if (!region)
		return &nowhere;
	*known = (struct known_region){
		.stamp = space->stamp,
		.start = region->start,
		.length = region->end - region->start,
		.bias = region->offset - region->start,
		.mapping = region->mapping->kind == MMAP_ANONYMOUS ? space->jit : region->mapping,
	};
	/* The JIT's map has given newer names than the records that lie over its memory. */
	if (region->mapping->dropped) {
		known->mapping = space->jit;
		known->bias = 0;
	}
	return known;
}

struct frame frames_locate(struct frames *frames, const struct space *space, uint64_t address)
{
	const struct known_region *region = find_region(frames, space, address);

	return (struct frame){
		.address = address, .mapping = region->mapping, .offset = address + region->bias};
}

/* Frames that all lie in one address space. */
struct stretch {
	const struct space *space;
	bool in_kernel;
	bool are_returns; /* all but the first */
	bool skip_first;
	const uint64_t *addresses;
	size_t length;
};

static inline struct frame *append(struct frames *frames, struct frame *next, struct stretch stretch)
{
	for (size_t i = stretch.skip_first; i < stretch.length; i++) {
		*next = frames_locate(frames, stretch.space, stretch.addresses[i]);
		next->in_kernel = stretch.in_kernel;
		next->is_return = stretch.are_returns && i > 0;
		next++;
	}
	return next;
}

/* The addresses up to the next mark. */
static inline size_t count_addresses(const uint64_t *chain, const uint64_t *end)
{
	const uint64_t *at = chain;

	while (at < end && *at < PERF_CONTEXT_MAX)
		at++;
	return (size_t)(at - chain);
}

/*
 * A chain has a part for the kernel and one for the user, each after its mark. The part in which the sample
 * was taken begins with the sample's own address, or with where the CPU skidded to from there.
 */
size_t frames_build(struct frames *frames, const struct space *kernel, const struct space *space,
                    const struct sample_step *sample, const struct user_chain_step *chain)
{
	const uint64_t *at = sample->words, *end = at + sample->n_chain;
	bool in_kernel = sample->step.cpumode == PERF_RECORD_MISC_KERNEL;
	struct stretch of_kernel = {
		.space = kernel, .in_kernel = true, .are_returns = true, .skip_first = true};
	struct stretch of_user = {.space = space, .are_returns = true, .skip_first = !in_kernel};
	uint64_t context = in_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
	struct frame *next = frames->list;

	/* A guest's and a hypervisor's addresses mean nothing here. */
	if (!in_kernel && sample->step.cpumode != PERF_RECORD_MISC_USER) {
		*next = (struct frame){.address = sample->ip, .offset = sample->ip};
		return 1;
	}

	while (at < end && context != CONTEXT_USER_DEFERRED) {
		size_t length = count_addresses(at, end);
		struct stretch *stretch = context == PERF_CONTEXT_KERNEL ? &of_kernel
		                          : context == PERF_CONTEXT_USER ? &of_user
		                                                         : NULL;

		if (stretch && stretch->length == 0) {
			stretch->addresses = at;
			stretch->length = length;
		}
		at += length;
		if (at < end)
			context = *at++;
	}
	if (chain) {
		of_user.addresses = chain->addresses;
		of_user.length = chain->length;
	}
	/* The CPU's own call stack is whole also without frame pointers. */
	if (sample->n_calls > 0)
		of_user.length = MIN(of_user.length, 1);

	*next = frames_locate(frames, in_kernel ? kernel : space, sample->ip);
	next++->in_kernel = in_kernel;
	if (in_kernel)
		next = append(frames, next, of_kernel);
	next = append(frames, next, of_user);
	next = append(frames, next,
	              (struct stretch){.space = space, .addresses = end, .length = sample->n_calls});
	return (size_t)(next - frames->list);
}
