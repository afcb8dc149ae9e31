/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/pipeline/record-carry.h"

#include <signal.h>

#include "lib/array.h"
#include "lib/fileid/proc.h"
#include "lib/log.h"
#include "profile/capture/listing.h"
#include "profile/recording/replay.h"

struct take_over {
	struct carry next;
	const struct carry *last;
	const struct spaces *spaces;
	const struct space *space, *jit_parent; /* the second is NULL if there is none that runs */
	struct carried_process *process;
};

void carry_done(struct carry *carry)
{
	for (size_t i = 0; i < carry->n_processes; i++) {
		struct carried_process *process = &carry->processes[i];

		for (size_t j = 0; j < process->n_regions; j++)
			free((char *)process->regions[j].mmap.path);
		free(process->regions);
		free(process->threads);
	}
	free(carry->processes);
}

static int compare_pids(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

struct carried_process *carry_find(const struct carry *carry, uint32_t pid)
{
	if (carry->n_processes == 0)
		return NULL;
	return bsearch(&pid, carry->processes, carry->n_processes, sizeof(*carry->processes), compare_pids);
}

static void sort_processes(struct carry *carry)
{
	if (carry->n_processes > 0)
		qsort(carry->processes, carry->n_processes, sizeof(*carry->processes), compare_pids);
}

static struct carried_process *add_process(struct carry *carry, uint32_t pid)
{
	if (!ARRAY_RESERVE(carry->processes, carry->room, carry->n_processes + 1))
		return NULL;
	carry->processes[carry->n_processes] = (struct carried_process){.pid = pid};
	return &carry->processes[carry->n_processes++];
}

static int add_region(struct carried_process *process, struct carried_region region)
{
	if (!ARRAY_RESERVE(process->regions, process->regions_room, process->n_regions + 1))
		return -ENOMEM;
	region.mmap.path = strndup(region.mmap.path, PATH_MAX);
	if (!region.mmap.path)
		return -ENOMEM;
	process->regions[process->n_regions++] = region;
	return 0;
}

struct running_search {
	struct carry *carry;
	int error;
};

static void add_if_misread(uint32_t pid, bool named, void *userdata)
{
	_cleanup_(code_listing_done) struct code_listing code = {};
	struct running_search *search = userdata;
	struct carried_process *process;

	search->error = search->error ?: code_listing_read(&code, pid);
	if (search->error < 0 || (!code.has_moved_text && proc_live_thread(pid) == pid))
		return;
	process = add_process(search->carry, pid);
	search->error = process ? 0 : -ENOMEM;
	for (size_t i = 0; search->error == 0 && i < code.count; i++)
		search->error = add_region(process, (struct carried_region){.mmap = code.items[i].mmap});
}

int carry_add_running(struct carry *carry, const struct perf_target *target)
{
	struct running_search search = {.carry = carry};

	perf_target_visit(target, add_if_misread, &search);
	sort_processes(carry);
	return search.error;
}

/* Returns the space that runs the JIT now, or NULL. */
static const struct space *find_owner(const struct spaces *spaces, const struct mapping *jit)
{
	const struct space *space = htab_find(spaces->by_pid, &jit->pid);

	return space && space->n_running > 0 && space->began == jit->jit->began ? space : NULL;
}

static void find_jit_parent(struct take_over *state)
{
	const struct space *space = state->space, *other;
	const struct mapping *parent = space->jit;

	if (parent && parent->pid == space->pid && parent->jit->began == space->began)
		parent = parent->jit->parent;
	/* A daemon forks twice, and the process in the middle has compiled nothing. */
	while (parent && parent->records == 0 && parent->jit->parent && !find_owner(state->spaces, parent))
		parent = parent->jit->parent;
	state->jit_parent = parent ? find_owner(state->spaces, parent) : NULL;
	if (!parent)
		return;
	other = htab_find(state->spaces->by_pid, &parent->pid);
	if (state->jit_parent || !other || other->n_running == 0) {
		state->process->jit_parent = parent->pid;
		state->process->parent_ended = !state->jit_parent;
	}
}

static int take_region(const struct region *region, void *userdata)
{
	const struct take_over *state = userdata;
	const struct mapping *mapping = region->mapping, *own = state->space->jit;
	const struct region *parents =
		state->jit_parent ? ranges_find(state->jit_parent->ranges, region->start) : NULL;
	bool inherited = state->process->jit_parent != 0 && mapping->kind == MMAP_ANONYMOUS;

	if (inherited && state->jit_parent)
		inherited = parents && parents->mapping == mapping && parents->end >= region->end &&
		            parents->time == region->time;
	else if (inherited && own->pid == state->space->pid && own->records > 0)
		inherited = region->time < state->space->forked;

	return add_region(state->process,
	                  (struct carried_region){.mmap = {.start = region->start,
	                                                   .length = region->end - region->start,
	                                                   .offset = region->offset,
	                                                   .path = mapping->path,
	                                                   .id = mapping->id,
	                                                   .file = mapping->file,
	                                                   .shared = mapping->shared},
	                                          .inherited = inherited,
	                                          .certain = mapping->id.size > 0 ||
	                                                     reason_is_lack_of_id(mapping->reason)});
}

static int take_space(const struct space *space, void *userdata)
{
	struct take_over *state = userdata;
	const struct carried_process *before = carry_find(state->last, space->pid);
	struct carried_process *process;
	const struct thread *thread;

	/* Its EXIT record may have been lost. A JIT that has ended stays for as long as its heirs do. */
	if (!space->ranges || space->pid == 0 || space->pid > INT32_MAX ||
	    (before && before->was_gone && space->began == 0 && !(space->jit && space->jit->jit->has_heirs)))
		return 0;
	process = state->process = add_process(&state->next, space->pid);
	if (!process)
		return -ENOMEM;
	process->was_gone = kill((pid_t)space->pid, 0) < 0 && errno == ESRCH;

	LIST_FOREACH(thread, &space->threads, in_space) {
		if (thread->ended || !thread->comm[0])
			continue;
		if (!ARRAY_RESERVE(process->threads, process->threads_room, process->n_threads + 1))
			return -ENOMEM;
		process->threads[process->n_threads].tid = thread->tid;
		memcpy(process->threads[process->n_threads++].comm, thread->comm, COMM_SIZE);
	}
	state->space = space;
	find_jit_parent(state);
	return ranges_visit(space->ranges, take_region, state);
}

static int take_spaces(const struct spaces *spaces, void *userdata)
{
	((struct take_over *)userdata)->spaces = spaces;
	return spaces_visit(spaces, take_space, userdata) < 0 ? log_oom() : 0;
}

int carry_take_over(struct carry *carry, struct scan *scan)
{
	struct take_over state = {.last = carry};
	int r = replay_run(scan, &(struct replay_consumer){.finished = take_spaces, .userdata = &state});

	sort_processes(&state.next);
	carry_done(carry);
	*carry = state.next;
	return r;
}

void carry_note_leaving(struct carry *carry, const uint32_t *pids, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct carried_process *process = carry_find(carry, pids[i]);

		if (process)
			process->leaves = true;
	}
}
