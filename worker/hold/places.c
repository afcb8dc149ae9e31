/* SPDX-License-Identifier: GPL-2.0-only */
#include "worker/hold/places.h"

#include "lib/clock.h"
#include "worker/hold/jobs.h"

#define PLACE_LIFE_NS (3 * NS_PER_SECOND)

struct place_job {
	struct hold_job job;
	struct place *entry;
	uint64_t address;
	struct place place;
};

static void run_lookup(struct hold_job *base)
{
	struct place_job *job = (struct place_job *)base;
	struct place *place = &job->place;

	place->kind = region_at(place->region.pid, job->address, &place->region, &place->file);
}

static void on_looked_up(struct hold_job *base)
{
	struct place_job *job = (struct place_job *)base;

	*job->entry = job->place;
	job->entry->seen_ns = now_ns(CLOCK_MONOTONIC);
}

static void look_up(struct hold_places *places, const struct hold_frame *frame)
{
	struct place *entry = &places->ring[places->next++ % MAX_PLACES];
	struct place_job *job;

	if (entry->is_pending)
		return;
	job = hold_allocate(sizeof(*job));
	*job = (struct place_job){
		.job = {LANE_OF_PROCESS(frame->pid), run_lookup, on_looked_up, .is_charged = true},
		.entry = entry,
		.address = frame->address,
		.place = {.region = {frame->pid, 0, UINT64_MAX}, .program = frame->program},
	};
	*entry = (struct place){.region.pid = frame->pid, .is_pending = true};
	job_submit(&job->job);
}

static bool covers(const struct place *place, const struct hold_frame *frame)
{
	/* A region ends before its `end`, but the last gap takes in the last address. */
	uint64_t address = MIN(frame->address, UINT64_MAX - 1);

	return place->program == frame->program && frame->time_ns - place->seen_ns < PLACE_LIFE_NS &&
	       place->region.start <= address && address < place->region.end;
}

const struct place *places_find(struct hold_places *places, const struct hold_frame *frame)
{
	const struct place *found = NULL;
	bool is_pending = false;

	for (const struct place *place = places->ring; place < places->ring + MAX_PLACES; place++) {
		if (place->region.pid != frame->pid)
			continue;
		is_pending |= place->is_pending;
		if (covers(place, frame) && (!found || place->seen_ns > found->seen_ns))
			found = place;
	}
	if (!found && !is_pending && jobs_have_credit(CREDIT_ANY))
		look_up(places, frame);
	return found;
}
