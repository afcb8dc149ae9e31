/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/export/tally.h"

#include "lib/array.h"

#define BATCH_SAMPLES 16
#define MAX_HELD_FRAMES (1 << 16)

struct batched_sample {
	int *key; /* as in `counted` of struct stacks */
	size_t key_room, depth;
	uint64_t period;
};

/*
 * The first samples in the kernel wait here, so that the others go on while its names are being read. How
 * many wait does not depend on how long that takes, or each run would number the locations differently.
 */
struct held_samples {
	struct tally_sample *samples;
	struct frame *frames; /* of one sample after the other */
	size_t n_samples, samples_room, n_frames, frames_room;
	bool released;
};

struct tally {
	struct stacks *stacks;
	enum side side;
	struct locator *locator;
	struct held_samples held;
	struct batched_sample batch[BATCH_SAMPLES];
	size_t n_batched;
};

struct tally *tally_new(struct stacks *stacks, enum side side, struct locator *locator)
{
	struct tally *tally = malloc(sizeof(*tally));

	if (tally)
		*tally = (struct tally){.stacks = stacks, .side = side, .locator = locator};
	return tally;
}

static void held_samples_done(struct held_samples *held)
{
	free(held->samples);
	free(held->frames);
}

void tally_free(struct tally *tally)
{
	held_samples_done(&tally->held);
	for (size_t i = 0; i < BATCH_SAMPLES; i++)
		free(tally->batch[i].key);
	free(tally);
}

static int count_batch(struct tally *tally)
{
	const struct batched_sample *batch = tally->batch;
	struct interned *counted = &tally->stacks->counted;
	size_t count = TAKE_VALUE(tally->n_batched, 0);
	struct interned_query queries[BATCH_SAMPLES];

	for (size_t i = 0; i < count; i++)
		queries[i] = (struct interned_query){
			.key = batch[i].key, .key_size = (batch[i].depth + 1) * sizeof(*batch[i].key)};
	if (interned_add_all(counted, queries, count) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		struct stack_counts *counts = interned_value(counted, queries[i].number);

		counts->samples[tally->side]++;
		counts->period[tally->side] += batch[i].period;
	}
	return 0;
}

static int add_to_batch(struct tally *tally, const struct tally_sample *sample, const struct frame *frames)
{
	struct batched_sample *batched = &tally->batch[tally->n_batched];

	if (!ARRAY_RESERVE(batched->key, batched->key_room, sample->depth + 1))
		return -ENOMEM;
	batched->depth = sample->depth;
	batched->period = sample->period;
	batched->key[0] = sample->thread;
	if (locator_find(tally->locator, frames, sample->depth, sample->time, sample->with_inlined,
	                 batched->key + 1) < 0)
		return -ENOMEM;
	return ++tally->n_batched == BATCH_SAMPLES ? count_batch(tally) : 0;
}

static int release_held(struct tally *tally)
{
	_cleanup_(held_samples_done) struct held_samples held =
		TAKE_VALUE(tally->held, (struct held_samples){.released = true});
	int r = 0;

	for (size_t i = 0, first = 0; r >= 0 && i < held.n_samples; first += held.samples[i++].depth)
		r = add_to_batch(tally, &held.samples[i], held.frames + first);
	return r;
}

int tally_add(struct tally *tally, const struct tally_sample *sample, const struct frame *frames)
{
	struct held_samples *held = &tally->held;

	if (held->released || !frames->in_kernel)
		return add_to_batch(tally, sample, frames);
	if (held->n_frames + sample->depth > MAX_HELD_FRAMES)
		return release_held(tally) ?: add_to_batch(tally, sample, frames);

	if (!ARRAY_RESERVE(held->samples, held->samples_room, held->n_samples + 1) ||
	    !ARRAY_RESERVE(held->frames, held->frames_room, held->n_frames + sample->depth))
		return -ENOMEM;
	held->samples[held->n_samples++] = *sample;
	memcpy(held->frames + held->n_frames, frames, sample->depth * sizeof(*frames));
	held->n_frames += sample->depth;
	return 0;
}

int tally_finish(struct tally *tally)
{
	return release_held(tally) ?: count_batch(tally);
}

void tally_forget(struct tally *tally)
{
	struct interned *counted = &tally->stacks->counted;

	tally->n_batched = tally->held.n_samples = tally->held.n_frames = 0;
	for (size_t i = 0; i < counted->count; i++) {
		struct stack_counts *counts = interned_value(counted, i);

		counts->samples[tally->side] = counts->period[tally->side] = 0;
	}
}
