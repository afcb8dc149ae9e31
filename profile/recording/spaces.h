/* SPDX-License-Identifier: GPL-2.0-only */
/* The recorded processes and their threads, as they stand at one moment of a replay. */
#pragma once

#include <sys/queue.h>

#include "lib/hash-table.h"
#include "lib/interned.h"
#include "profile/recording/ranges.h"

#define COMM_SIZE 16
#define SPACES_MAX_THREADS (1 << 22)

/* A process. */
struct space {
	uint32_t pid;
	char comm[COMM_SIZE];          /* empty if not known */
	uint64_t forked, began, ended; /* as in struct jit */
	struct ranges *ranges;
	uint64_t stamp; /* no other space has it, and it changes whenever the mappings do */
	/* Until the new program runs, the kernel still gives the old one as the caller of the exec. */
	struct ranges *before_exec;
	struct mapping *jit; /* stands for its regions of MMAP_ANONYMOUS */
	bool owns_jit;       /* for jits_find(): it was made for this process, and not for an ancestor */

	/* What tells moved text from a JIT's memory. */
	bool saw_exec;
	struct mapping *program;
	uint64_t scratch_length; /* of the last anonymous mapping, if that was writable */

	LIST_HEAD(, thread) threads;
	size_t n_running;
};

struct thread {
	uint32_t tid;
	char comm[COMM_SIZE];
	struct space *space;
	struct interned counters; /* the last value of each of its own, by ID */
	bool ended;
	LIST_ENTRY(thread) in_space;
	TAILQ_ENTRY(thread) in_ended;
};

struct spaces {
	/* May be NULL. Gets a process that is about to be forgotten, or to run another program. */
	void (*leave)(struct space *space, bool by_exec, void *userdata);
	void *userdata;

	struct space kernel;
	htab_t by_pid, by_tid;
	struct thread *recent[256]; /* by tid */

	/*
	 * The last few threads that ended, the oldest first. Samples still follow an EXIT record, and a
	 * process may have threads that no record has shown yet. So a process is forgotten only when its last
	 * thread leaves this list.
	 */
	TAILQ_HEAD(, thread) ended;
	size_t n_ended;

	struct range_pool pool;
	uint64_t last_stamp;
};

struct task_id {
	uint32_t pid, tid;
};

/* These return 0, -ENOMEM, or -E2BIG once the recording has asked for more memory than any real one. */

int spaces_init(struct spaces *spaces);
void spaces_done(struct spaces *spaces);

/* Adds the thread and its process if they are new. */
int spaces_get(struct spaces *spaces, struct task_id id, struct thread **ret);

/* Adds the process, with its first thread, if it is new. */
int spaces_get_process(struct spaces *spaces, uint32_t pid, struct space **ret);

/* A new thread if the pids are the same, else a new process with its parent's mappings and JIT. */
int spaces_fork(struct spaces *spaces, struct task_id id, struct task_id parent, uint64_t time,
                struct thread **ret);
int spaces_exit(struct spaces *spaces, struct task_id id, uint64_t time);
void spaces_exec(struct spaces *spaces, struct thread *thread, uint64_t time);
int spaces_map(struct spaces *spaces, struct space *space, struct region region);

/* Calls `visit` for each process that has not ended, until it returns other than 0. Returns that, or 0. */
int spaces_visit(const struct spaces *spaces, int (*visit)(const struct space *space, void *userdata),
                 void *userdata);

void thread_set_comm(struct thread *thread, const char comm[static COMM_SIZE]);
