/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns the records that matter to a replay into entries of its timeline, in this machine's byte order. */
#pragma once

#include "profile/recording/scan.h"
#include "profile/recording/spaces.h"
#include "profile/recording/timeline.h"

enum step_kind {
	STEP_SAMPLE,
	STEP_USER_CHAIN, /* the deferred part of the call chains of earlier samples */
	STEP_MAP,
	STEP_FORK,
	STEP_COMM,
	STEP_EXEC,
	STEP_EXIT,
};

/* Each entry begins with this. */
struct step {
	struct task_id task;
	uint8_t kind;
	uint8_t cpumode;
	bool synthesized;
	bool writable; /* STEP_MAP */
};

struct map_step {
	struct step step;
	struct region region;
};

struct task_step {
	struct step step;
	struct task_id parent; /* STEP_FORK */
	char comm[COMM_SIZE];  /* STEP_COMM and STEP_EXEC */
};

struct user_chain_step {
	struct step step;
	uint32_t length;
	uint64_t cookie;
	uint64_t addresses[];
};

struct sample_step {
	struct step step;
	uint16_t event;
	uint16_t n_words; /* of the whole step */
	uint16_t n_chain, n_calls, n_counters, stack_size;
	uint8_t n_registers, abi;
	uint64_t time, ip, period;
	/* The chain, the LBR's calls, an ID and a value for each counter, the registers, and the stack. */
	uint64_t words[];
};

struct step_reader {
	struct scan *scan;
	struct timeline *timeline;
	bool wants_samples, wants_user_state;
	size_t file; /* of a series. These two are the last record's. */
	uint64_t time;
};

/* Returns 0, or the timeline's error. */
int steps_add_record(struct step_reader *reader, const struct part *part, const struct record *record);
