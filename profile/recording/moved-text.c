/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * No record tells of an unmapping. So anonymous code where a file's was may as well be a JIT's, in the place
 * of a library that has been closed, and the library's names would be wrong for it. A program cannot be
 * closed. For a library it takes a sign of the move: the copy fills huge pages, or it is read-only and comes
 * right after a writable mapping of its size, in which it was made.
 */
#include "profile/recording/moved-text.h"

#define HUGE_PAGE_SIZE ((uint64_t)2 << 20)

/* `copy` as a part of the file that `original` maps. */
static struct region as_file(struct region copy, const struct region *original)
{
	copy.offset = original->offset + (copy.start - original->start);
	copy.mapping = original->mapping;
	return copy;
}

static struct region over_file(struct space *space, const struct map_step *step)
{
	const struct region *region = &step->region, *under = ranges_find(space->ranges, region->start);
	uint64_t length = region->end - region->start;
	uint64_t scratch_length = TAKE_VALUE(space->scratch_length, step->step.writable ? length : 0);

	if (!under || under->mapping->kind != MMAP_FILE || under->mapping->over_jit ||
	    region->end > under->end)
		return (struct region){};
	if (under->mapping == space->program || (region->start | region->end) % HUGE_PAGE_SIZE == 0 ||
	    (length == scratch_length && !step->step.writable))
		return as_file(*region, under);
	return (struct region){};
}

/* In a process that perf found running, the copy fills a gap between two pieces of the file's mapping. */
static struct region in_gap_before(const struct space *space, const struct region *region)
{
	const struct region *gap = ranges_find(space->ranges, region->start - 1), *below = NULL;

	if (gap && gap->mapping->kind == MMAP_ANONYMOUS && gap->end == region->start)
		below = ranges_find(space->ranges, gap->start - 1);
	if (below && below->mapping == region->mapping && as_file(*region, below).offset == region->offset)
		return as_file(*gap, below);
	return (struct region){};
}

struct region moved_text_detect(struct space *space, const struct map_step *step)
{
	struct mapping *mapping = step->region.mapping;

	if (mapping && mapping->kind == MMAP_ANONYMOUS && !mapping->looked_like_file)
		return over_file(space, step);
	if (!mapping || mapping->kind != MMAP_FILE || mapping->over_jit)
		return (struct region){};
	if (!space->program && (space->saw_exec || step->step.synthesized))
		space->program = mapping;
	return step->step.synthesized ? in_gap_before(space, &step->region) : (struct region){};
}
