/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads IDs through the processes that ran before the recording began and still do. */
#include "lib/fileid/live.h"
#include "lib/log.h"
#include "profile/recording/tasks.h"
#include "profile/repair/origins.h"

static int compare_pids(const void *left, const void *right)
{
	return COMPARE((*(struct mapping *const *)left)->pid, (*(struct mapping *const *)right)->pid);
}

static void read_through_process(struct mapping *mapping, const struct start *start, uint64_t vdso_address,
                                 struct live_process *process)
{
	const struct live_record record = {
		.pid = mapping->pid,
		.address = mapping->start,
		.file = mapping->file,
		.path = mapping->path,
		/* The start allows for the lag already. */
		.mapped_ns = start->ns > 0 ? start->ns + file_clock_lag() : 0,
		.synthesized = true,
		.vdso_address = vdso_address,
	};
	_cleanup_file_ struct open_file file = {.fd = -1};

	mapping->reason = start->other_host ? REASON_OTHER_HOST : live_open(process, &record, &file);
	if (!mapping->reason)
		mapping_read_file(mapping, ORIGIN_MAP_FILES, &file);
}

int from_process(struct id_query *query)
{
	_cleanup_(live_process_done) struct live_process process = {};
	_cleanup_(task_facts_done) struct task_facts vdsos = {};
	_cleanup_free_ struct mapping **mappings = calloc(query->n_mappings, sizeof(struct mapping *));
	int r;

	if (!mappings)
		return log_oom();
	r = tasks_read_vdsos(query->scan->recording, &vdsos);
	if (r < 0)
		return r;

	memcpy(mappings, query->mappings, query->n_mappings * sizeof(struct mapping *));
	qsort(mappings, query->n_mappings, sizeof(struct mapping *), compare_pids);
	for (size_t i = 0; i < query->n_mappings; i++)
		read_through_process(mappings[i], query->start, task_facts_get(&vdsos, mappings[i]->pid),
		                     &process);
	return 0;
}
