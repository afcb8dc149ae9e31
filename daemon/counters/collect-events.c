/* SPDX-License-Identifier: GPL-2.0-only */
#include <bpf/bpf.h>

#include "daemon/counters/tables.h"
#include "daemon/shared/bpf-map.h"

static int apply(struct collector_config *config, uint64_t id, const struct event_slot *slot, uint64_t now,
                 struct event **ret)
{
	int r = model_apply_slot(config->model, id, slot, now, ret);

	if (r >= 0)
		saved_name_cgroup(config->saved, (*ret)->recorder->cgroup);
	return r;
}

/* The slot is deleted only once its copy is saved, so being killed at any point loses nothing. */
static int take_closed(struct collector_config *config, uint64_t id)
{
	struct saved_event saved = {.closed_ns = now_ns(CLOCK_MONOTONIC)};
	struct event *event;
	int r;

	/* The copy that showed it closed may have been taken while the final counts went in. */
	r = bpf_map_lookup_elem(config->saved->fds[FD_EVENTS], &id, &saved.slot);
	if (r < 0)
		return r;
	r = apply(config, id, &saved.slot, saved.closed_ns, &event);
	if (r < 0)
		return r;
	if (r > 0 && event_disagrees_with_kernel(config->model, event))
		config->kernel_disagrees(config->journal, event);
	saved_put_event(config->saved, id, &saved);
	return bpf_map_delete_elem(config->saved->fds[FD_EVENTS], &id);
}

static int take_slot(const void *key, const void *value, void *userdata)
{
	const struct event_slot *slot = value;
	uint64_t id = *(const uint64_t *)key;
	struct event *event;

	return slot->closed ? take_closed(userdata, id) : apply(userdata, id, slot, 0, &event);
}

int collect_event(struct collector_config *config, uint64_t id)
{
	struct event_slot slot;
	int r = bpf_map_lookup_elem(config->saved->fds[FD_EVENTS], &id, &slot);

	/* An earlier note or a sweep has already found it closed. */
	if (r == -ENOENT)
		return 0;
	return r < 0 ? r : take_slot(&id, &slot, config);
}

int collect_all_events(struct collector_config *config)
{
	return map_walk(config->saved->fds[FD_EVENTS], sizeof(uint64_t), sizeof(struct event_slot), take_slot,
	                config);
}

static int restore_open(const void *key, const void *value, void *userdata)
{
	struct event_slot slot = *(const struct event_slot *)value;
	struct event *event;

	slot.closed = false;
	return apply(userdata, *(const uint64_t *)key, &slot, 0, &event);
}

static int restore_closed(const void *key, const void *value, void *userdata)
{
	const struct saved_event *saved = value;
	struct event *event;

	return apply(userdata, *(const uint64_t *)key, &saved->slot, saved->closed_ns, &event);
}

int restore_events(struct collector_config *config)
{
	struct counts reported;
	int r;

	/* What is still in the kernel's table counts as open for now, so its recorder is yet to be reported.
	 */
	r = map_walk(config->saved->fds[FD_EVENTS], sizeof(uint64_t), sizeof(struct event_slot), restore_open,
	             config);
	if (r == 0)
		r = map_walk(config->saved->fds[FD_SAVED_EVENTS], sizeof(uint64_t),
		             sizeof(struct saved_event), restore_closed, config);
	while (model_next_ended(config->model, &reported))
		continue;
	return r < 0 ? r : model_sort_closed_events(config->model);
}

bool retire_events(struct collector_config *config)
{
	const struct recorder *recorder;
	bool had_records = false;
	struct counts counts;

	while ((recorder = model_next_ended(config->model, &counts))) {
		config->recorder_ended(config->journal, recorder, &counts);
		had_records |= counts.mmaps || counts.lost;
	}
	while (config->model->closed_count > config->keep_events) {
		uint64_t id = model_evict_event(config->model, now_ns(CLOCK_MONOTONIC));

		bpf_map_delete_elem(config->saved->fds[FD_SAVED_EVENTS], &id);
	}
	return had_records;
}
