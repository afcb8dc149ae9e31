/* SPDX-License-Identifier: GPL-2.0-only */
/* Why frames had no build ID, and in which files. This has no pointers, so it can outlive the daemon. */
#pragma once

#include "include/stack-hold.h"
#include "include/stacks.h"

#define MAX_STACK_FILES 8192

/* The frames of one file that failed in one cgroup for one cause. Anonymous memory has an empty key. */
struct stack_file {
	struct hold_finding finding;
	uint64_t missing;
	int64_t failed_ns; /* CLOCK_MONOTONIC, of the latest sample */
	int64_t told_ns;
	uint32_t pid;
	char comm[COMM_SIZE + 1];
	char cgroup[CGROUP_NAMES_SIZE + 8]; /* empty if not known */
};

struct stack_model {
	uint64_t missing_by_cause[CAUSE_COUNT];
	uint32_t file_count;
	/* These stand apart from the rows, so that a search reads little memory. */
	struct stack_file_key {
		struct hold_key file;
		uint64_t cgroup_id;
		enum stack_cause cause;
	} keys[MAX_STACK_FILES];
	struct stack_file files[MAX_STACK_FILES];
};

enum stack_news {
	STACK_NEWS_NONE,
	STACK_NEWS_AGAIN, /* the row was last told of a second ago or more, or never */
	STACK_NEWS_FIRST, /* and it is the first that the file itself is to blame for */
};

const char *stack_cause_name(enum stack_cause cause);

/* Divides all of `frames` among the samples, by how many frames of each one's stack had no ID. */
void stack_share_out(const struct stack_sample *samples, size_t count, uint64_t frames, uint64_t *ret_shares);

/* Counts `frames` by what was found of `sample`. Gives the row, or NULL if the finding names no memory. */
enum stack_news stack_model_add(struct stack_model *model, const struct stack_sample *sample, uint64_t frames,
                                const struct hold_finding *finding, const struct stack_file **ret);

/* A NULL `file` stands for every file. */
void stack_model_set_held(struct stack_model *model, const struct hold_key *file, bool held);

/* The frames that have been given a cause. */
uint64_t stack_model_explained(const struct stack_model *model);
