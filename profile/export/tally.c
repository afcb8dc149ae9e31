/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/export/tally.h"

#include "lib/array.h"
#include "lib/relay.h"

#define BATCH_SAMPLES 4096
#define BATCH_INTS (1 << 16)
#define QUERIES_AT_ONCE 16
#define MAX_HELD_FRAMES (1 << 16)

/* Samples that have their locations. A second thread looks their stacks up. */
struct batch {
	int *keys; /* as in `counted` of struct stacks, one after the other */
	size_t n_ints, ints_room;
	struct batched_sample {
		uint32_t first, n_ints;
		uint64_t period;
	} samples[BATCH_SAMPLES];
	size_t n_samples;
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
	struct relay relay;
	struct batch batches[RELAY_DEPTH];
};

static int count_samples(const struct tally *tally, const int *keys, const struct batched_sample *samples,
                         size_t count)
{
	struct interned *counted = &tally->stacks->counted;
	struct interned_query queries[QUERIES_AT_ONCE];

	for (size_t i = 0; i < count; i++)
		queries[i] = (struct interned_query){.key = keys + samples[i].first,
		                                     .key_size = samples[i].n_ints * sizeof(*keys)};
	if (interned_add_all(counted, queries, count) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		struct stack_counts *counts = interned_value(counted, queries[i].number);

		counts->samples[tally->side]++;
		counts->period[tally->side] += samples[i].period;
	}
	return 0;
}

static int count_batch(uint64_t job, void *userdata)
{
	const struct tally *tally = userdata;
	const struct batch *batch = &tally->batches[job % RELAY_DEPTH];
	int r = 0;

	for (size_t i = 0; r >= 0 && i < batch->n_samples; i += QUERIES_AT_ONCE)
		r = count_samples(tally, batch->keys, batch->samples + i,
		                  MIN(batch->n_samples - i, QUERIES_AT_ONCE));
	return r;
}

struct tally *tally_new(struct stacks *stacks, enum side side, struct locator *locator)
{
	struct tally *tally = calloc(1, sizeof(*tally));

	if (!tally)
		return NULL;
	tally->stacks = stacks;
	tally->side = side;
	tally->locator = locator;
	relay_init(&tally->relay, count_batch, tally);
	return tally;
}

static void held_samples_done(struct held_samples *held)
{
	free(held->samples);
	free(held->frames);
}

void tally_free(struct tally *tally)
{
	relay_done(&tally->relay);
	held_samples_done(&tally->held);
	for (size_t i = 0; i < RELAY_DEPTH; i++)
		free(tally->batches[i].keys);
	free(tally);
}

static struct batch *open_batch(struct tally *tally)
{
	return &tally->batches[tally->relay.submitted % RELAY_DEPTH];
}

static int submit_batch(struct tally *tally, bool wait)
{
	int r = relay_submit(&tally->relay, wait);
	struct batch *next = open_batch(tally);

	next->n_samples = next->n_ints = 0;
	return r;
}

static int add_to_batch(struct tally *tally, const struct tally_sample *sample, const struct frame *frames)
{
	struct batch *batch = open_batch(tally);
	size_t first = batch->n_ints, n_ints = sample->depth + 1;

	if (!ARRAY_RESERVE(batch->keys, batch->ints_room, first + n_ints) ||
	    locator_find(tally->locator, frames, sample->depth, sample->time, sample->with_inlined,
	                 batch->keys + first + 1) < 0)
		return -ENOMEM;
	batch->keys[first] = sample->thread;
	batch->n_ints += n_ints;
	batch->samples[batch->n_samples++] = (struct batched_sample){
		.first = (uint32_t)first, .n_ints = (uint32_t)n_ints, .period = sample->period};
	return batch->n_samples == BATCH_SAMPLES || batch->n_ints >= BATCH_INTS ? submit_batch(tally, false)
	                                                                        : 0;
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
	return release_held(tally) ?: submit_batch(tally, true);
}

void tally_forget(struct tally *tally)
{
	struct interned *counted = &tally->stacks->counted;

	tally->held.n_samples = tally->held.n_frames = 0;
	/* The relay keeps an error for tally_finish(). */
	(void)submit_batch(tally, true);
	for (size_t i = 0; i < counted->count; i++) {
		struct stack_counts *counts = interned_value(counted, i);

		counts->samples[tally->side] = counts->period[tally->side] = 0;
	}
}
