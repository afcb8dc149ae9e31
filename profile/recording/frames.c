/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/frames.h"

static const struct known_region nowhere;

/* The new program may have parts of the old region, so the result holds for this address alone. */
static const struct known_region *find_before_exec(struct frames *frames, const struct space *space,
                                                   uint64_t address)
{
	const struct region *region = ranges_find(space->before_exec, address);

	if (!region || mapping_is_of_jit(region->mapping))
		return &nowhere;
	frames->before_exec =
		(struct known_region){.bias = region->offset - region->start, .mapping = region->mapping};
	return &frames->before_exec;
}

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
		return find_before_exec(frames, space, address);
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

/* Field by field: a whole struct goes by way of the stack, and that stalls the CPU. */
static inline void place(struct frame *frame, const struct known_region *region, uint64_t address,
                         bool in_kernel, bool is_return)
{
	frame->address = address;
	frame->mapping = region->mapping;
	frame->offset = address + region->bias;
	frame->in_kernel = in_kernel;
	frame->is_return = is_return;
}

struct frame frames_locate(struct frames *frames, const struct space *space, uint64_t address)
{
	struct frame frame;

	place(&frame, find_region(frames, space, address), address, false, false);
	return frame;
}

/* Addresses that lie in one address space, innermost first. */
struct stretch {
	const struct space *space;
	bool in_kernel;
	bool are_returns; /* all but the first */
	bool skip_first;
};

/*
 * Takes addresses up to `end` or the next mark, and returns where it stopped. A caller is most often in the
 * same file, and then its frame costs little more than its stores.
 */
static inline const uint64_t *append(struct frames *frames, struct frame **next, struct stretch stretch,
                                     const uint64_t *first, const uint64_t *end)
{
	struct known_region region = nowhere;
	const uint64_t *at = first;
	struct frame *frame = *next;

	if (stretch.skip_first && at < end && *at < PERF_CONTEXT_MAX)
		at++;
	for (; at < end && *at < PERF_CONTEXT_MAX; at++, frame++) {
		uint64_t address = *at;

		if (address - region.start >= region.length)
			region = *find_region(frames, stretch.space, address);
		place(frame, &region, address, stretch.in_kernel, stretch.are_returns && at > first);
	}
	*next = frame;
	return at;
}

/*
 * A chain has a part for the kernel and then one for the user, each after its mark. The part in which the
 * sample was taken begins with the sample's own address, or with where the CPU skidded to from there.
 */
size_t frames_build(struct frames *frames, const struct space *kernel, const struct space *space,
                    const struct sample_step *sample, const struct user_chain_step *chain)
{
	const uint64_t *at = sample->words, *calls = at + sample->n_chain, *end = calls;
	bool in_kernel = sample->step.cpumode == PERF_RECORD_MISC_KERNEL;
	struct frame *next = frames->list;

	/* A guest's and a hypervisor's addresses mean nothing here. */
	if (!in_kernel && sample->step.cpumode != PERF_RECORD_MISC_USER) {
		*next = (struct frame){.address = sample->ip, .offset = sample->ip};
		return 1;
	}
	place(next++, find_region(frames, in_kernel ? kernel : space, sample->ip), sample->ip, in_kernel,
	      false);

	if (in_kernel && at < end && *at == PERF_CONTEXT_KERNEL)
		at = append(
			frames, &next,
			(struct stretch){
				.space = kernel, .in_kernel = true, .are_returns = true, .skip_first = true},
			at + 1, end);
	if (chain) {
		at = chain->addresses;
		end = at + chain->length;
	} else {
		while (at < end && *at++ != PERF_CONTEXT_USER)
			continue;
	}
	/* The CPU's own call stack is whole also without frame pointers. */
	if (sample->n_calls > 0 && at < end)
		end = at + 1;
	append(frames, &next, (struct stretch){.space = space, .are_returns = true, .skip_first = !in_kernel},
	       at, end);
	append(frames, &next, (struct stretch){.space = space}, calls, calls + sample->n_calls);
	return (size_t)(next - frames->list);
}
