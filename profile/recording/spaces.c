/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/spaces.h"

#include <search.h>

#include "lib/macro.h"

#define MAX_SPACES (1 << 22)

struct space {
	uint32_t pid;
	uint32_t other_threads;
	struct ranges *ranges;
	struct range last_found;
	struct range_pool *pool;
};

static int compare_spaces(const void *a, const void *b)
{
	return COMPARE(((const struct space *)a)->pid, ((const struct space *)b)->pid);
}

static void space_free(void *node)
{
	struct space *space = node;

	ranges_free(space->pool, space->ranges);
	free(space);
}

static struct space **recent_slot(struct spaces *spaces, uint32_t pid)
{
	return &spaces->recent[pid % ARRAY_SIZE(spaces->recent)];
}

static struct space *find(struct spaces *spaces, uint32_t pid)
{
	struct space **recent = recent_slot(spaces, pid), **node;

	if (*recent && (*recent)->pid == pid)
		return *recent;
	node = tfind(&(struct space){.pid = pid}, &spaces->tree, compare_spaces);
	return node ? (*recent = *node) : NULL;
}

static int find_or_add(struct spaces *spaces, uint32_t pid, struct space **ret)
{
	_cleanup_free_ struct space *space = NULL;

	*ret = find(spaces, pid);
	if (*ret)
		return 0;
	if (spaces->n_spaces >= MAX_SPACES)
		return -E2BIG;
	space = malloc(sizeof(*space));
	if (!space)
		return -ENOMEM;
	*space = (struct space){.pid = pid, .pool = &spaces->pool};
	if (!tsearch(space, &spaces->tree, compare_spaces))
		return -ENOMEM;
	spaces->n_spaces++;
	*ret = *recent_slot(spaces, pid) = TAKE_PTR(space);
	return 0;
}

int spaces_map(struct spaces *spaces, uint32_t pid, uint64_t start, uint64_t end, struct hits *hits)
{
	struct space *space;
	int r;

	r = find_or_add(spaces, pid, &space);
	if (r < 0)
		return r;
	space->last_found = (struct range){};
	space->ranges = ranges_put(&spaces->pool, space->ranges, (struct range){start, end, hits});
	return spaces->pool.error;
}

void spaces_exec(struct spaces *spaces, uint32_t pid)
{
	struct space *space = find(spaces, pid);

	if (!space)
		return;
	*recent_slot(spaces, pid) = NULL;
	tdelete(space, &spaces->tree, compare_spaces);
	space_free(space);
	spaces->n_spaces--;
}

int spaces_fork(struct spaces *spaces, uint32_t pid, uint32_t parent_pid)
{
	struct space *space, *parent;
	int r;

	if (pid != parent_pid)
		spaces_exec(spaces, pid);
	r = find_or_add(spaces, pid, &space);
	if (r < 0)
		return r;
	parent = find(spaces, parent_pid);
	if (parent == space)
		space->other_threads++;
	else if (parent)
		space->ranges = ranges_copy(parent->ranges);
	return 0;
}

void spaces_exit(struct spaces *spaces, uint32_t pid)
{
	struct space *space = find(spaces, pid);

	if (space && space->other_threads > 0)
		space->other_threads--;
	else
		spaces_exec(spaces, pid);
}

/* An address is most often in the same file as the one before. */
static struct hits *find_hits(struct space *space, uint64_t address)
{
	const struct range *range = &space->last_found;

	if (address >= range->start && address < range->end)
		return range->hits;
	range = ranges_find(space->ranges, address);
	if (!range)
		return NULL;
	space->last_found = *range;
	return range->hits;
}

void spaces_sample(struct spaces *spaces, uint32_t pid, uint64_t ip)
{
	struct space *space = find(spaces, pid);
	struct hits *hits = space ? find_hits(space, ip) : NULL;

	if (!hits)
		hits = pid == KERNEL_PID ? &spaces->stray_kernel : &spaces->stray_user;
	hits->samples++;
	hits->needed = true;
}

void spaces_need(struct spaces *spaces, uint32_t pid, const uint64_t *addresses, size_t n_addresses)
{
	struct space *space = n_addresses > 0 ? find(spaces, pid) : NULL;
	struct range done = {};

	for (size_t i = 0; space && i < n_addresses; i++) {
		if (addresses[i] - done.start < done.end - done.start || !find_hits(space, addresses[i]))
			continue;
		done = space->last_found;
		done.hits->needed = true;
	}
}

void spaces_need_all(struct spaces *spaces, uint32_t pid)
{
	struct space *space = find(spaces, pid);

	if (space)
		ranges_need_all(space->ranges);
}

void spaces_done(struct spaces *spaces)
{
	tdestroy(spaces->tree, space_free);
	*spaces = (struct spaces){};
}
