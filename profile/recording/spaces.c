/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/spaces.h"

#define MAX_ENDED 1024

int spaces_init(struct spaces *spaces)
{
	TAILQ_INIT(&spaces->ended);
	spaces->kernel.stamp = ++spaces->last_stamp;
	spaces->by_pid = hash_table_new_by_number(NULL);
	spaces->by_tid = hash_table_new_by_number(NULL);
	return spaces->by_pid && spaces->by_tid ? 0 : -ENOMEM;
}

static void clear_space(struct spaces *spaces, struct space *space, bool by_exec)
{
	if (spaces->leave)
		spaces->leave(space, by_exec, spaces->userdata);
	ranges_free(&spaces->pool, TAKE_PTR(space->before_exec));
	if (by_exec)
		space->before_exec = TAKE_PTR(space->ranges);
	ranges_free(&spaces->pool, TAKE_PTR(space->ranges));
	space->jit = space->program = NULL;
	space->owns_jit = false;
	space->scratch_length = 0;
	space->stamp = ++spaces->last_stamp;
}

static void set_ended(struct spaces *spaces, struct thread *thread, bool ended)
{
	if (TAKE_VALUE(thread->ended, ended) == ended)
		return;
	if (ended) {
		TAILQ_INSERT_TAIL(&spaces->ended, thread, in_ended);
		spaces->n_ended++;
		thread->space->n_running--;
	} else {
		TAILQ_REMOVE(&spaces->ended, thread, in_ended);
		spaces->n_ended--;
		thread->space->n_running++;
	}
}

static struct thread **recent_slot(struct spaces *spaces, uint32_t tid)
{
	return &spaces->recent[tid % ARRAY_SIZE(spaces->recent)];
}

static void remove_thread(struct spaces *spaces, struct thread *thread)
{
	set_ended(spaces, thread, false);
	thread->space->n_running--;
	LIST_REMOVE(thread, in_space);
	htab_remove_elt(spaces->by_tid, thread);
	*recent_slot(spaces, thread->tid) = NULL;
	interned_done(&thread->counters);
	free(thread);
}

/* `spared` may be NULL. */
static void remove_threads(struct spaces *spaces, struct space *space, const struct thread *spared)
{
	for (struct thread *thread = LIST_FIRST(&space->threads), *next; thread; thread = next) {
		next = LIST_NEXT(thread, in_space);
		if (thread != spared)
			remove_thread(spaces, thread);
	}
}

static void forget_space(struct spaces *spaces, struct space *space)
{
	clear_space(spaces, space, false);
	remove_threads(spaces, space, NULL);
	htab_remove_elt(spaces->by_pid, space);
	free(space);
}

static void forget_thread(struct spaces *spaces, struct thread *thread)
{
	if (LIST_FIRST(&thread->space->threads) == thread && !LIST_NEXT(thread, in_space))
		forget_space(spaces, thread->space);
	else
		remove_thread(spaces, thread);
}

static int forget_entry(void **slot, void *spaces)
{
	forget_space(spaces, *slot);
	return true;
}

void spaces_done(struct spaces *spaces)
{
	if (spaces->by_pid)
		htab_traverse_noresize(spaces->by_pid, forget_entry, spaces);
	htab_deletep(&spaces->by_pid);
	htab_deletep(&spaces->by_tid);
	ranges_free(&spaces->pool, spaces->kernel.ranges);
}

static int add_thread(struct spaces *spaces, struct task_id id, struct thread **ret)
{
	struct space *space = htab_find(spaces->by_pid, &id.pid);
	struct thread *thread;

	if (htab_elements(spaces->by_tid) >= SPACES_MAX_THREADS)
		return -E2BIG;
	if (!space) {
		space = hash_table_get_number(spaces->by_pid, id.pid, sizeof(*space));
		if (!space)
			return -ENOMEM;
		space->stamp = ++spaces->last_stamp;
	}
	thread = hash_table_get_number(spaces->by_tid, id.tid, sizeof(*thread));
	if (!thread)
		return -ENOMEM;
	thread->space = space;
	LIST_INSERT_HEAD(&space->threads, thread, in_space);
	space->n_running++;
	if (id.pid == 0 && id.tid == 0)
		thread_set_comm(thread, (char[COMM_SIZE]){"swapper"});
	*ret = thread;
	return 0;
}

int spaces_get(struct spaces *spaces, struct task_id id, struct thread **ret)
{
	struct thread **recent = recent_slot(spaces, id.tid), *thread = *recent;

	if (!thread || thread->tid != id.tid)
		thread = htab_find(spaces->by_tid, &id.tid);
	if (thread && thread->space->pid != id.pid)
		forget_thread(spaces, TAKE_PTR(thread));
	if (!thread) {
		int r = add_thread(spaces, id, &thread);

		if (r < 0)
			return r;
	}
	*ret = *recent = thread;
	return 0;
}

int spaces_get_process(struct spaces *spaces, uint32_t pid, struct space **ret)
{
	struct thread *thread;
	int r;

	*ret = htab_find(spaces->by_pid, &pid);
	if (*ret)
		return 0;
	r = spaces_get(spaces, (struct task_id){.pid = pid, .tid = pid}, &thread);
	if (r >= 0)
		*ret = thread->space;
	return r;
}

int spaces_fork(struct spaces *spaces, struct task_id id, struct task_id parent_id, uint64_t time,
                struct thread **ret)
{
	struct space *space = htab_find(spaces->by_pid, &id.pid), *parent;
	const struct thread *creator;
	struct thread *thread;
	int r;

	if (space && id.pid != parent_id.pid)
		forget_space(spaces, space);
	r = spaces_get(spaces, id, &thread);
	if (r < 0)
		return r;
	set_ended(spaces, thread, false);
	interned_done(&thread->counters);
	thread->counters = (struct interned){};
	creator = htab_find(spaces->by_tid, &parent_id.tid);
	if (creator && creator != thread)
		thread_set_comm(thread, creator->comm);

	*ret = thread;
	if (id.pid == parent_id.pid)
		return 0;
	space = thread->space;
	space->forked = space->began = time;
	parent = htab_find(spaces->by_pid, &parent_id.pid);
	if (parent) {
		space->ranges = ranges_copy(parent->ranges);
		space->jit = parent->jit;
		space->program = parent->program;
	}
	return 0;
}

int spaces_exit(struct spaces *spaces, struct task_id id, uint64_t time)
{
	struct thread *thread;
	int r;

	r = spaces_get(spaces, id, &thread);
	if (r < 0)
		return r;
	set_ended(spaces, thread, true);
	thread->space->ended = time;
	if (spaces->n_ended > MAX_ENDED)
		forget_thread(spaces, TAILQ_FIRST(&spaces->ended));
	return 0;
}

/* A thread other than the first takes that one's tid, and its own gets no EXIT record. */
void spaces_exec(struct spaces *spaces, struct thread *thread, uint64_t time)
{
	struct space *space = thread->space;

	remove_threads(spaces, space, thread);
	set_ended(spaces, thread, false);
	space->ended = time;
	clear_space(spaces, space, true);
	space->began = time;
	space->saw_exec = true;
}

int spaces_map(struct spaces *spaces, struct space *space, struct region region)
{
	space->ranges = ranges_put(&spaces->pool, space->ranges, region);
	space->stamp = ++spaces->last_stamp;
	return spaces->pool.error;
}

struct visit {
	int (*visit)(const struct space *space, void *userdata);
	void *userdata;
	int result;
};

static int visit_entry(void **slot, void *userdata)
{
	const struct space *space = *slot;
	struct visit *visit = userdata;

	if (space->n_running > 0)
		visit->result = visit->visit(space, visit->userdata);
	return visit->result == 0;
}

int spaces_visit(const struct spaces *spaces, int (*visit)(const struct space *space, void *userdata),
                 void *userdata)
{
	struct visit state = {.visit = visit, .userdata = userdata};

	htab_traverse_noresize(spaces->by_pid, visit_entry, &state);
	return state.result;
}

void thread_set_comm(struct thread *thread, const char comm[static COMM_SIZE])
{
	memcpy(thread->comm, comm, COMM_SIZE);
	if (thread->tid == thread->space->pid)
		memcpy(thread->space->comm, comm, COMM_SIZE);
}
