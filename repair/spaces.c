/* SPDX-License-Identifier: GPL-2.0-only */
#include "repair/spaces.h"

#include <search.h>

#include "lib/array.h"

#define MAX_RANGES (1 << 23)
#define MAX_WORK (INT64_C(1) << 28)
#define ALLOWANCE 1024

struct range {
	uint64_t start, end;
	struct hits *hits;
};

struct space {
	uint32_t pid;
	uint32_t other_threads;
	bool all_needed;
	struct range *ranges; /* sorted, and none overlaps another */
	size_t n_ranges, room;
};

static int compare_spaces(const void *a, const void *b)
{
	return COMPARE(((const struct space *)a)->pid, ((const struct space *)b)->pid);
}

static void space_free(void *space)
{
	free(((struct space *)space)->ranges);
	free(space);
}

static struct space *find(struct spaces *spaces, uint32_t pid)
{
	struct space **recent = &spaces->recent[pid % ARRAY_SIZE(spaces->recent)], **node;

	if (*recent && (*recent)->pid == pid)
		return *recent;
	node = tfind(&(struct space){.pid = pid}, &spaces->tree, compare_spaces);
	return node ? (*recent = *node) : NULL;
}

static struct space *find_or_add(struct spaces *spaces, uint32_t pid)
{
	struct space *space = find(spaces, pid);

	if (space || !(space = calloc(1, sizeof(*space))))
		return space;
	space->pid = pid;
	if (tsearch(space, &spaces->tree, compare_spaces))
		return space;
	free(space);
	return NULL;
}

static int resize(struct spaces *spaces, struct space *space, size_t n_ranges, size_t moved)
{
	spaces->work += (int64_t)moved - ALLOWANCE;
	if (spaces->n_ranges - space->n_ranges + n_ranges > MAX_RANGES || spaces->work > MAX_WORK)
		return -E2BIG;
	if (!ARRAY_RESERVE(space->ranges, space->room, MAX(n_ranges, 1)))
		return -ENOMEM;
	spaces->n_ranges = spaces->n_ranges - space->n_ranges + n_ranges;
	space->n_ranges = n_ranges;
	space->all_needed = false;
	return 0;
}

static size_t first_ending_after(const struct space *space, uint64_t address)
{
	size_t low = 0, high = space->n_ranges;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (space->ranges[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

int spaces_map(struct spaces *spaces, uint32_t pid, uint64_t start, uint64_t end, struct hits *hits)
{
	struct space *space = hits ? find_or_add(spaces, pid) : find(spaces, pid);
	size_t first, after, following, n = 0;
	struct range added[3];
	int r;

	if (!space || start >= end)
		return hits && !space ? -ENOMEM : 0;
	first = after = first_ending_after(space, start);
	while (after < space->n_ranges && space->ranges[after].start < end)
		after++;

	if (first < after && space->ranges[first].start < start)
		added[n++] = (struct range){space->ranges[first].start, start, space->ranges[first].hits};
	if (hits)
		added[n++] = (struct range){start, end, hits};
	if (first < after && space->ranges[after - 1].end > end)
		added[n++] = (struct range){end, space->ranges[after - 1].end, space->ranges[after - 1].hits};

	following = space->n_ranges - after;
	r = resize(spaces, space, first + n + following,
	           spaces->hidden_callers ? space->n_ranges : following);
	if (r < 0)
		return r;
	memmove(space->ranges + first + n, space->ranges + after, following * sizeof(*added));
	memcpy(space->ranges + first, added, n * sizeof(*added));
	return 0;
}

void spaces_exec(struct spaces *spaces, uint32_t pid)
{
	struct space *space = find(spaces, pid);

	if (!space)
		return;
	spaces->n_ranges -= space->n_ranges;
	spaces->recent[pid % ARRAY_SIZE(spaces->recent)] = NULL;
	tdelete(space, &spaces->tree, compare_spaces);
	space_free(space);
}

int spaces_fork(struct spaces *spaces, uint32_t pid, uint32_t parent_pid)
{
	struct space *space, *parent;
	int r;

	if (pid != parent_pid)
		spaces_exec(spaces, pid);
	space = find_or_add(spaces, pid);
	if (!space)
		return -ENOMEM;
	parent = find(spaces, parent_pid);
	if (parent == space)
		space->other_threads++;
	if (parent == space || !parent || parent->n_ranges == 0)
		return 0;

	r = resize(spaces, space, parent->n_ranges, parent->n_ranges);
	if (r >= 0)
		memcpy(space->ranges, parent->ranges, parent->n_ranges * sizeof(*parent->ranges));
	return r;
}

void spaces_exit(struct spaces *spaces, uint32_t pid)
{
	struct space *space = find(spaces, pid);

	if (space && space->other_threads > 0)
		space->other_threads--;
	else
		spaces_exec(spaces, pid);
}

static const struct range *find_range(const struct space *space, uint64_t address)
{
	size_t i = space ? first_ending_after(space, address) : 0;

	return space && i < space->n_ranges && space->ranges[i].start <= address ? &space->ranges[i] : NULL;
}

void spaces_sample(struct spaces *spaces, uint32_t pid, uint64_t ip)
{
	const struct range *range = find_range(find(spaces, pid), ip);
	struct hits *stray = pid == KERNEL_PID ? &spaces->stray_kernel : &spaces->stray_user;
	struct hits *hits = range ? range->hits : stray;

	hits->samples++;
	hits->needed = true;
}

void spaces_need(struct spaces *spaces, uint32_t pid, const uint64_t *addresses, size_t n_addresses)
{
	const struct space *space = n_addresses > 0 ? find(spaces, pid) : NULL;
	const struct range *range = NULL;

	for (size_t i = 0; space && i < n_addresses; i++) {
		/* A caller is most often in the same file as its callee. */
		if (range && addresses[i] >= range->start && addresses[i] < range->end)
			continue;
		range = find_range(space, addresses[i]);
		if (range)
			range->hits->needed = true;
	}
}

void spaces_need_all(struct spaces *spaces, uint32_t pid)
{
	struct space *space = find(spaces, pid);

	spaces->hidden_callers = true;
	if (!space || space->all_needed)
		return;
	for (size_t i = 0; i < space->n_ranges; i++)
		space->ranges[i].hits->needed = true;
	space->all_needed = true;
}

void spaces_done(struct spaces *spaces)
{
	tdestroy(spaces->tree, space_free);
	*spaces = (struct spaces){};
}
