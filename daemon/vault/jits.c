/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A map is complete only when its process ends, and a container's /tmp goes at that very moment. So that
 * directory is held open from the first sign of a JIT, and so is the map once it is there, in case it is
 * deleted. The file is copied when the process or the recorder ends, and when a client waits for the vault.
 *
 *   look (pool)  -->  copy, if it is due and has changed (copier)  -->  commit (thread)
 */
#include "daemon/vault/jits.h"

#include <sys/syscall.h>

#include "lib/clock.h"
#include "lib/fair-share.h"
#include "lib/log.h"

#define FIRST_PAUSE_USEC UINT64_C(250000)
#define LONGEST_PAUSE_USEC UINT64_C(256000000)

enum {
	HELD_ANCHOR,
	HELD_FILE
};

struct followed_jit {
	LIST_ENTRY(followed_jit) link;
	struct vault_jits *jits;
	uint32_t slot;
	sd_event_source *process; /* readable at its end */
	sd_event_source *timer;   /* for the next look, while it has no file */
	uint64_t pause_usec;
	int held[MAX_PASSED_FDS]; /* as SOUGHT_JIT_MAP has them */
	int64_t ended_ns;         /* of the process, on the wall clock */
	bool is_over;             /* the next copy is the last */

	/* Since when a copy has been wanted, and the same for the one under way; 0 for none. */
	uint64_t wanted_ns, copying_ns;
	bool is_busy, is_last_copy;
	struct vault_copy copy;
	struct vault_task task;
	struct file_state copied;
	struct vault_binary_note *note; /* allocated up to the end of its path */
};

static void look(struct followed_jit *jit);

static bool is_dump(const struct vault_binary_note *note)
{
	return note->kind != VAULT_NOTE_JIT;
}

static uint32_t payer_of(const struct vault_binary_note *note)
{
	return note->sighting.key.uid ?: note->process.uid;
}

static void let_go(struct followed_jit *jit)
{
	for (size_t i = 0; i < MAX_PASSED_FDS; i++)
		closep(&(int){TAKE_FD(jit->held[i])});
}

static void jit_free(struct followed_jit *jit)
{
	LIST_REMOVE(jit, link);
	jit->jits->count--;
	sd_event_source_disable_unref(jit->process);
	sd_event_source_disable_unref(jit->timer);
	let_go(jit);
	free(jit->copy.entry.binary.path);
	free(jit);
}

static int on_timer(sd_event_source *source, uint64_t usec, void *jit)
{
	look(jit);
	return 0;
}

/* Most such processes never write a map. The timers are loose, so that they share a worker. */
static void rest(struct followed_jit *jit)
{
	int r;

	jit->is_busy = false;
	if (jit->wanted_ns) {
		look(jit);
	} else if (jit->held[HELD_FILE] < 0) {
		jit->pause_usec = MIN(MAX(2 * jit->pause_usec, FIRST_PAUSE_USEC), LONGEST_PAUSE_USEC);
		r = sd_event_add_time_relative(jit->jits->intake->event, &jit->timer, CLOCK_MONOTONIC,
		                               jit->pause_usec, jit->pause_usec, on_timer, jit);
		if (r < 0)
			log_debug_errno(r, "Cannot plan to look for a JIT's map: %m");
	}
}

/* The last hold on a container's file system waits for the disk. */
static void commit_in_thread(void *userdata, struct store *store)
{
	struct followed_jit *jit = userdata;

	if (jit->is_last_copy)
		let_go(jit);
}

static void on_committed(void *userdata)
{
	struct followed_jit *jit = userdata;
	struct vault_intake *intake = jit->jits->intake;

	jit->copying_ns = 0;
	if (jit->is_last_copy) {
		vault_backlog_remove(&intake->backlog, jit->slot);
		jit_free(jit);
	} else {
		rest(jit);
	}
	if (intake->pool)
		intake->progressed(intake->userdata);
}

static void commit(struct followed_jit *jit)
{
	jit->task = (struct vault_task){.run = commit_in_thread,
	                                .done = on_committed,
	                                .userdata = jit,
	                                .payer = payer_of(jit->note),
	                                .durable = true};
	vault_thread_add(jit->jits->intake->thread, &jit->task);
}

static void on_copied(void *userdata)
{
	struct followed_jit *jit = userdata;

	vault_intake_count(jit->jits->intake, &jit->copy);
	if (jit->copy.entry.binary.reason != REASON_NONE)
		jit->copied = (struct file_state){};
	commit(jit);
}

static bool start_copy(struct followed_jit *jit, const struct worker_reply *reply)
{
	const struct file_state *state = &reply->state;
	struct vault_binary *binary = &jit->copy.entry.binary;
	char *path;

	if (state->size == jit->copied.size && state->mtime_ns == jit->copied.mtime_ns &&
	    file_id_same_inode(&state->id, &jit->copied.id))
		return false;
	path = reply->path[0] ? strdup(reply->path) : NULL;
	if (!path)
		return false;
	free(binary->path);
	jit->copied = *state;
	jit->copy = (struct vault_copy){.source = jit->held[HELD_FILE],
	                                .entry = vault_entry_for(jit->note),
	                                .done = on_copied,
	                                .userdata = jit};
	jit->copy.entry.payer = payer_of(jit->note);
	binary->kind = is_dump(jit->note) ? VAULT_KIND_JITDUMP : VAULT_KIND_JIT_MAP;
	binary->path = path;
	binary->file = is_dump(jit->note) ? binary->file : state->id;
	binary->pid = jit->note->sighting.record_pid;
	binary->address = jit->note->sighting.start;
	binary->process_start_ns = jit->note->process.start_ns;
	vault_copy_prepare(&jit->copy, reply);
	/* After the end, a longer file is that of the next process with the pid. */
	jit->copy.request.may_grow = jit->ended_ns == 0;
	vault_copier_add(jit->jits->intake->copier, &jit->copy);
	return true;
}

static void on_looked(void *userdata, const struct worker_reply *reply, int fds[MAX_PASSED_FDS])
{
	struct followed_jit *jit = userdata;
	const bool can_copy = fds[HELD_FILE] >= 0 && reply->proven;

	for (size_t i = 0; i < MAX_PASSED_FDS && fds[i] >= 0; i++) {
		closep(&jit->held[i]);
		jit->held[i] = TAKE_FD(fds[i]);
	}
	if (jit->copying_ns == 0)
		rest(jit);
	else if (!can_copy || !start_copy(jit, reply))
		commit(jit);
}

static void look(struct followed_jit *jit)
{
	const struct sighting_note *seen = &jit->note->sighting;
	struct pool *pool = jit->jits->intake->pool;

	if (jit->is_busy || !pool)
		return;
	jit->is_busy = true;
	jit->is_last_copy = jit->is_over;
	jit->copying_ns = TAKE_VALUE(jit->wanted_ns, 0);
	jit->timer = sd_event_source_disable_unref(jit->timer);
	pool_ask(pool, seen,
	         &(struct pool_request){
			 .sought = is_dump(jit->note) ? SOUGHT_JITDUMP : SOUGHT_JIT_MAP,
			 .process = jit->note->process,
			 .ended_ns = jit->ended_ns,
			 .fds = {jit->held[HELD_ANCHOR], jit->held[HELD_FILE]},
			 .n_fds = jit->held[HELD_ANCHOR] < 0 ? 0 : 1 + (jit->held[HELD_FILE] >= 0),
			 .device = is_dump(jit->note) ? seen->key.version.backing.device
	                                              : seen->mount_namespace,
			 .payer = payer_of(jit->note),
			 .answered = on_looked,
			 .userdata = jit,
		 });
}

static void want_copy(struct followed_jit *jit, uint64_t due_ns, bool is_last)
{
	if (jit->is_last_copy)
		return;
	jit->is_over |= is_last;
	jit->wanted_ns = jit->wanted_ns ?: due_ns;
	look(jit);
}

static void take_end_of_process(struct followed_jit *jit)
{
	jit->process = sd_event_source_disable_unref(jit->process);
	jit->ended_ns = now_ns(CLOCK_REALTIME);
	want_copy(jit, (uint64_t)now_ns(CLOCK_MONOTONIC), true);
}

static int on_process_ended(sd_event_source *source, int fd, uint32_t events, void *jit)
{
	take_end_of_process(jit);
	return 0;
}

static int watch_process(struct followed_jit *jit)
{
	_cleanup_close_ int pidfd = (int)syscall(SYS_pidfd_open, jit->note->sighting.pid, 0);
	int r;

	if (pidfd < 0)
		return -errno;
	r = sd_event_add_io(jit->jits->intake->event, &jit->process, pidfd, EPOLLIN, on_process_ended, jit);
	if (r < 0)
		return r;
	TAKE_FD(pidfd);
	return sd_event_source_set_io_fd_own(jit->process, true);
}

static bool is_same(const struct vault_binary_note *a, const struct vault_binary_note *b)
{
	return a->sighting.key.recorder == b->sighting.key.recorder && a->sighting.pid == b->sighting.pid &&
	       a->process.start_ns == b->process.start_ns && is_dump(a) == is_dump(b) &&
	       (!is_dump(a) ||
	        file_id_same_inode(&a->sighting.key.version.backing, &b->sighting.key.version.backing));
}

void vault_jits_follow(struct vault_jits *jits, const struct vault_binary_note *note)
{
	const size_t size = vault_note_size(note);
	struct followed_jit *jit;
	size_t own = 0;
	int r;

	/* No record of the recorder's can name a process outside its namespace. */
	if (note->sighting.record_pid == 0)
		return;
	LIST_FOREACH(jit, &jits->all, link) {
		if (is_same(jit->note, note) && !jit->is_over)
			return;
		own += payer_of(jit->note) == payer_of(note);
	}
	/* Each has three descriptors, and together they get three quarters of them. */
	if (fair_share_has_room(own, jits->count, jits->intake->descriptors / 4))
		jit = calloc(1, sizeof(*jit) + size + 1);
	if (!jit) {
		jits->intake->not_kept[REASON_QUEUE_FULL]++;
		return;
	}
	*jit = (struct followed_jit){
		.jits = jits,
		.slot = vault_backlog_add(&jits->intake->backlog, note, size),
		.held = {-1, -1},
		.note = memcpy(jit + 1, note, size),
	};
	LIST_INSERT_HEAD(&jits->all, jit, link);
	jits->count++;

	r = watch_process(jit);
	if (r < 0 && r != -ESRCH)
		log_debug_errno(
			r, "Cannot watch process %u, so its map is copied only when the recorder ends: %m",
			note->sighting.pid);
	if (r == -ESRCH)
		take_end_of_process(jit);
	else
		look(jit);
}

void vault_jits_copy(struct vault_jits *jits, uint32_t uid, uint64_t due_ns)
{
	struct followed_jit *jit;

	LIST_FOREACH(jit, &jits->all, link)
		if (uid == 0 || uid == jit->note->sighting.key.uid)
			want_copy(jit, due_ns, false);
}

void vault_jits_end(struct vault_jits *jits, uint64_t recorder)
{
	struct followed_jit *jit;

	LIST_FOREACH(jit, &jits->all, link)
		if (jit->note->sighting.key.recorder == recorder)
			want_copy(jit, (uint64_t)now_ns(CLOCK_MONOTONIC), true);
}

void vault_jits_forget_copies(struct vault_jits *jits)
{
	struct followed_jit *jit;

	LIST_FOREACH(jit, &jits->all, link)
		jit->copied = (struct file_state){};
}

size_t vault_jits_pending(const struct vault_jits *jits, uint32_t uid, uint64_t by_ns)
{
	const struct followed_jit *jit;
	size_t count = 0;

	LIST_FOREACH(jit, &jits->all, link) {
		uint64_t due_ns = jit->copying_ns ?: jit->wanted_ns;

		count += due_ns != 0 && due_ns <= by_ns && (uid == 0 || uid == jit->note->sighting.key.uid);
	}
	return count;
}

void vault_jits_done(struct vault_jits *jits)
{
	for (struct followed_jit *jit = LIST_FIRST(&jits->all), *next; jit; jit = next) {
		next = LIST_NEXT(jit, link);
		jit_free(jit);
	}
}
