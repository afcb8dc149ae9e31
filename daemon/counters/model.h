/* SPDX-License-Identifier: GPL-2.0-only */
/* What the daemon knows, as plain data. Nothing in this folder calls BPF, a socket or the journal. */
#pragma once

#include <bsd/sys/tree.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "include/counters.h"
#include "lib/clock.h"
#include "lib/id-result.h"

/* A row that goes sooner than this after its last activity has lost its detail, and counts as dropped. */
#define YOUNG_ROW_NS (600 * NS_PER_SECOND)
#define MAX_IDLE_CGROUPS 1024

struct counts {
	uint64_t mmaps;
	uint64_t faults;
	uint64_t missing;
	uint64_t lost;
};

/* The totals as the journal's last summary gave them. */
struct summarized {
	struct counts counts;
	uint64_t dropped;
};

/* A cgroup as one user's recorders saw it. */
struct cgroup {
	RB_ENTRY(cgroup) node;
	TAILQ_ENTRY(cgroup) idle;
	uint64_t id;
	uint32_t uid;
	uint32_t references;
	char *path;
	uint64_t faults;
	uint64_t missing;
};

struct recorder {
	RB_ENTRY(recorder) node;
	TAILQ_ENTRY(recorder) ended;
	bool has_ended; /* is on that list */
	uint64_t start_ns;
	uint32_t pid;
	uint32_t uid;
	char comm[COMM_SIZE + 1];
	struct cgroup *cgroup;
	uint32_t events;
	uint32_t open_events;
	uint64_t last_event_id;
	struct counts unreported; /* of the events closed since its last summary */
};

struct event {
	RB_ENTRY(event) node;
	TAILQ_ENTRY(event) closed;
	uint64_t id;
	struct recorder *recorder;
	struct counts counts;
	uint64_t kernel_faults;
	uint64_t closed_ns;
	int32_t cpu;
	uint16_t flags;
	bool open;
};

/* The counts of evicted sightings that differed only in their recorder. */
struct heritage {
	uint64_t faults;
	uint64_t missing;
};

struct sighting {
	RB_ENTRY(sighting) node;
	struct sighting_key key; /* its CPU is SIGHTING_ANNOUNCED */
	struct sighting_counts counts;
	struct sighting_counts sum; /* of the rows added since the last commit */
	struct heritage heritage;
	struct cgroup *cgroup;
	uint32_t rows; /* in the kernel's table */
	/* These are known once there is a path. */
	uint32_t pid;
	uint32_t recorder_pid;
	char *path;
	char comm[COMM_SIZE + 1];
	bool first_was_fault;

	bool doomed;
	struct id_result result; /* its reason is REASON_NONE until the file has been read */
};

/* A new reason must not change the size of the tally, or an upgrade would reset the counters. */
#define COUNTED_REASONS_ROOM 32
_Static_assert(COUNTED_REASONS_END <= COUNTED_REASONS_ROOM, "the tally has no room for a reason");

/* The counts that the kernel does not hold. They outlive the rows, and the daemon. */
struct tally {
	uint64_t recovered;
	uint64_t evicted;
	uint64_t retired_by_reason[COUNTED_REASONS_ROOM];
};

struct model {
	struct totals totals;
	struct tally tally;
	bool kernel_counter;

	RB_HEAD(event_tree, event) events;
	RB_HEAD(recorder_tree, recorder) recorders;
	TAILQ_HEAD(, event) closed_events;
	TAILQ_HEAD(, recorder) ended_recorders;
	uint64_t open_count;
	uint64_t closed_count;

	RB_HEAD(sighting_tree, sighting) sightings;
	uint64_t sighting_count;
	uint64_t row_count;
	uint64_t path_bytes;

	RB_HEAD(cgroup_tree, cgroup) cgroups;
	TAILQ_HEAD(, cgroup) idle_cgroups;
	uint64_t idle_cgroup_count;
};

RB_PROTOTYPE(event_tree, event, node, unused)
RB_PROTOTYPE(recorder_tree, recorder, node, unused)
RB_PROTOTYPE(sighting_tree, sighting, node, unused)
RB_PROTOTYPE(cgroup_tree, cgroup, node, unused)

/* model.c */
void model_init(struct model *model);
void model_done(struct model *model);
uint64_t model_dropped(const struct model *model);

/* cgroups.c */
struct cgroup *model_hold_cgroup(struct model *model, uint64_t id, uint32_t uid);
void model_release_cgroup(struct model *model, struct cgroup *cgroup);
void model_trim_cgroups(struct model *model, uint64_t keep);

/* events.c. A slot holds whole counts, so applying one twice does no harm. Returns 1 if it closed the event,
 * 0 if not, or -ENOMEM. */
int model_apply_slot(struct model *model, uint64_t id, const struct event_slot *slot, uint64_t now,
                     struct event **ret);
void model_remove_event(struct model *model, struct event *event);
/* Removes the event that closed first, and returns its ID. */
uint64_t model_evict_event(struct model *model, uint64_t now);
/* A recorder whose last event has closed, and what it counted since it was last returned; or NULL. */
const struct recorder *model_next_ended(struct model *model, struct counts *ret);
bool event_disagrees_with_kernel(const struct model *model, const struct event *event);
/* For after slots were applied in another order than they closed in. */
int model_sort_closed_events(struct model *model);

/* sightings.c */
struct sighting *model_find_sighting(struct model *model, const struct sighting_key *key);
/* The first sighting of that version, or of the next one. The others follow it in the tree. */
struct sighting *model_seek_version(struct model *model, const struct file_version *version);
bool same_version(const struct file_version *a, const struct file_version *b);
bool is_shared_memory(const struct file_version *version);
/* Returns 1 if this gave the sighting its path, 0 if it had one, or -ENOMEM. */
int model_describe(struct model *model, const struct sighting_note *note, struct sighting **ret);
/* Returns whether it is the first result of its kind, fault or not, for that version and user. */
bool model_set_result(struct model *model, struct sighting *sighting, const struct id_result *result);
/* Add every row of the kernel's table, then commit. */
int model_add_row(struct model *model, const struct sighting_key *key, const struct sighting_counts *row);
void model_commit_rows(struct model *model, void (*changed)(struct sighting *sighting, void *userdata),
                       void *userdata);
/* Dooms the longest idle sightings until the rest stay within both limits. */
int model_doom_sightings(struct model *model, uint64_t rows, uint64_t path_bytes);
/* Returns the sighting that inherits its counts, if there is one. */
struct sighting *model_evict_sighting(struct model *model, struct sighting *sighting, uint64_t now);
void model_missing_by_reason(struct model *model, uint64_t ret[REASON_COUNT]);
