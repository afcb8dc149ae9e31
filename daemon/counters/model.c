/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/counters/model.h"

void model_init(struct model *model)
{
	*model = (struct model){};
	TAILQ_INIT(&model->closed_events);
	TAILQ_INIT(&model->ended_recorders);
	TAILQ_INIT(&model->idle_cgroups);
}

void model_done(struct model *model)
{
	while (!RB_EMPTY(&model->events))
		model_remove_event(model, RB_ROOT(&model->events));
	while (!RB_EMPTY(&model->sightings))
		model_evict_sighting(model, RB_ROOT(&model->sightings), UINT64_MAX);
	model_trim_cgroups(model, 0);
}

uint64_t model_dropped(const struct model *model)
{
	const struct totals *totals = &model->totals;

	return totals->dropped_events + totals->dropped_files + totals->dropped_notifications +
	       model->tally.evicted;
}
