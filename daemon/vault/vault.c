/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The way of a sighting. A version that is known to be in the vault is not opened again, and a file is held
 * open only from its finding to the end of its copy.
 *
 *   seen lately? --no--> wait for a free --> find (pool) --> in the store? --no--> copy (copier)
 *        |               descriptor               ^            (thread)              |
 *       yes                                       |               |                  v
 *        '--> still in the store? (thread) --no---'              yes -------------> done
 */
#include "daemon/vault/vault.h"

#include <limits.h>
#include <linux/magic.h>

#include "daemon/shared/pool.h"
#include "daemon/vault/copier.h"
#include "daemon/vault/events.h"
#include "daemon/vault/sweep.h"
#include "lib/clock.h"
#include "lib/log.h"

#define MAX_JOBS 2048
#define MAX_REFUSALS 256 /* jobs beyond those, which only note that there was no room */
#define RECENT_SLOTS 1021
#define PATIENCE_USEC (10 * USEC_PER_SECOND)
#define SECONDS_PER_DAY 86400

struct job {
	TAILQ_ENTRY(job) link;
	TAILQ_ENTRY(job) stage_link; /* in `unopened` or `held` */
	struct vault *vault;
	uint64_t due_ns;
	bool is_held;
	bool was_reused;
	bool was_running;
	struct worker_reply found;
	struct vault_task task;
	struct copy copy;
	struct sighting_note *note; /* allocated up to the end of its path */
};

TAILQ_HEAD(jobs, job);

struct recent {
	struct version_key key;
	struct worker_reply found;
};

struct vault_waiter {
	LIST_ENTRY(vault_waiter) link;
	struct vault *vault;
	uint32_t uid;
	uint64_t since_ns;
	sd_event_source *timer;
	void (*over)(void *userdata, size_t pending);
	void *userdata;
};

struct vault {
	sd_event *event;
	struct vault_config config;
	struct vault_thread *thread;
	struct pool *pool;
	struct copier *copier;
	struct sweeper *sweeper;
	struct event_runs runs;

	struct jobs jobs, unopened, held;
	size_t n_jobs, n_held;
	LIST_HEAD(, vault_waiter) waiters;
	struct vault_status counts;
	struct recent recent[RECENT_SLOTS];
};

DEFINE_CLEANUP(struct vault *, vault_free)

static void admit(struct vault *vault);

static size_t count_pending(const struct vault_waiter *waiter, size_t enough)
{
	size_t count = sweeper_pending(waiter->vault->sweeper, waiter->uid, waiter->since_ns);
	const struct job *job;

	for (job = TAILQ_FIRST(&waiter->vault->jobs); job && count < enough; job = TAILQ_NEXT(job, link))
		count += job->due_ns <= waiter->since_ns &&
		         (waiter->uid == 0 || waiter->uid == job->note->key.uid);
	return count;
}

static void wake_waiters(void *userdata)
{
	struct vault *vault = userdata;
	struct vault_waiter *waiter;

	LIST_FOREACH(waiter, &vault->waiters, link)
	if (count_pending(waiter, 1) == 0)
		sd_event_source_set_time(waiter->timer, 0);
}

static struct recent *recent_slot(struct vault *vault, const struct version_key *key)
{
	return &vault->recent[(key->version.backing.inode + (uint64_t)key->version.ctime_ns) % RECENT_SLOTS];
}

static void job_free(struct job *job)
{
	struct vault *vault = job->vault;

	TAILQ_REMOVE(&vault->jobs, job, link);
	vault->n_jobs--;
	if (job->is_held) {
		TAILQ_REMOVE(&vault->held, job, stage_link);
		vault->n_held--;
	}
	closep(&job->copy.source);
	free(job);
}

static void conclude(void *userdata)
{
	struct job *job = userdata;
	const struct store_entry *entry = &job->copy.entry;
	struct vault *vault = job->vault;

	if (entry->binary.reason != REASON_NONE) {
		vault->counts.not_kept[entry->binary.reason]++;
	} else if (job->copy.was_copied) {
		vault->counts.copied_files++;
		vault->counts.copied_bytes += entry->binary.size;
	}
	/* Only root's files are taken on trust, without a look at who owns them now. */
	if (entry->binary.reason == REASON_NONE && entry->doubt == 0 && job->found.proven &&
	    entry->binary.owner == 0 && job->found.access.owner == 0)
		*recent_slot(vault, &entry->key) = (struct recent){entry->key, job->found};
	job_free(job);

	if (!vault->pool)
		return;
	sweeper_pause(vault->sweeper, vault->n_jobs >= MAX_JOBS / 4);
	admit(vault);
	wake_waiters(vault);
}

static void hand_to_thread(struct job *job, void (*run)(void *, struct store *), void (*done)(void *))
{
	job->task = (struct vault_task){.run = run, .done = done, .userdata = job};
	vault_thread_add(job->vault->thread, &job->task);
}

/* Even a file that was not found may be there from an earlier sighting. */
static void look_up(void *userdata, struct store *store)
{
	struct job *job = userdata;
	struct store_entry *entry = &job->copy.entry;

	job->was_reused = store_reuse(store, entry);
	if (job->was_reused || entry->binary.reason != REASON_NONE)
		copy_release_source(&job->copy);
	if (entry->binary.reason != REASON_NONE)
		store_note_loss(store, entry);
}

static void on_looked_up(void *userdata)
{
	struct job *job = userdata;

	if (job->copy.source >= 0)
		copier_add(job->vault->copier, &job->copy);
	else
		conclude(job);
}

static enum reason judge_finding(const struct job *job, bool has_file)
{
	const struct build_id *wanted = &job->copy.entry.binary.id, *found = &job->found.result.id;
	enum reason reason = job->found.result.reason;

	if (!has_file)
		return reason == REASON_FILE_GONE || reason == REASON_NOT_ELF ? reason : REASON_UNREADABLE;
	if (wanted->size > 0 && build_id_compare(wanted, found) != 0)
		return REASON_WRONG_ID;
	return found->size > 0 || job->found.proven ? REASON_NONE : REASON_CHANGED;
}

static void take_finding(struct job *job)
{
	const struct file_access *access = &job->found.access;
	struct store_entry *entry = &job->copy.entry;

	entry->binary.id = job->found.result.id;
	entry->binary.owner = access->has_owner ? access->owner : VAULT_OWNER_UNKNOWN;
	entry->payer = entry->binary.uid ?: entry->binary.owner;
	entry->binary.public = access->public;
	entry->readable |= access->readable;
	/* A FUSE server can give a file any identity. */
	if (!job->found.proven || job->note->filesystem_magic == FUSE_SUPER_MAGIC)
		entry->doubt = entry->seen_usec;
	job->copy.request = (struct copy_request){
		.size = job->note->size,
		.mtime_ns = job->note->mtime_ns,
		.ctime_ns = job->found.ctime_ns,
		.id = entry->binary.id,
		.pid = job->note->pid,
	};
}

static void take_proof(struct job *job)
{
	const struct id_result *result = &job->found.result;
	struct vault_binary *binary = &job->copy.entry.binary;
	enum proof *proof = job->was_running ? &binary->running : &binary->mapped;

	if (*proof == PROOF_LACKING && binary->reason == REASON_NONE && result->proven &&
	    result->reason != REASON_ID_TOO_LONG)
		*proof = PROOF_GIVEN;
}

static void on_opened(void *userdata, const struct worker_reply *reply, int fd)
{
	struct job *job = userdata;

	job->found = *reply;
	job->copy.source = fd;
	job->copy.entry.binary.reason = judge_finding(job, fd >= 0);
	if (job->copy.entry.binary.reason == REASON_NONE)
		take_finding(job);
	take_proof(job);
	hand_to_thread(job, look_up, on_looked_up);
}

/* Root's sightings are one group. The files of sweeps are another, and so are those of each other user. */
static bool same_group(const struct job *a, const struct job *b)
{
	return a->was_running == b->was_running && (a->was_running || a->note->key.uid == b->note->key.uid);
}

static bool may_hold(const struct job *job)
{
	const struct job *other;
	size_t count = 0;

	if (job->vault->n_held < VAULT_MAX_HELD / 3 || (job->note->key.uid == 0 && !job->was_running))
		return true;
	TAILQ_FOREACH(other, &job->vault->held, stage_link)
		count += same_group(job, other);
	return count < VAULT_MAX_HELD / 3;
}

static void admit(struct vault *vault)
{
	const struct job *refused = NULL;

	for (struct job *job = TAILQ_FIRST(&vault->unopened), *next;
	     job && vault->pool && vault->n_held < VAULT_MAX_HELD; job = next) {
		next = TAILQ_NEXT(job, stage_link);
		if ((refused && same_group(job, refused)) || !may_hold(job)) {
			refused = job;
			continue;
		}
		TAILQ_REMOVE(&vault->unopened, job, stage_link);
		TAILQ_INSERT_TAIL(&vault->held, job, stage_link);
		job->is_held = true;
		vault->n_held++;
		pool_open(vault->pool, job->note, job);
	}
}

static void queue_for_opening(struct job *job)
{
	TAILQ_INSERT_TAIL(&job->vault->unopened, job, stage_link);
	admit(job->vault);
}

static void look_up_recent(void *userdata, struct store *store)
{
	struct job *job = userdata;

	job->was_reused = store_reuse(store, &job->copy.entry);
}

static void on_looked_up_recent(void *userdata)
{
	struct job *job = userdata;

	if (!job->was_reused) {
		queue_for_opening(job);
		return;
	}
	conclude(job);
}

/* The second half of the queue is kept for users who hold little of it. */
static bool has_room(const struct vault *vault, uint32_t uid)
{
	const struct job *job;
	size_t count = 0;

	if (uid == 0 || vault->n_jobs <= MAX_JOBS / 2 || vault->n_jobs > MAX_JOBS)
		return vault->n_jobs <= MAX_JOBS;
	TAILQ_FOREACH(job, &vault->jobs, link)
		count += job->note->key.uid == uid;
	return count <= MAX_JOBS / 8;
}

static void start(struct job *job)
{
	struct vault *vault = job->vault;
	const struct recent *recent = recent_slot(vault, &job->copy.entry.key);

	if (!has_room(vault, job->note->key.uid)) {
		job->copy.entry.binary.reason = REASON_QUEUE_FULL;
		hand_to_thread(job, look_up, conclude);
	} else if (memcmp(&recent->key, &job->copy.entry.key, sizeof(recent->key)) == 0 &&
	           (job->note->key.uid == 0 || recent->found.access.public)) {
		job->found = recent->found;
		job->copy.entry.binary.owner = 0;
		if (job->copy.entry.binary.id.size == 0)
			job->copy.entry.binary.id = recent->found.result.id;
		take_proof(job);
		hand_to_thread(job, look_up_recent, on_looked_up_recent);
	} else {
		queue_for_opening(job);
	}
}

static struct store_entry entry_for(struct sighting_note *note, const struct build_id *id)
{
	struct store_entry entry = {
		.recorder = note->key.recorder,
		.key = {note->key.version, note->size, note->mtime_ns, note->filesystem_magic},
		.binary = {note->path, note->key.version.id, note->key.version.ctime_ns, note->size, *id,
	                   note->key.uid, VAULT_OWNER_UNKNOWN},
		.readable = note->key.uid == 0,
		.seen_usec = (uint64_t)(now_ns(CLOCK_REALTIME) / NS_PER_USEC),
	};

	/* Each container's overlay gives the same inode another name. */
	entry.key.version.id = (struct file_id){};
	/* Snapshots share their identities, and two may be written within one tick of the clock. */
	if (note->filesystem_magic != EXT4_SUPER_MAGIC && note->filesystem_magic != XFS_SUPER_MAGIC &&
	    note->filesystem_magic != TMPFS_MAGIC)
		entry.key.version.id.generation = path_hash(note->path);
	return entry;
}

/* Returns NULL, and counts the loss, if there is no room even to note that. */
static struct job *job_new(struct vault *vault, const struct sighting_note *note, const struct build_id *id)
{
	size_t size = NOTE_HEADER_SIZE + strnlen(note->path, sizeof(note->path) - 1);
	bool fits = vault->n_jobs < (note->key.uid == 0 ? MAX_JOBS : MAX_JOBS / 2) + MAX_REFUSALS ||
	            has_room(vault, note->key.uid);
	struct job *job = fits ? calloc(1, sizeof(*job) + size + 1) : NULL;

	if (!job) {
		vault->counts.not_kept[REASON_QUEUE_FULL]++;
		return NULL;
	}
	job->vault = vault;
	job->due_ns = note->time_ns;
	job->note = memcpy(job + 1, note, size);
	job->copy = (struct copy){.source = -1, .entry = entry_for(job->note, id), .userdata = job};
	TAILQ_INSERT_TAIL(&vault->jobs, job, link);
	vault->n_jobs++;
	return job;
}

void vault_submit(struct vault *vault, const struct sighting_note *note, const struct build_id *id)
{
	struct job *job;

	if (!vault)
		return;
	event_runs_count(&vault->runs, note->key.recorder);
	job = job_new(vault, note, id);
	if (!job)
		return;
	job->copy.entry.binary.pid = note->pid;
	job->copy.entry.binary.address = note->start;
	job->copy.entry.binary.mapped = id->size > 0 ? PROOF_GIVEN : PROOF_LACKING;
	start(job);
}

static void on_running_file(void *userdata, const struct sighting_note *note, uint64_t due_ns,
                            int64_t start_wall_ns)
{
	struct vault *vault = userdata;
	struct job *job = job_new(vault, note, &(struct build_id){});

	if (!job)
		return;
	job->due_ns = due_ns;
	job->was_running = true;
	/* A file that has changed since the recorder began may not be the version that perf found running. */
	if (note->key.version.ctime_ns < start_wall_ns) {
		job->copy.entry.binary.running = PROOF_LACKING;
		job->copy.entry.binary.pid = note->pid;
		job->copy.entry.binary.address = note->start;
	}
	start(job);
	sweeper_pause(vault->sweeper, vault->n_jobs >= MAX_JOBS / 4);
}

void vault_event_opened(struct vault *vault, const struct vault_event *event)
{
	if (!vault)
		return;
	event_runs_add(&vault->runs, (struct recorder_id){event->recorder, event->uid}, event->id);
	if (event->late)
		event_runs_spoil(&vault->runs, event->recorder);
	if (event->sees_running)
		sweeper_watch(vault->sweeper,
		              &(struct sweep_target){event->recorder, event->uid, event->target_pid,
		                                     event->id, event->recorder_start_ns});
}

void vault_recorder_ended(struct vault *vault, uint64_t recorder)
{
	if (!vault)
		return;
	event_runs_end(&vault->runs, recorder);
	sweeper_forget(vault->sweeper, recorder);
}

void vault_count_missed(struct vault *vault, uint64_t count)
{
	vault->counts.not_kept[REASON_QUEUE_FULL] += count;
	event_runs_spoil_all(&vault->runs);
}

void vault_get_status(struct vault *vault, struct vault_status *ret)
{
	*ret = vault->counts;
	ret->usage = vault_thread_usage(vault->thread);
	ret->max_bytes = vault->config.max_bytes;
	ret->pending = vault->n_jobs;
}

void vault_ask(struct vault *vault, struct vault_task *task)
{
	event_runs_flush(&vault->runs);
	vault_thread_add(vault->thread, task);
}

void vault_waiter_free(struct vault_waiter *waiter)
{
	LIST_REMOVE(waiter, link);
	sd_event_source_disable_unref(waiter->timer);
	free(waiter);
}

static int on_wait_over(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct vault_waiter waiter = *(struct vault_waiter *)userdata;

	vault_waiter_free(userdata);
	waiter.over(waiter.userdata, count_pending(&waiter, SIZE_MAX));
	return 0;
}

struct vault_waiter *vault_wait(struct vault *vault, uint32_t uid,
                                void (*over)(void *userdata, size_t pending), void *userdata)
{
	_cleanup_free_ struct vault_waiter *waiter = malloc(sizeof(*waiter));

	if (!waiter)
		return NULL;
	vault->config.sync(vault->config.userdata);
	*waiter = (struct vault_waiter){{},   vault, uid,     (uint64_t)now_ns(CLOCK_MONOTONIC),
	                                NULL, over,  userdata};
	if (sd_event_add_time_relative(vault->event, &waiter->timer, CLOCK_MONOTONIC, PATIENCE_USEC, 1,
	                               on_wait_over, waiter) < 0)
		return NULL;
	LIST_INSERT_HEAD(&vault->waiters, waiter, link);
	wake_waiters(vault);
	return TAKE_PTR(waiter);
}

static int start_thread(struct vault *vault)
{
	const struct vault_config *config = &vault->config;
	char directory[PATH_MAX];
	const struct store_config store = {
		.directory = directory,
		.boot = boot_id_current(),
		.max_bytes = config->max_bytes,
		.max_age_seconds = config->max_age_days * SECONDS_PER_DAY,
		.keep_free = config->keep_free,
	};
	int r;

	snprintf(directory, sizeof(directory), "%s/vault", config->state_directory);
	r = vault_thread_new(
		vault->event,
		&(struct vault_thread_config){.store = store, .worker_path = config->worker_path},
		&vault->thread);
	if (r < 0)
		return r;
	vault->runs.thread = vault->thread;
	return 0;
}

static int set_up_workers(struct vault *vault)
{
	const struct vault_config *config = &vault->config;
	const uint64_t timeout_usec = config->read_timeout_seconds * USEC_PER_SECOND;
	const struct copier_config copier = {config->worker_path, timeout_usec, conclude};
	const struct sweeper_config sweeper = {config->worker_path, config->running_program, on_running_file,
	                                       wake_waiters, vault};
	const struct pool_config pool = {
		.worker_path = config->worker_path,
		.queue_size = UINT32_MAX,
		.timeout_usec = timeout_usec,
		.opened = on_opened,
	};

	vault->copier = copier_new(vault->event, vault->thread, &copier);
	vault->sweeper = sweeper_new(vault->event, &sweeper);
	if (!vault->copier || !vault->sweeper)
		return log_oom();
	return pool_new(vault->event, &pool, &vault->pool);
}

int vault_new(sd_event *event, const struct vault_config *config, struct vault **ret)
{
	_cleanup_(vault_freep) struct vault *vault = calloc(1, sizeof(*vault));
	int r;

	if (!vault)
		return log_oom();
	vault->event = event;
	vault->config = *config;
	TAILQ_INIT(&vault->jobs);
	TAILQ_INIT(&vault->unopened);
	TAILQ_INIT(&vault->held);

	r = start_thread(vault);
	if (r < 0)
		return r;
	r = set_up_workers(vault);
	if (r < 0)
		return r;
	*ret = TAKE_PTR(vault);
	return 0;
}

void vault_free(struct vault *vault)
{
	if (!vault)
		return;
	/* Without the pool, the tasks that are left in the thread start nothing new. */
	pool_free(TAKE_PTR(vault->pool));
	sweeper_free(vault->sweeper);
	copier_stop(vault->copier);
	event_runs_done(&vault->runs);
	vault_thread_free(vault->thread);

	copier_free(vault->copier);
	for (struct job *job = TAILQ_FIRST(&vault->jobs), *next; job; job = next) {
		next = TAILQ_NEXT(job, link);
		job_free(job);
	}
	free(vault);
}
