/* SPDX-License-Identifier: GPL-2.0-only */
/* What a recording says about its processes. Each function reads the recording again, and logs its error. */
#pragma once

#include "profile/recording/scan.h"

struct task_fact {
	uint64_t pid;
	uint64_t value;
};

/* At most one fact for each pid, sorted by pid. */
struct task_facts {
	struct task_fact *facts;
	size_t n_facts, room;
};

/* The address of the vdso in each process that perf found running. Returns 0 or a negative errno. */
int tasks_read_vdsos(struct recording *recording, struct task_facts *ret);

/*
 * The inode of each process's mount namespace, from `perf record --namespaces`. A process that had several
 * gets 0. There are none if records were lost. Returns 0 or a negative errno.
 */
int tasks_read_mount_namespaces(const struct scan *scan, struct task_facts *ret);

/* Returns the fact about `pid`, or 0. */
uint64_t task_facts_get(const struct task_facts *facts, uint32_t pid);
void task_facts_done(struct task_facts *facts);
