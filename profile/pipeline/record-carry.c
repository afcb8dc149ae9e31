/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/pipeline/record-carry.h"

#include <signal.h>

#include "lib/array.h"
#include "lib/fileid/proc.h"
#include "lib/log.h"
#include "profile/capture/listing.h"
#include "profile/recording/perfdata/write-mmap.h"
#include "profile/recording/replay.h"

#define TASK_PID RECORD_HEADER_SIZE
#define MAX_GENERATIONS 64

struct carried_region {
	struct mmap mmap; /* owns its path */
	bool inherited;   /* a JIT's memory that comes with the fork */
	bool certain;     /* the ID, or that there is none */
};

struct carried_thread {
	uint32_t tid;
	char comm[COMM_SIZE];
};

struct carried_process {
	uint32_t pid;
	struct carried_region *regions;
	size_t n_regions, regions_room;
	struct carried_thread *threads;
	size_t n_threads, threads_room;

	/* The process whose map names the code that this one has inherited, or 0. Only a FORK record tells
	 * perf. */
	uint32_t jit_parent;
	bool parent_ended;
	bool was_gone; /* already when it was taken over, so the next part has all of its samples */

	bool listed, written; /* by perf, and by us */
};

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

static struct carried_process *find_process(const struct carry *carry, uint32_t pid)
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
	const struct carried_process *before = find_process(state->last, space->pid);
	struct carried_process *process;
	const struct thread *thread;

	/* Its EXIT record may have been lost. */
	if (!space->ranges || space->pid == 0 || space->pid > INT32_MAX ||
	    (before && before->was_gone && space->began == 0))
		return 0;
	process = state->process = add_process(&state->next, space->pid);
	if (!process)
		return -ENOMEM;
	process->was_gone = kill((pid_t)space->pid, 0) < 0 && errno == ESRCH;

	LIST_FOREACH(thread, &space->threads, in_space)
	{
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

/* A record that we make up has a time of 0, like those of perf's list. */
static int put_task_record(const struct carry *carry, const struct record_output *output, uint32_t type,
                           struct task_id task, uint8_t *bytes, size_t size)
{
	const struct layout *layout = &carry->perfdata->events.list->layout;
	enum byte_order order = carry->perfdata->order;

	size += layout->trailer_size;
	store_record_header(order, bytes, type, 0, size);
	store32(order, bytes + TASK_PID, task.pid);
	if (layout->trailer_pid) {
		store32(order, bytes + size - layout->trailer_pid, task.pid);
		store32(order, bytes + size - layout->trailer_pid + 4, task.tid);
	}
	return record_output_put(output, bytes);
}

static int put_comm(const struct carry *carry, const struct record_output *output, uint32_t pid,
                    const struct carried_thread *thread)
{
	uint8_t bytes[TASK_PID + 8 + COMM_SIZE + UINT8_MAX] = {};

	store32(carry->perfdata->order, bytes + TASK_PID + 4, thread->tid);
	memcpy(bytes + TASK_PID + 8, thread->comm, COMM_SIZE - 1);
	return put_task_record(carry, output, PERF_RECORD_COMM,
	                       (struct task_id){.pid = pid, .tid = thread->tid}, bytes,
	                       TASK_PID + 8 + COMM_SIZE);
}

static int put_fork(const struct carry *carry, const struct record_output *output, uint32_t pid,
                    uint32_t parent)
{
	uint8_t bytes[TASK_PID + 24 + UINT8_MAX] = {};

	store32(carry->perfdata->order, bytes + TASK_PID + 4, parent);
	store32(carry->perfdata->order, bytes + TASK_PID + 8, pid);
	store32(carry->perfdata->order, bytes + TASK_PID + 12, parent);
	return put_task_record(carry, output, PERF_RECORD_FORK, (struct task_id){.pid = pid, .tid = pid},
	                       bytes, TASK_PID + 24);
}

static int put_regions(const struct carry *carry, const struct record_output *output,
                       const struct carried_process *process, uint32_t pid, bool inherited)
{
	uint8_t bytes[RECORD_MAX];
	int r = 0;

	for (size_t i = 0; r >= 0 && i < process->n_regions; i++) {
		struct mmap mmap = process->regions[i].mmap;

		if (process->regions[i].inherited != inherited)
			continue;
		mmap.pid = pid;
		mmap_write_new(carry->perfdata, &mmap, bytes);
		if (mmap.shared)
			store32(carry->perfdata->order, bytes + MMAP2_FLAGS, RECORDED_MAP_SHARED);
		r = record_output_put(output, bytes);
	}
	return r;
}

static int put_process(const struct carry *carry, const struct record_output *output,
                       struct carried_process *process)
{
	int r = 0;

	process->written = true;
	if (process->parent_ended)
		r = put_regions(carry, output, process, process->jit_parent, true);
	if (r >= 0 && process->jit_parent)
		r = put_fork(carry, output, process->pid, process->jit_parent);
	for (size_t i = 0; r >= 0 && i < process->n_threads; i++)
		r = put_comm(carry, output, process->pid, &process->threads[i]);
	return r < 0 ? r : put_regions(carry, output, process, process->pid, false);
}

static bool is_due(const struct carried_process *process)
{
	return process && !process->written && (!process->listed || process->jit_parent);
}

/* Parents come before their heirs. */
static int put_processes(struct carry *carry, const struct record_output *output)
{
	bool waits = true;
	int r = 0;

	carry->added = true;
	for (int generation = 0; waits && generation < MAX_GENERATIONS; generation++) {
		waits = false;
		for (size_t i = 0; r >= 0 && i < carry->n_processes; i++) {
			struct carried_process *process = &carry->processes[i];

			if (is_due(process) && is_due(find_process(carry, process->jit_parent)))
				waits = true;
			else if (is_due(process))
				r = put_process(carry, output, process);
		}
	}
	return r;
}

static bool follows_list(const struct carry *carry, const struct record *record)
{
	struct trailer trailer;

	if (record->type == PERF_RECORD_SAMPLE || record->type == RECORD_FINISHED_INIT ||
	    record->type == RECORD_FINISHED_ROUND)
		return true;
	return record->type < RECORD_ATTR &&
	       events_read_trailer(&carry->perfdata->events, carry->perfdata->order, record,
	                           RECORD_HEADER_SIZE, &trailer) &&
	       trailer.time != 0;
}

/* Notes a record of perf's list. Returns the process that it is about, if that is carried. */
static const struct carried_process *note_listed(struct carry *carry, const struct record *record)
{
	struct carried_process *process = NULL;

	if ((record_is_mmap(record) || record->type == PERF_RECORD_COMM ||
	     record->type == PERF_RECORD_FORK) &&
	    record->size >= TASK_PID + 4)
		process = find_process(carry, load32(carry->perfdata->order, record->bytes + TASK_PID));
	if (process && record_is_mmap(record))
		process->listed = true;
	return process;
}

static int compare_region_start(const void *element, const void *start)
{
	const struct mmap *mmap = &((const struct carried_region *)element)->mmap;

	return mmap->start + mmap->length <= *(const uint64_t *)start ? -1 : 0;
}

/* Returns whether perf's list has a stale ID there, or anonymous memory in place of a file's moved text. */
static bool correct_record(const struct carry *carry, const struct carried_process *process,
                           const struct part *part, const struct record *record, struct mmap *ret)
{
	const struct carried_region *region;
	const struct mmap *known;
	size_t at;

	if (!process || record->type != PERF_RECORD_MMAP2 ||
	    mmap_parse(carry->perfdata, part, record, ret) < 0)
		return false;
	at = ARRAY_COUNT_BELOW(process->regions, process->n_regions, &ret->start, compare_region_start);
	if (at == process->n_regions || process->regions[at].mmap.start > ret->start)
		return false;
	region = &process->regions[at];
	known = &region->mmap;

	if (ret->kind == MMAP_ANONYMOUS && ret->file.inode == 0 &&
	    (known->file.inode != 0 || known->id.size > 0) && known->start == ret->start &&
	    known->length == ret->length) {
		ret->path = known->path;
		ret->offset = known->offset;
	} else if (ret->id.size == 0 || !region->certain || !streq(known->path, ret->path) ||
	           build_id_compare(&known->id, &ret->id) == 0) {
		return false;
	}
	ret->id = known->id;
	ret->file = known->file;
	return true;
}

static int edit(const struct record *record, const struct record_output *output, void *userdata)
{
	struct carry *carry = userdata;
	const struct carried_process *process;
	uint8_t bytes[RECORD_MAX];
	struct mmap mmap;

	if (carry->added)
		return record_output_put(output, record->bytes);
	if (follows_list(carry, record))
		return put_processes(carry, output) ?: record_output_put(output, record->bytes);
	/* In perf's list an heir has its code as if it were its own. */
	process = note_listed(carry, record);
	if (process && process->jit_parent)
		return 0;
	if (!correct_record(carry, process, output->part, record, &mmap))
		return record_output_put(output, record->bytes);
	mmap_write_new(carry->perfdata, &mmap, bytes);
	return record_output_put(output, bytes);
}

struct record_editor carry_make_editor(struct carry *carry, struct perfdata *perfdata)
{
	carry->perfdata = perfdata;
	carry->added = carry->corrects = false;
	for (size_t i = 0; i < carry->n_processes; i++)
		carry->processes[i].listed = carry->processes[i].written = false;
	return (struct record_editor){
		.edit = edit, .userdata = carry, .wants_samples = carry->n_processes > 0};
}

static int read_list(const struct part *part, const struct record *record, void *userdata)
{
	struct carry *carry = userdata;
	struct mmap mmap;

	if (follows_list(carry, record))
		return 1;
	carry->corrects |= correct_record(carry, note_listed(carry, record), part, record, &mmap);
	return 0;
}

int carry_is_needed(struct carry *carry, struct recording *recording)
{
	int r;

	if (carry->n_processes == 0)
		return false;
	carry_make_editor(carry, recording->perfdata);
	r = recording_walk(recording, NULL, read_list, carry);
	for (size_t i = 0; r >= 0 && i < carry->n_processes; i++)
		if (is_due(&carry->processes[i]))
			return true;
	return r < 0 ? r : carry->corrects;
}
