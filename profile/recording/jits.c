/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/jits.h"

#include "lib/array.h"
#include "lib/fileid/jit-files.h"
#include "lib/log.h"
#include "profile/recording/replay.h"

struct jit_search {
	struct scan *scan;
	struct mapping **found;
	size_t n_found, room;
	size_t n_held; /* by live processes. `found` has room for them. */
};

static bool is_jit_memory(const struct mapping *mapping)
{
	if (mapping->kind != MMAP_FILE || mapping->id.size > 0 || jit_path_is_dump(mapping->path))
		return false;
	switch (mapping->reason) {
	case REASON_PAGE_NOT_CACHED:
	case REASON_NOTE_OUT_OF_REACH:
	case REASON_ID_TOO_LONG:
	case REASON_NO_ID:
		return false; /* Somebody has read it, and it was ELF. */
	case REASON_SHARED_MEMORY:
	case REASON_NOT_ELF:
		return true;
	default:
		return path_suggests_memory(mapping->path, mapping->shared);
	}
}

static int give_jit(struct jit_search *search, struct space *space)
{
	struct mapping *parent = space->jit;
	struct {
		struct mapping mapping;
		struct jit jit;
	} * own;

	if (!ARRAY_RESERVE(search->found, search->room, search->n_found + search->n_held + 1) ||
	    !(own = malloc(sizeof(*own))))
		return log_oom();
	own->mapping = (struct mapping){.path = "//anon",
	                                .kind = MMAP_ANONYMOUS,
	                                .pid = space->pid,
	                                .first_time = space->began,
	                                .last_time = space->began,
	                                .jit = &own->jit};
	own->jit = (struct jit){.forked = space->forked,
	                        .began = space->began,
	                        .parent = parent,
	                        .perf_blind = parent && parent->jit->perf_blind};
	search->n_held++;
	space->jit = &own->mapping;
	space->owns_jit = true;
	return 0;
}

static int on_fork(struct space *child, void *userdata)
{
	struct jit_search *search = userdata;

	if (!child->jit)
		return 0;
	child->jit->jit->has_heirs = true;
	return scan_may_have_sampled(search->scan, child->pid) ? give_jit(search, child) : 0;
}

static int on_moved_text(const struct space *space, const struct region *region, void *userdata)
{
	struct jit_search *search = userdata;

	return scan_add_moved_text(search->scan, space->pid, region) < 0 ? log_oom() : 0;
}

static int on_anonymous(struct space *space, const struct region *region, void *userdata)
{
	struct jit_search *search = userdata;
	struct mapping *own;

	if (!space->owns_jit && give_jit(search, space) < 0)
		return -ENOMEM;

	own = space->jit;
	if (own->records++ == 0) {
		own->start = region->start;
		own->first_time = region->time;
	}
	own->last_time = region->time;
	own->jit->perf_blind |= region->mapping->looked_like_file ||
	                        strncmp(region->mapping->path, "[anon", strlen("[anon")) == 0;
	return 0;
}

/* Keeps only the JITs that can matter to a sample. Until its exec, a child runs its parent's code. */
static void on_leave(struct space *space, bool by_exec, void *userdata)
{
	struct jit_search *search = userdata;
	struct mapping *own = space->jit;

	if (!space->owns_jit)
		return;
	search->n_held--;
	own->jit->ended = by_exec || space->n_running == 0 ? space->ended : 0;
	if (own->jit->has_heirs ||
	    (scan_may_have_sampled(search->scan, space->pid) && (own->records > 0 || !by_exec)))
		search->found[search->n_found++] = own;
	else
		free(own);
}

static bool has_anonymous_code(const struct scan *scan)
{
	for (size_t i = 0; i < scan->n_memory; i++)
		if (scan->memory[i]->kind == MMAP_ANONYMOUS)
			return true;
	return false;
}

int jits_find(struct scan *scan)
{
	struct jit_search search = {.scan = scan};
	int r;

	if (scan_set_aside(scan, is_jit_memory) < 0)
		return log_oom();
	if (scan->depth < SCAN_CODE || !has_anonymous_code(scan) || TAKE_VALUE(scan->jits_known, true))
		return 0;

	r = replay_run(scan, &(struct replay_consumer){.forked = on_fork,
	                                               .mapped_anonymous = on_anonymous,
	                                               .moved_text = on_moved_text,
	                                               .leave = on_leave,
	                                               .userdata = &search});
	if (scan_adopt_jits(scan, search.found, search.n_found) < 0)
		return log_oom();
	return r == -E2BIG ? 0 : r;
}
