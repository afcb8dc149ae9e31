/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/capture/jit-maps.h"

#include "lib/clock.h"
#include "profile/capture/jit-copy.h"

/* A JIT is looked at less often as it grows older. */
#define MAX_PAUSE_NS (5 * NS_PER_SECOND)
#define PAUSES_PER_AGE 4
/* A file that keeps growing is copied so seldom that it costs about this much writing. */
#define COPIED_BYTES_PER_SECOND (256 << 10)
/* Binaries must be able to wait for their copies. A JIT that has our /tmp gains least from holding it. */
#define BUDGET_PERCENT_CONTAINED 75
#define BUDGET_PERCENT_ON_HOST 40

struct followed_jit {
	LIST_ENTRY(followed_jit) link;
	struct jit_maps *maps;
	struct followed_jit *parent;
	size_t users; /* the process itself, and the children that have its code */
	uint32_t pid, mount_namespace, slot;
	uint64_t serial, began, ended, used_until;
	struct index_entry entry;                      /* as it was last written, or all 0 */
	int64_t followed_ns, look_due_ns, copy_due_ns; /* on CLOCK_MONOTONIC */

	/* What the next job is to know. */
	bool urgent;
	uint64_t urgent_round;
	char *dump_path;
	uint64_t dump_address;

	/* The job's, while `busy`. */
	bool busy, holds_descriptors, may_copy, last, changed;
	struct lane_job job;
	struct jit_copy copy;
};

static void start_look(struct followed_jit *jit, uint64_t round);

static void write_entry(struct followed_jit *jit)
{
	if (jit->entry.kind != INDEX_JIT)
		return;
	jit->entry.until = jit->users > 0 ? INDEX_FOREVER : jit->used_until;
	index_put(&jit->maps->context->index, &jit->slot, &jit->entry);
}

/* A JIT stays on the list of ended ones only while it has copies, a job or heirs. */
static void free_if_unused(struct followed_jit *jit)
{
	if (jit->users > 0 || jit->busy || jit->slot != 0)
		return;
	LIST_REMOVE(jit, link);
	free(jit->dump_path);
	free(jit->copy.dump_path);
	free(jit);
}

static void job_ended(struct followed_jit *jit)
{
	jit->busy = false;
	if (jit->last && TAKE_VALUE(jit->holds_descriptors, false))
		jit->maps->context->held_descriptors -= DESCRIPTORS_PER_JIT;
	if (jit->urgent)
		start_look(jit, jit->urgent_round);
	else
		free_if_unused(jit);
}

static void run_copy(void *userdata)
{
	struct followed_jit *jit = userdata;
	const struct capture_context *context = jit->maps->context;

	if (!jit->holds_descriptors)
		jit_copy_open(&jit->copy);
	jit_copy_store(&jit->copy, context->cache, context->run->directory, jit->serial,
	               (struct file_copy_options){.advance = lane_job_advance, .userdata = &jit->job});
	if (!jit->holds_descriptors || jit->last)
		jit_copy_close(&jit->copy);
}

static void copy_done(void *userdata)
{
	struct followed_jit *jit = userdata;
	uint64_t bytes = 0;

	jit->entry = (struct index_entry){
		.kind = INDEX_JIT,
		.pid = jit->pid,
		.from = jit->began,
		.serial = jit->serial,
		.jit.start_ticks = jit->copy.process.start_ticks,
	};
	for (enum jit_format format = 0; format < JIT_FORMAT_COUNT; format++) {
		jit->entry.jit.errors[format] = jit->copy.files[format].error;
		bytes += MIN(jit->copy.files[format].size, JITDUMP_MAX_SIZE);
	}
	write_entry(jit);
	jit->copy_due_ns =
		now_ns(CLOCK_MONOTONIC) + (int64_t)(bytes * NS_PER_SECOND / COPIED_BYTES_PER_SECOND);
	job_ended(jit);
}

static void run_look(void *userdata)
{
	struct followed_jit *jit = userdata;

	jit->changed = jit_copy_open(&jit->copy);
	if (!jit->holds_descriptors || (jit->last && !jit->changed))
		jit_copy_close(&jit->copy);
}

static void look_done(void *userdata)
{
	struct followed_jit *jit = userdata;

	if (!jit->changed || !jit->may_copy) {
		job_ended(jit);
		return;
	}
	jit->job.run = run_copy;
	jit->job.done = copy_done;
	lanes_add(jit->maps->context->lanes, LANE_JIT_COPY, jit->mount_namespace, &jit->job);
}

static void start_look(struct followed_jit *jit, uint64_t round)
{
	struct capture_context *context = jit->maps->context;
	int64_t now = now_ns(CLOCK_MONOTONIC);

	if (jit->dump_path && !jit->copy.dump_path) {
		jit->copy.dump_path = TAKE_PTR(jit->dump_path);
		jit->copy.dump_address = jit->dump_address;
	}
	jit->last = jit->ended != 0;
	jit->copy.ended_ns = jit->last ? context_wall_ns(context, jit->ended) : 0;
	jit->may_copy = TAKE_VALUE(jit->urgent, false) || now >= jit->copy_due_ns;
	jit->look_due_ns = now + MIN((now - jit->followed_ns) / PAUSES_PER_AGE, MAX_PAUSE_NS);
	jit->busy = true;
	jit->job = (struct lane_job){.run = run_look, .done = look_done, .userdata = jit, .round = round};
	lanes_add(context->lanes, LANE_PROCESS, jit->mount_namespace, &jit->job);
}

/* Brings the copies up to date, also if a job is under way. */
static void hurry(struct followed_jit *jit, uint64_t round)
{
	jit->urgent_round = TAKE_VALUE(jit->urgent, true) ? MIN(jit->urgent_round, round) : round;
	if (!jit->busy)
		start_look(jit, round);
}

struct followed_jit *jit_maps_follow(struct jit_maps *maps, uint32_t pid, uint64_t began,
                                     struct followed_jit *parent, uint64_t round)
{
	struct capture_context *context = maps->context;
	struct followed_jit *jit = context->cache ? malloc(sizeof(*jit)) : NULL;
	int64_t began_ns = began ? context_wall_ns(context, began) : now_ns(CLOCK_REALTIME);
	uint32_t mount_namespace;

	if (!jit)
		return NULL;
	mount_namespace = mount_namespace_of(pid);
	*jit = (struct followed_jit){
		.maps = maps,
		.parent = parent,
		.users = 1,
		.pid = pid,
		.mount_namespace = mount_namespace,
		.serial = ++context->last_serial,
		.began = began,
		.followed_ns = now_ns(CLOCK_MONOTONIC),
		.holds_descriptors = context_hold_descriptors(context, DESCRIPTORS_PER_JIT,
	                                                      mount_namespace == mount_namespace_of(0)
	                                                              ? BUDGET_PERCENT_ON_HOST
	                                                              : BUDGET_PERCENT_CONTAINED),
		.copy = jit_copy_make(pid, began_ns),
	};
	if (parent)
		parent->users++;
	LIST_INSERT_HEAD(&maps->running, jit, link);
	start_look(jit, round);
	return jit;
}

void followed_jit_add_dump(struct followed_jit *jit, uint64_t address, const char *path, uint64_t round)
{
	free(jit->dump_path);
	jit->dump_path = strdup(path);
	jit->dump_address = address;
	hurry(jit, round);
}

void followed_jit_end(struct followed_jit *jit, uint64_t time)
{
	LIST_REMOVE(jit, link);
	LIST_INSERT_HEAD(&jit->maps->ended, jit, link);
	jit->ended = time;
	hurry(jit, lanes_round(jit->maps->context->lanes));

	while (jit) {
		struct followed_jit *parent;

		jit->used_until = MAX(jit->used_until, time);
		if (--jit->users > 0)
			return;
		parent = TAKE_PTR(jit->parent);
		write_entry(jit);
		free_if_unused(jit);
		jit = parent;
	}
}

void jit_maps_refresh(struct jit_maps *maps, bool all)
{
	uint64_t round = lanes_round(maps->context->lanes);
	int64_t now = now_ns(CLOCK_MONOTONIC);
	struct followed_jit *jit;

	LIST_FOREACH(jit, &maps->running, link) {
		if (all)
			hurry(jit, round);
		else if (!jit->busy && now >= jit->look_due_ns)
			start_look(jit, round);
	}
}

void jit_maps_release(struct jit_maps *maps, uint64_t time)
{
	struct capture_context *context = maps->context;

	for (struct followed_jit *jit = LIST_FIRST(&maps->ended), *next; jit; jit = next) {
		char name[JIT_NAME_SIZE];

		next = LIST_NEXT(jit, link);
		if (jit->users > 0 || jit->busy || jit->used_until >= time)
			continue;
		for (enum jit_format format = 0; format < JIT_FORMAT_COUNT; format++)
			(void)unlinkat(context->run->directory, jit_name_in_run(jit->serial, format, name),
			               0);
		index_drop(&context->index, &jit->slot);
		free_if_unused(jit);
	}
}
