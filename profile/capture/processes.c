/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/capture/processes.h"

#include "lib/array.h"
#include "lib/clock.h"
#include "lib/fileid/jit-files.h"
#include "profile/capture/listing.h"

/* We learn that a part has ended a little after perf has listed the processes for the next. */
#define LINGER_NS ((uint64_t)NS_PER_SECOND)
#define MAX_MAPPED 4096

struct mapped_file {
	struct sighting *sighting;
	uint64_t from;
	uint32_t slot;
};

/* One run of one program: an exec ends it as an exit does. */
struct watched_process {
	uint32_t pid;
	TAILQ_ENTRY(watched_process) link;
	uint64_t began, ended; /* 0 if not known, and while it runs */

	bool own;         /* perf, or one of ours. Their many libraries are in no danger. */
	bool has_threads; /* or has had some */
	bool leader_ended;
	bool doubted; /* we may have missed its end */
	bool listed;  /* `mapped` is whole, or will be once `listing` is false */
	bool listing;
	bool runs;   /* it is worth copying its files */
	bool copied; /* that has been asked for */
	bool marked; /* the index must have its mappings */
	bool has_memory_code;

	struct mapped_file *mapped;
	size_t n_mapped, mapped_room;
	struct followed_jit *jit;
};

struct process_listing {
	struct lane_job job;
	struct watched_processes *processes;
	struct watched_process *process;
	uint32_t pid;
	uint64_t time;
	struct code_listing code;
	int error;
};

static void write_mapped(struct watched_processes *processes, const struct watched_process *process,
                         struct mapped_file *mapped, uint64_t until)
{
	struct index_entry entry = sighting_entry(mapped->sighting);

	entry.kind = INDEX_MAPPED;
	entry.pid = process->pid;
	entry.from = mapped->from;
	entry.until = until;
	index_put(&processes->context->index, &mapped->slot, &entry);
}

static void remove_mapped(struct watched_processes *processes, struct watched_process *process, size_t i,
                          uint64_t time)
{
	struct mapped_file *mapped = &process->mapped[i];

	if (mapped->slot != 0 || version_has_rival(mapped->sighting->version))
		write_mapped(processes, process, mapped, time);
	index_retire(&processes->context->index, &mapped->slot, time);
	sighting_unref(mapped->sighting, time);
	*mapped = process->mapped[--process->n_mapped];
}

/* Takes the reference. */
static void add_mapped(struct watched_process *process, struct sighting *sighting, uint64_t from)
{
	if (process->n_mapped < MAX_MAPPED &&
	    ARRAY_RESERVE(process->mapped, process->mapped_room, process->n_mapped + 1))
		process->mapped[process->n_mapped++] =
			(struct mapped_file){.sighting = sighting, .from = from};
	else
		sighting_unref(sighting, 0);
}

static void end_process(struct watched_processes *processes, struct watched_process *process, uint64_t time)
{
	htab_remove_elt(processes->running, process);
	process->ended = time;
	if (process->jit)
		followed_jit_end(TAKE_PTR(process->jit), time);
}

/* Ends the one that had the pid before. Returns NULL when out of memory. */
static struct watched_process *begin_process(struct watched_processes *processes, uint32_t pid, uint64_t time)
{
	struct watched_process *process = htab_find(processes->running, &pid);
	void **slot;

	if (process)
		end_process(processes, process, time);
	process = malloc(sizeof(*process));
	slot = process ? htab_find_slot(processes->running, &pid, INSERT) : NULL;
	if (!slot) {
		free(process);
		return NULL;
	}
	*process = (struct watched_process){
		.pid = pid,
		.began = time,
		.has_threads = time == 0,
		.doubted = time == 0, /* a sample can follow the exit */
		.own = pid == processes->recorder_pid || pid == processes->perf_pid ||
	               pid == (uint32_t)getpid(),
	};
	TAILQ_INSERT_TAIL(&processes->all, process, link);
	return *slot = process;
}

static struct watched_process *find_or_begin(struct watched_processes *processes, uint32_t pid)
{
	return htab_find(processes->running, &pid) ?: begin_process(processes, pid, 0);
}

static void follow_jit(struct watched_processes *processes, struct watched_process *process, uint64_t round)
{
	if (process->has_memory_code && process->runs && !process->jit && !process->ended)
		process->jit = jit_maps_follow(&processes->jits, process->pid, process->began, NULL, round);
}

static void take_memory_code(uint32_t pid, uint64_t round, void *userdata)
{
	struct watched_processes *processes = userdata;
	struct watched_process *process = htab_find(processes->running, &pid);

	if (!process)
		return;
	process->has_memory_code = true;
	follow_jit(processes, process, round);
}

static void take_mapping(struct watched_processes *processes, struct watched_process *process,
                         const struct sighting *model, const struct file_id *file, const char *path,
                         uint64_t round)
{
	bool in_file = path[0] == '/' && path[1] != '/' && file->inode != 0;
	struct sighting *sighting;

	/* The kernel's own pages are "[vdso]", "[vsyscall]" and the like. */
	if (strncmp(path, "[v", 2) == 0)
		return;
	for (size_t i = process->n_mapped; i-- > 0;) {
		const struct sighting *other = process->mapped[i].sighting;

		if (other->start >= model->end || other->end <= model->start)
			continue;
		/* A record has told of it since the listing began. */
		if (model->listed && !other->listed && other->time >= model->time)
			return;
		if (other->start >= model->start && other->end <= model->end)
			remove_mapped(processes, process, i, model->time);
	}

	/* Its jitdump is open only now, so a process that has one is followed even before it runs. */
	process->runs |= jit_path_is_dump(path) && !process->own;
	if (!in_file || jit_path_is_dump(path)) {
		process->has_memory_code = true;
		follow_jit(processes, process, round);
	}
	if (process->jit && jit_path_is_dump(path))
		followed_jit_add_dump(process->jit, model->start, path, round);
	sighting = in_file ? seen_files_add(&processes->seen, model, file, path, round) : NULL;
	if (sighting)
		add_mapped(process, sighting, model->listed ? process->began : model->time);
}

static void run_listing(void *userdata)
{
	struct process_listing *listing = userdata;

	listing->error = code_listing_read(&listing->code, listing->pid);
}

static void listing_done(void *userdata)
{
	_cleanup_free_ struct process_listing *listing = userdata;
	struct watched_process *process = listing->process;

	process->listing = false;
	for (size_t i = 0; listing->error == 0 && i < listing->code.count; i++) {
		const struct listed_code *code = &listing->code.items[i];

		take_mapping(listing->processes, process,
		             &(struct sighting){.pid = process->pid,
		                                .start = code->mmap.start,
		                                .end = code->mmap.start + code->mmap.length,
		                                .address = code->file_address,
		                                .time = listing->time,
		                                .listed = true,
		                                .wants_copy = process->runs},
		             &code->mmap.file, code->mmap.path, listing->job.round);
	}
	code_listing_done(&listing->code);
}

static void start_listing(struct watched_processes *processes, struct watched_process *process, uint64_t time)
{
	struct lanes *lanes = processes->context->lanes;
	struct process_listing *listing =
		process->listed || process->listing ? NULL : malloc(sizeof(*listing));

	if (!listing)
		return;
	*listing = (struct process_listing){
		.job = {.run = run_listing,
	                .done = listing_done,
	                .userdata = listing,
	                .round = lanes_round(lanes),
	                .background = !process->runs},
		.processes = processes,
		.process = process,
		.pid = process->pid,
		.time = time,
	};
	process->listed = process->listing = true;
	lanes_add(lanes, LANE_PROCESS, mount_namespace_of(process->pid), &listing->job);
}

/* Copying every process's files could take gigabytes, so that waits until a process is seen to run. */
static void take_running(struct watched_processes *processes, struct watched_process *process, uint64_t time)
{
	uint64_t round = lanes_round(processes->context->lanes);
	bool copied = TAKE_VALUE(process->copied, true);

	process->runs = true;
	start_listing(processes, process, time);
	for (size_t i = 0; !copied && i < process->n_mapped; i++)
		sighting_copy(process->mapped[i].sighting, process->pid, round);
	follow_jit(processes, process, round);
}

void processes_list(struct watched_processes *processes, uint32_t pid, bool runs)
{
	struct watched_process *process = find_or_begin(processes, pid);

	if (!process)
		return;
	process->marked = true;
	process->runs |= runs;
	start_listing(processes, process, processes->start);
}

static void take_fork(struct watched_processes *processes, const struct sideband_record *record)
{
	struct watched_process *parent = find_or_begin(processes, record->parent), *child;

	if (parent && record->pid == record->parent) {
		parent->has_threads = true;
		return;
	}
	child = begin_process(processes, record->pid, record->time);
	if (!child || !parent)
		return;
	child->own |= parent->own && parent->pid != processes->perf_pid;
	child->listed = parent->listed && !parent->listing;
	child->has_memory_code = parent->has_memory_code;
	for (size_t i = 0; i < parent->n_mapped; i++)
		add_mapped(child, sighting_ref(parent->mapped[i].sighting), record->time);

	/* A worker may compile into the memory that it has inherited, and write a map of its own. */
	if (parent->has_memory_code && !parent->own)
		take_running(processes, parent, record->time);
	child->runs = parent->runs && child->listed;
	child->copied = parent->copied;
	if (parent->jit)
		child->jit = jit_maps_follow(&processes->jits, child->pid, record->time, parent->jit,
		                             lanes_round(processes->context->lanes));
}

static void take_exec(struct watched_processes *processes, const struct sideband_record *record)
{
	const struct watched_process *before = htab_find(processes->running, &record->pid);
	bool own = before && before->own;
	struct watched_process *process = begin_process(processes, record->pid, record->time);

	if (!process)
		return;
	process->own |= own;
	process->listed = true;
}

/* Reading the link asks no file system. */
static bool is_gone(uint32_t pid)
{
	char path[PROC_PATH_SIZE], target;

	return readlink(proc_path(pid, "exe", path), &target, 1) < 0 && errno == ENOENT;
}

static void take_exit(struct watched_processes *processes, const struct sideband_record *record)
{
	struct watched_process *process = htab_find(processes->running, &record->pid);

	if (!process)
		return;
	process->leader_ended |= record->tid == record->pid;
	/* Its first thread may have ended before we came. */
	process->doubted |= process->began == 0;
	if (process->has_threads ? process->leader_ended && is_gone(process->pid)
	                         : record->tid == record->pid)
		end_process(processes, process, record->time);
}

void processes_take_record(const struct sideband_record *record, void *userdata)
{
	struct watched_processes *processes = userdata;
	struct watched_process *process;

	if (record->pid == 0)
		return;
	switch (record->type) {
	case SIDEBAND_FORK:
		take_fork(processes, record);
		return;
	case SIDEBAND_EXEC:
		take_exec(processes, record);
		return;
	case SIDEBAND_EXIT:
		take_exit(processes, record);
		return;
	case SIDEBAND_SAMPLE:
	case SIDEBAND_MAPPING:
		break;
	}

	process = find_or_begin(processes, record->pid);
	if (!process || process->own)
		return;
	take_running(processes, process, record->time);
	if (record->type == SIDEBAND_MAPPING)
		take_mapping(processes, process,
		             &(struct sighting){.pid = record->pid,
		                                .start = record->start,
		                                .end = record->end,
		                                .address = record->start,
		                                .time = record->time,
		                                .wants_copy = true,
		                                .epoch = record->epoch},
		             &record->file, record->path, lanes_round(processes->context->lanes));
}

void processes_mark(struct watched_processes *processes, bool ended_too)
{
	struct watched_process *process;

	TAILQ_FOREACH(process, &processes->all, link)
		process->marked |= ended_too || !process->ended;
}

void processes_copy_again(struct watched_processes *processes)
{
	struct watched_process *process;

	versions_doubt_copies(&processes->seen.versions);
	TAILQ_FOREACH(process, &processes->all, link)
		process->copied = false;
}

void processes_doubt(struct watched_processes *processes)
{
	struct watched_process *process;

	TAILQ_FOREACH(process, &processes->all, link) {
		process->listed = false;
		process->doubted = process->has_threads = true;
	}
}

/* Returns whether nothing is left to write. */
static bool write_marked(struct watched_processes *processes, struct watched_process *process)
{
	bool whole = !process->listing;

	for (size_t i = 0; i < process->n_mapped; i++) {
		struct mapped_file *mapped = &process->mapped[i];

		whole &= !mapped->sighting->pending;
		if (mapped->slot == 0 && mapped->sighting->version)
			write_mapped(processes, process, mapped, process->ended ?: INDEX_FOREVER);
	}
	return whole;
}

void processes_tick(struct watched_processes *processes, uint64_t now)
{
	for (struct watched_process *process = TAILQ_FIRST(&processes->all), *next; process; process = next) {
		next = TAILQ_NEXT(process, link);
		if (!process->ended && (TAKE_VALUE(process->doubted, false) || process->leader_ended) &&
		    is_gone(process->pid))
			end_process(processes, process, now);
		if (process->marked)
			process->marked = !write_marked(processes, process);
		if (!process->ended || process->ended + LINGER_NS > now || process->listing)
			continue;
		while (process->n_mapped > 0)
			remove_mapped(processes, process, process->n_mapped - 1, process->ended);
		TAILQ_REMOVE(&processes->all, process, link);
		free(process->mapped);
		free(process);
	}
}

int processes_init(struct watched_processes *processes, struct capture_context *context, uint64_t start)
{
	*processes = (struct watched_processes){
		.context = context,
		.seen = {.versions.context = context,
	                 .found_not_elf = take_memory_code,
	                 .userdata = processes},
		.jits.context = context,
		.start = start,
		.running = hash_table_new_by_number(NULL),
		.all = TAILQ_HEAD_INITIALIZER(processes->all),
	};
	return processes->running ? 0 : -ENOMEM;
}
