/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The distinct stacks of a profile, with their counts. Nothing in it refers to a recording, so it can take
 * several in turn. An int is a number in one of its sets. Text is as the recording or the file had it, and
 * untrusted.
 */
#pragma once

#include <stdbool.h>

#include "lib/interned.h"

enum side {
	SIDE_INPUT,
	SIDE_BASE,
	SIDE_COUNT,
};

/* page/profile.js has these in the same order. */
enum code_kind {
	CODE_USER,
	CODE_KERNEL,
	CODE_JIT,
	CODE_UNNAMED,
	CODE_THREAD, /* stands for the name of a thread, where that is shown as the outermost frame */
};

/* A program, a library, the kernel, or the code of a JIT. */
struct stack_object {
	int path, build_id; /* texts; the second may be empty */
};

/* The part of an object that the locations lie in, at the addresses that it had in the first process. */
struct stack_extent {
	uint64_t bias; /* from an offset to an address */
	uint64_t lowest, highest;
	bool is_set, is_program, has_lines;
};

struct stack_function {
	int name, symbol;   /* texts: for people, and as the file has it */
	int source, object; /* texts: the source file's path, and the object's name. Both may be empty. */
	enum code_kind kind;
};

struct stack_line {
	int function;
	unsigned line;
};

#define NO_OBJECT (-1)

struct stack_location {
	uint64_t offset;
	int object;
	int n_lines;
	struct stack_line lines[]; /* a function, and then each that was inlined into the one before */
};

struct stack_thread {
	uint32_t pid, tid;
	int comm, process_comm; /* texts */
};

struct stack_counts {
	uint64_t samples[SIDE_COUNT], period[SIDE_COUNT];
};

/* What is known of one side besides its stacks. */
struct side_facts {
	const char *name; /* of its first input */
	size_t n_inputs;
	int host;                  /* a text, which may be empty */
	int64_t first_ns, last_ns; /* of its samples; 0 if they have no times */
	bool on_wall_clock;
};

struct stacks {
	/* Keep apart what only pprof shows: addresses, lines, and the IDs of threads. */
	bool detailed;
	/* Name functions so that those of two builds can be matched. */
	bool comparing;

	struct interned texts; /* 0 is the empty one */
	struct interned objects, functions, locations, threads;
	struct interned counted; /* each key is ints: a thread, and then locations from the innermost on */

	int event; /* a text */
	bool event_is_clock;
	struct side_facts facts[SIDE_COUNT];
};

struct stack {
	int thread;
	const int *locations;
	size_t depth;
	const struct stack_counts *counts;
};

struct stack_totals {
	uint64_t samples, period;
	uint64_t named;                /* samples whose own address has a name */
	uint64_t frames, frames_named; /* of those that lie in a mapping */
};

/* Returns 0 or -ENOMEM. Call stacks_done() in either case. */
int stacks_init(struct stacks *stacks, bool detailed, bool comparing);
void stacks_done(struct stacks *stacks);

/* Returns the text's number or -ENOMEM. NULL counts as empty. */
int stacks_add_text(struct stacks *stacks, const char *text);

struct stack stacks_get(const struct stacks *stacks, size_t number);
struct stack_totals stacks_total(const struct stacks *stacks, enum side side);

static inline const char *stacks_text(const struct stacks *stacks, int number)
{
	return interned_key(&stacks->texts, number);
}

static inline const struct stack_location *stacks_location(const struct stacks *stacks, int number)
{
	return interned_key(&stacks->locations, number);
}

static inline const struct stack_function *stacks_function(const struct stacks *stacks, int number)
{
	return interned_key(&stacks->functions, number);
}
