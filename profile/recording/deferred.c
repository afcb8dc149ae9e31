/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/deferred.h"

#include <assert.h>

#include "lib/array.h"

#define MAX_BYTES ((size_t)32 << 20)

/* The samples of one thread, which all have the same cookie. */
struct waiting {
	uint32_t tid;
	uint64_t cookie;
	uint64_t *words; /* the steps, one after the other */
	size_t n_words, room;
};

static void waiting_free(void *entry)
{
	free(((struct waiting *)entry)->words);
	free(entry);
}

void deferred_done(struct deferred *deferred)
{
	htab_deletep(&deferred->by_tid);
}

static int deliver_waiting(struct deferred *deferred, struct waiting *waiting,
                           const struct user_chain_step *chain)
{
	int r = 0;

	if (chain && chain->cookie != waiting->cookie)
		chain = NULL;
	for (size_t at = 0; r >= 0 && at < waiting->n_words;) {
		const struct sample_step *sample = (const struct sample_step *)&waiting->words[at];

		r = deferred->deliver(sample, chain, deferred->userdata);
		at += sample->n_words;
	}
	deferred->bytes -= 8 * TAKE_VALUE(waiting->n_words, 0);
	return r;
}

int deferred_add(struct deferred *deferred, const struct sample_step *sample)
{
	struct waiting *waiting;
	uint64_t cookie;
	int r;

	if (sample->n_chain < 2 || sample->words[sample->n_chain - 2] != CONTEXT_USER_DEFERRED ||
	    deferred->bytes > MAX_BYTES)
		return deferred->deliver(sample, NULL, deferred->userdata);

	deferred->by_tid = deferred->by_tid ?: hash_table_new_by_number(waiting_free);
	waiting = deferred->by_tid
	                  ? hash_table_get_number(deferred->by_tid, sample->step.task.tid, sizeof(*waiting))
	                  : NULL;
	if (!waiting)
		return -ENOMEM;
	cookie = sample->words[sample->n_chain - 1];
	r = cookie == waiting->cookie ? 0 : deliver_waiting(deferred, waiting, NULL);
	if (r < 0)
		return r;
	if (!ARRAY_RESERVE(waiting->words, waiting->room, waiting->n_words + sample->n_words))
		return -ENOMEM;
	assert(waiting->words);
	waiting->cookie = cookie;
	memcpy(&waiting->words[waiting->n_words], sample, 8 * (size_t)sample->n_words);
	waiting->n_words += sample->n_words;
	deferred->bytes += 8 * (size_t)sample->n_words;
	return 0;
}

int deferred_release(struct deferred *deferred, uint32_t tid, const struct user_chain_step *chain)
{
	struct waiting *waiting = deferred->by_tid ? htab_find(deferred->by_tid, &tid) : NULL;
	int r;

	if (!waiting)
		return 0;
	r = deliver_waiting(deferred, waiting, chain);
	htab_remove_elt(deferred->by_tid, &tid);
	return r;
}

struct release {
	struct deferred *deferred;
	int result;
};

static int release_entry(void **slot, void *userdata)
{
	struct release *release = userdata;

	release->result = deliver_waiting(release->deferred, *slot, NULL);
	return release->result >= 0;
}

int deferred_release_all(struct deferred *deferred)
{
	struct release release = {.deferred = deferred};

	if (deferred->by_tid)
		htab_traverse_noresize(deferred->by_tid, release_entry, &release);
	return release.result;
}
