/* SPDX-License-Identifier: GPL-2.0-only */
#include "worker/hold/search.h"

#include "lib/clock.h"
#include "lib/log.h"
#include "worker/hold/jobs.h"

#define PATIENCE_NS (200 * NS_PER_MS)

struct search_job {
	struct hold_job job;
	struct hold_search *search;
	uint32_t pid;
	struct mapped_file *found;
	size_t found_count;
	size_t inode_count;
	uint64_t inodes[];
};

static void run_search(struct hold_job *base)
{
	struct search_job *job = (struct search_job *)base;

	job->found_count = process_find_code(job->pid, job->inodes, job->inode_count, &job->found);
}

static void on_searched(struct hold_job *base)
{
	struct search_job *job = (struct search_job *)base;

	for (size_t i = 0; i < job->found_count; i++)
		files_adopt(job->search->files, &job->found[i]);
	free(job->found);
	if (job->search->job == job)
		job->search->job = NULL;
}

static void search_process(struct hold_search *search, uint32_t pid)
{
	size_t size = search->inode_count * sizeof(*search->inodes);
	struct search_job *job = hold_allocate(sizeof(*job) + size);

	job->job = (struct hold_job){
		.lane = LANE_OF_PROCESS(pid),
		.run = run_search,
		.done = on_searched,
		.is_charged = true,
	};
	job->search = search;
	job->pid = pid;
	job->inode_count = search->inode_count;
	memcpy(job->inodes, search->inodes, size);
	search->job = job;
	search->job_began_ns = now_ns(CLOCK_MONOTONIC);
	job_submit(&job->job);
}

/* Returns 0 after the last. */
static uint32_t next_pid(DIR *processes)
{
	const struct dirent *entry;
	uint64_t pid;

	while ((entry = readdir(processes)))
		if (parse_u64(entry->d_name, 1, UINT32_MAX, &pid) == 0 && pid != (uint64_t)getpid())
			return (uint32_t)pid;
	return 0;
}

static int begin_pass(struct hold_search *search)
{
	search->processes = opendir("/proc");
	if (!search->processes)
		return log_debug_errno(errno, "Cannot list the processes: %m");
	search->began_ns = now_ns(CLOCK_MONOTONIC);
	search->inode_count = files_list_orphans(search->files, &search->inodes);
	return 0;
}

static void end_pass(struct hold_search *search)
{
	files_drop_orphans(search->files, search->began_ns);
	closedir(TAKE_PTR(search->processes));
	free(TAKE_PTR(search->inodes));
}

void search_advance(struct hold_search *search)
{
	bool wanted = search->files->orphans > 0;
	uint32_t pid;

	if (search->job && now_ns(CLOCK_MONOTONIC) - search->job_began_ns < PATIENCE_NS)
		return;
	if (wanted && !jobs_have_credit(CREDIT_PLENTY))
		return;
	if (!search->processes && (!wanted || begin_pass(search) < 0))
		return;

	pid = wanted ? next_pid(search->processes) : 0;
	if (pid != 0)
		search_process(search, pid);
	else
		end_pass(search);
}
