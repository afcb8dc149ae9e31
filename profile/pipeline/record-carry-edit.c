/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes the carried processes into the next file. */
#include "lib/array.h"
#include "profile/pipeline/record-carry.h"
#include "profile/recording/perfdata/write-mmap.h"

#define MAX_GENERATIONS 64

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

/* In perf's list an heir has its code as if it were its own. */
static bool replaces_listed(const struct carried_process *process)
{
	return process->jit_parent || process->leaves;
}

static bool is_due(const struct carried_process *process)
{
	return process && !process->written && (!process->listed || replaces_listed(process));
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

			if (is_due(process) && is_due(carry_find(carry, process->jit_parent)))
				waits = true;
			else if (is_due(process))
				r = put_process(carry, output, process);
		}
	}
	return r;
}

static bool follows_list(const struct carry *carry, const struct record *record)
{
	return record->type == PERF_RECORD_SAMPLE || record->type == RECORD_FINISHED_INIT ||
	       record->type == RECORD_FINISHED_ROUND ||
	       events_read_time(&carry->perfdata->events, carry->perfdata->order, record) != 0;
}

/* Notes a record of perf's list. Returns the process that it is about, if that is carried. */
static const struct carried_process *note_listed(struct carry *carry, const struct record *record)
{
	struct carried_process *process = NULL;

	if ((record_is_mmap(record) || record->type == PERF_RECORD_COMM ||
	     record->type == PERF_RECORD_FORK) &&
	    record->size >= TASK_PID + 4)
		process = carry_find(carry, load32(carry->perfdata->order, record->bytes + TASK_PID));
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
	process = note_listed(carry, record);
	if (process && replaces_listed(process))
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
