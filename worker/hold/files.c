/* SPDX-License-Identifier: GPL-2.0-only */
#include "worker/hold/files.h"

#include "lib/array.h"
#include "lib/clock.h"
#include "lib/log.h"
#include "worker/hold/jobs.h"

/* How long a finding answers for later frames, where a new look is unlikely to change anything. */
#define FINDING_LIFE_NS (5 * NS_PER_SECOND)
#define FORGET_AFTER_NS (10 * NS_PER_SECOND)
#define TICKS_PER_CHECK 2
#define CHECKS_PER_FULL_CHECK 10
/* With the time until the next check and the next tick, this stays under a second. */
#define ORPHAN_GRACE_NS (200 * NS_PER_MS)

struct known_file {
	RB_ENTRY(known_file) node;
	struct hold_finding finding;
	struct header header;
	struct region witness;
	uint64_t witness_code_pages; /* at its last check, or 0 */
	int64_t examined_ns;         /* 0 if never */
	int64_t asked_ns;
	int64_t orphaned_ns; /* 0 if it is no orphan */
	bool has_job;
	bool cannot_lock;
};

/* A job about one file. Only its `done` may follow the two pointers. */
struct file_job {
	struct hold_job job;
	struct hold_files *files;
	struct known_file *file;
	struct region region;
	struct hold_finding finding;
	struct examination how;
	struct header header;
	int result;
};

/* A job about all the witnesses in one process. Only its `done` may follow the pointers. */
struct check_job {
	struct hold_job job;
	struct hold_files *files;
	bool is_full; /* every mapping is followed */
	size_t count;
	struct check {
		struct known_file *file;
		struct mapped_file witness;
		uint64_t code_pages;
		bool is_gone;
	} checks[];
};

static int compare_files(const struct known_file *a, const struct known_file *b)
{
	return hold_key_compare(&a->finding.file, &b->finding.file);
}

RB_PROTOTYPE(file_tree, known_file, node, unused)
RB_GENERATE(file_tree, known_file, node, compare_files) /* NOLINT(clang-analyzer-*) */

static struct known_file *find_file(struct hold_files *files, const struct hold_key *key)
{
	struct known_file wanted;

	wanted.finding.file = *key;
	return RB_FIND(file_tree, &files->tree, &wanted);
}

static struct known_file *find_or_add_file(struct hold_files *files, const struct hold_key *key)
{
	struct known_file *file = find_file(files, key);

	if (!file) {
		file = hold_allocate(sizeof(*file));
		file->finding.file = *key;
		RB_INSERT(file_tree, &files->tree, file);
	}
	file->asked_ns = now_ns(CLOCK_MONOTONIC);
	return file;
}

static struct file_job *new_job(struct hold_files *files, struct known_file *file, struct hold_job job)
{
	struct file_job *made = hold_allocate(sizeof(*made));

	made->job = job;
	made->files = files;
	made->file = file;
	made->finding.file = file->finding.file;
	return made;
}

static void set_orphaned(struct hold_files *files, struct known_file *file, bool orphaned)
{
	files->orphans += orphaned - (file->orphaned_ns != 0);
	file->orphaned_ns = orphaned ? now_ns(CLOCK_MONOTONIC) : 0;
}

static void run_release(struct hold_job *job)
{
	header_release(&((struct file_job *)job)->header);
}

static void on_released(struct hold_job *base)
{
	struct file_job *job = (struct file_job *)base;
	const struct known_file *file = find_file(job->files, &job->finding.file);

	job->files->changed(job->files, file ? &file->finding : &job->finding);
}

/* The last unmapping of a deleted file frees its blocks, which may take long. */
static void replace_header(struct hold_files *files, struct known_file *file, const struct header *header)
{
	if (file->header.count > 0) {
		struct file_job *job = new_job(
			files, file,
			(struct hold_job){.lane = LANE_NONE, .run = run_release, .done = on_released});

		job->header = file->header;
		job_submit(&job->job);
		files->held--;
	}
	file->header = *header;
	file->finding.held = header->count > 0;
	files->held += file->finding.held;
}

static void let_go(struct hold_files *files, struct known_file *file)
{
	replace_header(files, file, &(struct header){});
}

static void run_examination(struct hold_job *base)
{
	struct file_job *job = (struct file_job *)base;
	_cleanup_close_ int fd = -1;

	region_path(&job->region, job->finding.path);
	fd = region_open(&job->region, &job->finding.file);
	if (fd >= 0)
		job->result = header_examine(fd, &job->how, &job->finding, &job->header);
	else
		job->finding.reason = fd == -ENOENT || fd == -ESTALE ? REASON_FILE_GONE : REASON_UNREADABLE;
}

static void on_examined(struct hold_job *base)
{
	struct file_job *job = (struct file_job *)base;
	struct hold_files *files = job->files;
	struct known_file *file = job->file;
	bool failed = base->skipped || job->finding.reason == REASON_FILE_GONE ||
	              job->finding.reason == REASON_UNREADABLE;

	files->locking -= job->how.may_lock;
	file->has_job = false;
	file->examined_ns = now_ns(CLOCK_MONOTONIC);
	file->cannot_lock = job->result < 0;
	if (job->result < 0 && !TAKE_VALUE(files->has_warned, true))
		log_warning_errno(job->result,
		                  "Cannot hold the header of %s: %m. RLIMIT_MEMLOCK may be too low.",
		                  job->finding.path);
	if (base->skipped)
		job->finding.reason = REASON_UNREADABLE;

	/* What is held stays so until a check shows that the witness is gone. */
	if (failed && file->finding.held)
		return;
	file->finding = job->finding;
	replace_header(files, file, &job->header);
	if (file->finding.held) {
		file->witness = job->region;
		file->witness_code_pages = 0;
		set_orphaned(files, file, false);
		files->changed(files, &file->finding);
	}
}

static bool has_room(const struct hold_files *files)
{
	return files->held + files->locking < files->settings.max_files;
}

static void examine(struct hold_files *files, struct known_file *file, const struct region *region,
                    bool has_failed_before)
{
	struct hold_job base = {
		.lane = LANE_OF_DEVICE(file->finding.file.device),
		.run = run_examination,
		.done = on_examined,
		.is_charged = true,
	};
	struct file_job *job = new_job(files, file, base);

	job->region = *region;
	job->how = (struct examination){
		.parser_reads_any_page = files->settings.parser_reads_any_page,
		.may_lock = file->finding.held || has_room(files),
		.lock_if_cached = has_failed_before,
	};
	files->locking += job->how.may_lock;
	file->has_job = true;
	job_submit(&job->job);
}

/* Is it worth looking at the file again, for a frame that failed after the last look? */
static bool needs_new_look(const struct hold_files *files, const struct known_file *file, int64_t time_ns)
{
	const struct hold_finding *finding = &file->finding;

	/* A look brings the page in. Where we may not hold it, we must not keep doing that either. */
	if (finding->cause == CAUSE_PAGE_NOT_CACHED && !finding->held)
		return has_room(files) &&
		       (!file->cannot_lock || time_ns - file->examined_ns > FINDING_LIFE_NS);
	/* The header may be reclaimed at any moment. */
	if (finding->cause == CAUSE_OTHER && !finding->held && finding->reason != REASON_UNREADABLE)
		return true;
	return time_ns - file->examined_ns > FINDING_LIFE_NS;
}

const struct hold_finding *files_explain(struct hold_files *files, const struct hold_key *key,
                                         const struct region *region, int64_t time_ns)
{
	static struct hold_finding answer;
	struct known_file *file = find_or_add_file(files, key);

	if (time_ns <= file->examined_ns)
		return &file->finding;
	if (file->examined_ns == 0 || needs_new_look(files, file, time_ns)) {
		if (!file->has_job && jobs_have_credit(CREDIT_ANY))
			examine(files, file, region, file->finding.held);
		return NULL;
	}
	if (!file->finding.held)
		return &file->finding;

	/* The header was there, so the kernel could not take the process's mmap_lock. */
	answer = file->finding;
	answer.cause = CAUSE_OTHER;
	answer.reason = REASON_NONE;
	return &answer;
}

void files_resume(struct hold_files *files, const struct hold_key *key)
{
	struct known_file *file = find_or_add_file(files, key);

	if (!file->finding.held)
		set_orphaned(files, file, true);
}

/*
 * Following thousands of mappings twice a second would be felt. The first one shows an exit or an exec, and
 * the size of the process's code shows an unmapping. Only a full check sees code of equal size move in.
 */
static void run_checks(struct hold_job *base)
{
	struct check_job *job = (struct check_job *)base;
	uint64_t code_pages = job->count > 1 ? process_code_pages(job->checks[0].witness.region.pid) : 0;

	for (size_t i = 0; i < job->count; i++) {
		struct check *check = &job->checks[i];

		if (i > 0 && !job->is_full && !job->checks[0].is_gone && code_pages != 0 &&
		    code_pages == check->code_pages)
			continue;
		check->is_gone = !region_maps(&check->witness.region, &check->witness.file);
		check->code_pages = code_pages;
	}
}

/* A process that is stuck still runs its files. */
static void on_checked(struct hold_job *base)
{
	struct check_job *job = (struct check_job *)base;

	for (const struct check *check = job->checks; check < job->checks + job->count; check++) {
		check->file->has_job = false;
		check->file->witness_code_pages = check->code_pages;
		if (check->is_gone)
			set_orphaned(job->files, check->file, true);
	}
}

static void check_process(struct hold_files *files, struct known_file *const *held, size_t count)
{
	struct check_job *job = hold_allocate(sizeof(*job) + count * sizeof(*job->checks));
	uint32_t pid = held[0]->witness.pid;

	job->job = (struct hold_job){.lane = LANE_OF_PROCESS(pid), .run = run_checks, .done = on_checked};
	job->files = files;
	/* The pid spreads the full checks over time. */
	job->is_full = (files->ticks / TICKS_PER_CHECK + pid) % CHECKS_PER_FULL_CHECK == 0;
	job->count = count;
	for (size_t i = 0; i < count; i++) {
		struct known_file *file = held[i];

		file->has_job = true;
		job->checks[i] = (struct check){
			.file = file,
			.witness = {file->witness, file->finding.file},
			.code_pages = file->witness_code_pages,
		};
	}
	job_submit(&job->job);
}

static int compare_witnesses(const void *a, const void *b)
{
	return COMPARE((*(struct known_file *const *)a)->witness.pid,
	               (*(struct known_file *const *)b)->witness.pid);
}

static void check_witnesses(struct hold_files *files)
{
	_cleanup_free_ struct known_file **held =
		hold_allocate((files->held + 1) * sizeof(struct known_file *));
	struct known_file *file;
	size_t count = 0;

	RB_FOREACH(file, file_tree, &files->tree)
		if (file->finding.held && !file->has_job && file->orphaned_ns == 0)
			held[count++] = file;
	qsort(held, count, sizeof(struct known_file *), compare_witnesses);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && held[end]->witness.pid == held[first]->witness.pid)
			end++;
		check_process(files, held + first, end - first);
	}
}

void files_tick(struct hold_files *files)
{
	int64_t now = now_ns(CLOCK_MONOTONIC);
	struct known_file *file, *next;

	RB_FOREACH_SAFE(file, file_tree, &files->tree, next) {
		if (file->has_job)
			continue;
		if (file->orphaned_ns != 0) {
			/* The search goes on, and takes the file up again if it finds a process. */
			if (now - file->orphaned_ns > ORPHAN_GRACE_NS)
				let_go(files, file);
		} else if (!file->finding.held && now - file->asked_ns > FORGET_AFTER_NS) {
			RB_REMOVE(file_tree, &files->tree, file);
			free(file);
		}
	}
	if (++files->ticks % TICKS_PER_CHECK == 0)
		check_witnesses(files);
}

size_t files_list_orphans(struct hold_files *files, uint64_t **ret)
{
	struct known_file *file;
	size_t count = 0;

	*ret = hold_allocate((files->orphans + 1) * sizeof(**ret));
	RB_FOREACH(file, file_tree, &files->tree)
		if (file->orphaned_ns != 0)
			(*ret)[count++] = file->finding.file.mapped_inode;
	qsort(*ret, count, sizeof(**ret), compare_u64);
	return count;
}

/* The header is mapped anew, since the old mapping keeps the old witness's mount busy. */
void files_adopt(struct hold_files *files, const struct mapped_file *witness)
{
	struct known_file *file = find_file(files, &witness->file);

	if (!file || file->orphaned_ns == 0 || file->has_job)
		return;
	set_orphaned(files, file, false);
	if (file->finding.held || has_room(files))
		examine(files, file, &witness->region, true);
}

void files_drop_orphans(struct hold_files *files, int64_t since_ns)
{
	struct known_file *file;

	RB_FOREACH(file, file_tree, &files->tree)
		if (file->orphaned_ns != 0 && file->orphaned_ns <= since_ns && !file->has_job) {
			set_orphaned(files, file, false);
			let_go(files, file);
		}
}

void files_release_all(struct hold_files *files)
{
	struct known_file *file;

	RB_FOREACH(file, file_tree, &files->tree)
		header_release(&file->header);
}
