/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/counters/model.h"

static int compare_events(const struct event *a, const struct event *b)
{
	return COMPARE(a->id, b->id);
}

static int compare_recorders(const struct recorder *a, const struct recorder *b)
{
	return COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->pid, b->pid) ?: COMPARE(a->uid, b->uid);
}

RB_GENERATE(event_tree, event, node, compare_events)          /* NOLINT(clang-analyzer-*) */
RB_GENERATE(recorder_tree, recorder, node, compare_recorders) /* NOLINT(clang-analyzer-*) */

static struct recorder *need_recorder(struct model *model, const struct event_slot *slot)
{
	struct recorder key = {
		.start_ns = slot->recorder_start_ns, .pid = slot->counts.pid, .uid = slot->counts.uid};
	struct recorder *known = RB_FIND(recorder_tree, &model->recorders, &key);
	_cleanup_free_ struct recorder *recorder = NULL;

	if (known)
		return known;
	recorder = malloc(sizeof(*recorder));
	if (!recorder)
		return NULL;
	*recorder = key;
	memcpy(recorder->comm, slot->comm, COMM_SIZE);
	recorder->cgroup = model_hold_cgroup(model, slot->cgroup_id, slot->counts.uid);
	if (!recorder->cgroup)
		return NULL;
	RB_INSERT(recorder_tree, &model->recorders, recorder);
	return TAKE_PTR(recorder);
}

static void set_ended(struct model *model, struct recorder *recorder, bool ended)
{
	if (ended && !recorder->has_ended)
		TAILQ_INSERT_TAIL(&model->ended_recorders, recorder, ended);
	else if (!ended && recorder->has_ended)
		TAILQ_REMOVE(&model->ended_recorders, recorder, ended);
	recorder->has_ended = ended;
}

static struct event *add_event(struct model *model, uint64_t id, const struct event_slot *slot)
{
	_cleanup_free_ struct event *event = malloc(sizeof(*event));
	struct recorder *recorder = event ? need_recorder(model, slot) : NULL;

	if (!recorder)
		return NULL;
	*event = (struct event){
		.id = id, .recorder = recorder, .cpu = slot->cpu, .flags = slot->flags, .open = true};
	RB_INSERT(event_tree, &model->events, event);
	model->open_count++;
	recorder->events++;
	recorder->open_events++;
	recorder->last_event_id = MAX(recorder->last_event_id, id);
	set_ended(model, recorder, false);
	return TAKE_PTR(event);
}

static void close_event(struct model *model, struct event *event, uint64_t now)
{
	struct recorder *recorder = event->recorder;

	event->open = false;
	event->closed_ns = now;
	TAILQ_INSERT_TAIL(&model->closed_events, event, closed);
	model->open_count--;
	model->closed_count++;

	recorder->unreported.mmaps += event->counts.mmaps;
	recorder->unreported.faults += event->counts.faults;
	recorder->unreported.missing += event->counts.missing;
	recorder->unreported.lost += event->counts.lost;
	set_ended(model, recorder, --recorder->open_events == 0);
}

int model_apply_slot(struct model *model, uint64_t id, const struct event_slot *slot, uint64_t now,
                     struct event **ret)
{
	struct event key = {.id = id};
	struct event *event = RB_FIND(event_tree, &model->events, &key) ?: add_event(model, id, slot);

	if (!event)
		return -ENOMEM;
	*ret = event;
	if (!event->open)
		return 0;

	event->counts = (struct counts){
		.mmaps = slot->counts.mmaps,
		.faults = slot->counts.faults,
		.missing = slot->counts.missing,
		.lost = slot->lost,
	};
	event->kernel_faults = slot->kernel_faults;
	if (slot->closed)
		close_event(model, event, now);
	return !event->open;
}

void model_remove_event(struct model *model, struct event *event)
{
	struct recorder *recorder = event->recorder;

	if (event->open)
		close_event(model, event, 0);
	TAILQ_REMOVE(&model->closed_events, event, closed);
	model->closed_count--;
	RB_REMOVE(event_tree, &model->events, event);
	free(event);

	if (--recorder->events > 0)
		return;
	set_ended(model, recorder, false);
	RB_REMOVE(recorder_tree, &model->recorders, recorder);
	model_release_cgroup(model, recorder->cgroup);
	free(recorder);
}

uint64_t model_evict_event(struct model *model, uint64_t now)
{
	struct event *oldest = TAILQ_FIRST(&model->closed_events);
	uint64_t id = oldest->id;

	if (now < oldest->closed_ns + YOUNG_ROW_NS && (oldest->counts.mmaps || oldest->counts.lost))
		model->tally.evicted++;
	model_remove_event(model, oldest);
	return id;
}

const struct recorder *model_next_ended(struct model *model, struct counts *ret)
{
	struct recorder *recorder = TAILQ_FIRST(&model->ended_recorders);

	if (recorder) {
		set_ended(model, recorder, false);
		*ret = TAKE_VALUE(recorder->unreported, (struct counts){});
	}
	return recorder;
}

bool event_disagrees_with_kernel(const struct model *model, const struct event *event)
{
	if (!model->kernel_counter || event->open)
		return false;
	/* The kernel also counted the faults from before we watched. */
	if (event->flags & EVENT_PARTIAL)
		return event->counts.faults > event->kernel_faults;
	return event->counts.faults != event->kernel_faults;
}

static int compare_closing(const void *a, const void *b)
{
	return COMPARE((*(struct event *const *)a)->closed_ns, (*(struct event *const *)b)->closed_ns);
}

int model_sort_closed_events(struct model *model)
{
	_cleanup_free_ struct event **sorted = calloc(model->closed_count + 1, sizeof(struct event *));
	struct event *event;
	size_t count = 0;

	if (!sorted)
		return -ENOMEM;
	TAILQ_FOREACH(event, &model->closed_events, closed)
		sorted[count++] = event;
	qsort(sorted, count, sizeof(struct event *), compare_closing);
	TAILQ_INIT(&model->closed_events);
	for (size_t i = 0; i < count; i++)
		TAILQ_INSERT_TAIL(&model->closed_events, sorted[i], closed);
	return 0;
}
