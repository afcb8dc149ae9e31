/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The way of a sighting. A file is held open from its finding until it is in the store.
 *
 *   seen lately? --no--> wait for a --> find (pool) --+--> copy (copier) ------------------------+
 *        |               descriptor         ^         '--> find its debug file --> copy (copier) +--> commit
 *       yes                                 |                                                    |
 *        '--> still in the store? --no------'--yes-----------------------------------------------'
 */
#include "daemon/vault/binaries.h"

#include "lib/clock.h"
#include "lib/fair-share.h"

#define MAX_JOBS 4096
#define MAX_REFUSALS 256 /* a payer's jobs beyond those, which only note that there was no room */
#define MAX_SWEPT_JOBS 512
#define RECENT_SLOTS 1021
#define RECENT_NS (600 * NS_PER_SECOND)

/* The places in the queue, and the descriptors, are shared out among these. */
struct queue_account {
	TAILQ_ENTRY(queue_account) link;
	uint32_t uid;
	enum account_class {
		ACCOUNT_OWN,
		ACCOUNT_BORROWED, /* root's files, which a process of this user's was the first to map */
		ACCOUNT_SWEPT,
	} class;
	size_t n_jobs, n_held;
	STAILQ_HEAD(, binary_job) unopened;
};

struct binary_job {
	TAILQ_ENTRY(binary_job) link;
	STAILQ_ENTRY(binary_job) unopened_link;
	struct vault_binaries *binaries;
	struct queue_account *account;
	struct recorder_debt debt;
	uint32_t slot;

	bool is_held;
	bool may_be_recent;
	bool id_is_proven;
	unsigned int unfinished; /* its copy, and the search for a debug file or the copy of that */
	struct vault_copy copy;
	struct vault_copy *debug; /* its path follows it */
	struct vault_task task;
	struct vault_binary_note *note; /* allocated up to the end of its path */
};

/* A settled, public file that is in the store, and had no debug file. Every recorder sees the same ones. */
struct recent_binary {
	struct version_key key;
	struct build_id id;
	bool id_is_proven;
	int64_t found_ns;
};

struct vault_binaries {
	struct vault_intake *intake;
	TAILQ_HEAD(, binary_job) jobs;
	TAILQ_HEAD(, queue_account) accounts;
	size_t n_jobs, n_swept, n_held;
	struct recent_binary recent[RECENT_SLOTS];
};

static void admit(struct vault_binaries *binaries);

static struct recent_binary *recent_slot(struct vault_binaries *binaries, const struct version_key *key)
{
	return &binaries->recent[(key->version.backing.inode + (uint64_t)key->version.ctime_ns) %
	                         RECENT_SLOTS];
}

static void drop_if_unused(struct vault_binaries *binaries, struct queue_account *account)
{
	if (account->n_jobs > 0)
		return;
	TAILQ_REMOVE(&binaries->accounts, account, link);
	free(account);
}

static void close_files(void *userdata, struct store *store)
{
	struct binary_job *job = userdata;

	closep(&(int){TAKE_FD(job->copy.source)});
	if (job->debug)
		closep(&(int){TAKE_FD(job->debug->source)});
}

static void job_free(struct binary_job *job)
{
	struct vault_binaries *binaries = job->binaries;

	TAILQ_REMOVE(&binaries->jobs, job, link);
	binaries->n_jobs--;
	binaries->n_swept -= job->account->class == ACCOUNT_SWEPT;
	binaries->n_held -= job->is_held;
	job->account->n_jobs--;
	job->account->n_held -= job->is_held;
	drop_if_unused(binaries, job->account);
	close_files(job, NULL);
	free(job->debug);
	free(job);
}

static void conclude(void *userdata)
{
	struct binary_job *job = userdata;
	const struct store_entry *entry = &job->copy.entry;
	struct vault_binaries *binaries = job->binaries;
	struct vault_intake *intake = binaries->intake;

	vault_intake_count(intake, &job->copy);
	if (job->debug)
		vault_intake_count(intake, job->debug);
	if (job->may_be_recent && entry->binary.reason == REASON_NONE && entry->doubt == 0)
		*recent_slot(binaries, &entry->key) = (struct recent_binary){
			.key = entry->key,
			.id = entry->binary.id,
			.id_is_proven = job->id_is_proven,
			.found_ns = now_ns(CLOCK_MONOTONIC),
		};
	vault_backlog_remove(&intake->backlog, job->slot);
	recorder_debt_pay(&job->debt);
	job_free(job);

	if (!intake->pool)
		return;
	admit(binaries);
	intake->progressed(intake->userdata);
}

static void commit(struct binary_job *job, void (*run)(void *, struct store *), void (*done)(void *))
{
	job->task = (struct vault_task){
		.run = run, .done = done, .userdata = job, .payer = job->copy.entry.payer, .durable = true};
	vault_thread_add(job->binaries->intake->thread, &job->task);
}

/* Letting go of a deleted file or a detached mount waits for the disk, so the thread does it. */
static void on_part_done(void *userdata)
{
	struct binary_job *job = userdata;

	if (--job->unfinished == 0)
		commit(job, close_files, conclude);
}

static void on_debug_file(void *userdata, const struct worker_reply *reply, int fds[MAX_PASSED_FDS])
{
	struct binary_job *job = userdata;
	size_t path_size = fds[0] >= 0 ? strlen(reply->path) + 1 : 0;
	struct vault_copy *debug = path_size > 1 ? calloc(1, sizeof(*debug) + path_size) : NULL;

	job->may_be_recent &= fds[0] < 0 && reply->result.reason == REASON_FILE_GONE;
	if (!debug) {
		on_part_done(job);
		return;
	}
	*debug = (struct vault_copy){.source = TAKE_FD(fds[0]),
	                             .entry = vault_entry_for(job->note),
	                             .done = on_part_done,
	                             .userdata = job};
	debug->entry.binary.kind = VAULT_KIND_DEBUG;
	debug->entry.binary.path = memcpy(debug + 1, reply->path, path_size);
	vault_copy_prepare(debug, reply);
	job->debug = debug;
	vault_copier_add(job->binaries->intake->copier, debug);
}

static void ask(struct binary_job *job, enum sought_file sought,
                void (*answered)(void *, const struct worker_reply *, int[MAX_PASSED_FDS]))
{
	const struct sighting_note *seen = &job->note->sighting;

	pool_ask(job->binaries->intake->pool, seen,
	         &(struct pool_request){
			 .sought = sought,
			 .fds = {job->copy.source},
			 .n_fds = job->copy.source >= 0,
			 .device = seen->key.version.backing.device,
			 .payer = job->account->uid,
			 /* What was running already is likely to stay, and what has just begun may not. */
			 .can_wait = job->account->class == ACCOUNT_SWEPT,
			 .answered = answered,
			 .userdata = job,
		 });
}

static enum reason judge_finding(const struct build_id *wanted, const struct worker_reply *reply,
                                 bool has_file)
{
	enum reason reason = reply->result.reason;

	if (!has_file)
		return reason == REASON_FILE_GONE || reason == REASON_NOT_ELF ? reason : REASON_UNREADABLE;
	if (wanted->size > 0 && build_id_compare(wanted, &reply->result.id) != 0)
		return REASON_WRONG_ID;
	return reply->result.id.size > 0 || reply->proven ? REASON_NONE : REASON_CHANGED;
}

static void take_id(struct binary_job *job, const struct build_id *id, bool is_proven)
{
	struct vault_binary *binary = &job->copy.entry.binary;
	enum proof *proof = job->note->kind == VAULT_NOTE_BINARY ? &binary->mapped : &binary->running;

	binary->id = *id;
	job->id_is_proven = is_proven;
	if (*proof == PROOF_LACKING && is_proven)
		*proof = PROOF_GIVEN;
}

/* A file that was just built or deployed may get its debug file at any moment. */
static bool is_settled(const struct vault_binary *binary)
{
	return strncmp(binary->path, "/usr/", strlen("/usr/")) == 0 || binary->ctime_ns < boot_time_ns();
}

static void on_opened(void *userdata, const struct worker_reply *reply, int fds[MAX_PASSED_FDS])
{
	struct binary_job *job = userdata;
	struct vault_binary *binary = &job->copy.entry.binary;
	bool wants_debug_file;

	job->copy.source = TAKE_FD(fds[0]);
	binary->reason = judge_finding(&binary->id, reply, job->copy.source >= 0);
	if (binary->reason == REASON_NONE) {
		take_id(job, &reply->result.id,
		        reply->result.proven && reply->result.reason != REASON_ID_TOO_LONG);
		vault_copy_prepare(&job->copy, reply);
		job->copy.request.pid = job->note->sighting.pid;
		job->may_be_recent = binary->public && is_settled(binary);
		/* The debug file's entry is made from the note. */
		job->note->id_size = binary->id.size;
		memcpy(job->note->id, binary->id.bytes, binary->id.size);
	}
	wants_debug_file = binary->reason == REASON_NONE && binary->kind == VAULT_KIND_BINARY;
	job->unfinished = 1 + wants_debug_file;
	vault_copier_add(job->binaries->intake->copier, &job->copy);
	if (wants_debug_file)
		ask(job, SOUGHT_DEBUG_FILE, on_debug_file);
}

/* Each job may come to hold two descriptors, and the jobs together get a quarter of them. */
static void admit(struct vault_binaries *binaries)
{
	for (bool admitted = binaries->intake->pool; TAKE_VALUE(admitted, false);) {
		struct queue_account *account;

		TAILQ_FOREACH(account, &binaries->accounts, link) {
			struct binary_job *job = STAILQ_FIRST(&account->unopened);

			if (!job || !fair_share_has_room(account->n_held, binaries->n_held,
			                                 binaries->intake->descriptors / 8))
				continue;
			STAILQ_REMOVE_HEAD(&account->unopened, unopened_link);
			account->n_held++;
			binaries->n_held++;
			job->is_held = admitted = true;
			ask(job, SOUGHT_BINARY, on_opened);
		}
	}
}

static void queue_for_opening(struct binary_job *job)
{
	STAILQ_INSERT_TAIL(&job->account->unopened, job, unopened_link);
	admit(job->binaries);
}

static void look_up_recent(void *userdata, struct store *store)
{
	struct binary_job *job = userdata;

	job->copy.was_reused = store_reuse(store, &job->copy.entry);
}

static void on_looked_up_recent(void *userdata)
{
	struct binary_job *job = userdata;

	if (job->copy.was_reused)
		conclude(job);
	else
		queue_for_opening(job);
}

static void start(struct binary_job *job)
{
	struct vault_binaries *binaries = job->binaries;
	struct store_entry *entry = &job->copy.entry;
	const struct recent_binary *recent = recent_slot(binaries, &entry->key);

	if (job->account->class != ACCOUNT_SWEPT &&
	    !fair_share_has_room(job->account->n_jobs - 1, binaries->n_jobs - 1, MAX_JOBS)) {
		entry->binary.reason = REASON_QUEUE_FULL;
		job->unfinished = 1;
		vault_copier_add(binaries->intake->copier, &job->copy);
	} else if (memcmp(&recent->key, &entry->key, sizeof(recent->key)) == 0 &&
	           now_ns(CLOCK_MONOTONIC) - recent->found_ns < RECENT_NS &&
	           (entry->binary.id.size == 0 || build_id_compare(&entry->binary.id, &recent->id) == 0)) {
		entry->binary.owner = 0;
		take_id(job, &recent->id, recent->id_is_proven);
		commit(job, look_up_recent, on_looked_up_recent);
	} else {
		queue_for_opening(job);
	}
}

static struct queue_account *need_account(struct vault_binaries *binaries,
                                          const struct vault_binary_note *note)
{
	const uint32_t payer = vault_note_payer(note), uid = payer ?: note->process.uid;
	const enum account_class class = note->kind != VAULT_NOTE_BINARY ? ACCOUNT_SWEPT
	                                 : uid == payer                  ? ACCOUNT_OWN
	                                                                 : ACCOUNT_BORROWED;
	struct queue_account *account;

	TAILQ_FOREACH(account, &binaries->accounts, link)
		if (account->uid == uid && account->class == class)
			return account;
	account = malloc(sizeof(*account));
	if (!account)
		return NULL;
	*account = (struct queue_account){.uid = uid, .class = class};
	STAILQ_INIT(&account->unopened);
	TAILQ_INSERT_HEAD(&binaries->accounts, account, link);
	return account;
}

static struct binary_job *job_new(struct vault_binaries *binaries, const struct vault_binary_note *note,
                                  uint64_t due_ns)
{
	struct queue_account *account = need_account(binaries, note);
	const size_t size = vault_note_size(note);
	struct binary_job *job = NULL;

	if (!account)
		return NULL;
	if (fair_share_has_room(account->n_jobs, binaries->n_jobs, MAX_JOBS + 2 * MAX_REFUSALS))
		job = calloc(1, sizeof(*job) + size + 1);
	if (!job) {
		drop_if_unused(binaries, account);
		return NULL;
	}
	job->binaries = binaries;
	job->account = account;
	job->note = memcpy(job + 1, note, size);
	job->copy = (struct vault_copy){
		.source = -1, .entry = vault_entry_for(job->note), .done = on_part_done, .userdata = job};
	recorder_debt_incur(&job->debt, &binaries->intake->recorders, note->sighting.key.recorder, due_ns);
	TAILQ_INSERT_TAIL(&binaries->jobs, job, link);
	account->n_jobs++;
	binaries->n_jobs++;
	binaries->n_swept += account->class == ACCOUNT_SWEPT;
	return job;
}

bool vault_binaries_add(struct vault_binaries *binaries, const struct vault_binary_note *note,
                        uint64_t due_ns)
{
	struct binary_job *job = job_new(binaries, note, due_ns);
	struct vault_binary *binary;

	if (!job)
		return false;
	job->slot = vault_backlog_add(&binaries->intake->backlog, note, vault_note_size(note));
	binary = &job->copy.entry.binary;
	if (note->kind == VAULT_NOTE_BINARY)
		binary->mapped = binary->id.size > 0 ? PROOF_GIVEN : PROOF_LACKING;
	if (note->kind == VAULT_NOTE_RUNNING)
		binary->running = PROOF_LACKING;
	if (note->kind != VAULT_NOTE_RUNNING_CHANGED) {
		binary->pid = note->sighting.pid;
		binary->address = note->sighting.start;
	}
	start(job);
	return true;
}

void vault_binaries_add_again(struct vault_binaries *binaries, const struct store_entry *entry)
{
	const struct vault_binary *binary = &entry->binary;
	struct vault_binary_note note = {
		.kind = VAULT_NOTE_BINARY,
		.owner = entry->payer,
		.sighting = {.key = {.version = entry->key.version,
	                             .recorder = entry->recorder,
	                             .uid = binary->uid},
	                     .time_ns = (uint64_t)now_ns(CLOCK_MONOTONIC),
	                     .size = entry->key.size,
	                     .mtime_ns = entry->key.mtime_ns,
	                     .filesystem_magic = (uint32_t)entry->key.filesystem_magic},
	};
	struct binary_job *job;

	note.sighting.key.version.id =
		binary->kind == VAULT_KIND_BINARY ? binary->file : entry->key.version.backing;
	snprintf(note.sighting.path, sizeof(note.sighting.path), "%s", binary->path);
	job = job_new(binaries, &note, note.sighting.time_ns);
	if (!job)
		return;
	job->copy.entry.binary.kind = binary->kind;
	job->copy.entry.binary.file = binary->file;
	job->copy.entry.binary.id = binary->id;
	queue_for_opening(job);
}

size_t vault_binaries_pending(const struct vault_binaries *binaries, uint32_t uid, uint64_t by_ns,
                              size_t enough)
{
	size_t count = 0;

	for (const struct binary_job *job = TAILQ_FIRST(&binaries->jobs); job && count < enough;
	     job = TAILQ_NEXT(job, link))
		count += job->debt.since_ns <= by_ns && (uid == 0 || uid == job->note->sighting.key.uid);
	return count;
}

bool vault_binaries_want_sweep(const struct vault_binaries *binaries)
{
	return binaries->n_swept < MAX_SWEPT_JOBS;
}

struct vault_binaries *vault_binaries_new(struct vault_intake *intake)
{
	struct vault_binaries *binaries = calloc(1, sizeof(*binaries));

	if (!binaries)
		return NULL;
	binaries->intake = intake;
	TAILQ_INIT(&binaries->jobs);
	TAILQ_INIT(&binaries->accounts);
	return binaries;
}

void vault_binaries_free(struct vault_binaries *binaries)
{
	if (!binaries)
		return;
	for (struct binary_job *job = TAILQ_FIRST(&binaries->jobs), *next; job; job = next) {
		next = TAILQ_NEXT(job, link);
		job_free(job);
	}
	free(binaries);
}
