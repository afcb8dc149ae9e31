/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Changing a JIT's own records would not do: a forked worker has none, and a reused address needs another
 * name from one sample to the next. So a replay shows which memory each process runs when, and looks up the
 * names. The symbol files then hold only what ran, however long the maps are.
 */
#include "profile/pipeline/cover-jits.h"

#include "lib/array.h"
#include "lib/hash-table.h"
#include "lib/log.h"
#include "profile/cache/paths.h"
#include "profile/pipeline/keep-file.h"
#include "profile/symbols/jit-history.h"

struct jit_plan {
	struct mapping *jit; /* the key */
	bool wanted;
	struct mapping *old_cover; /* of an earlier run */
	bool seen;                 /* a frame lay in its memory */
	bool seen_bare;            /* and not under the old cover */
};

/* What has been covered so far. All of it but the last member is the key. */
struct covered {
	const struct mapping *jit;
	uint64_t start, end, time;   /* of the region */
	size_t file;                 /* each of a series may list the region anew, which undoes its covers */
	const struct symbol *symbol; /* NULL for the whole region */
	bool has_reuses;
};

struct coverer {
	struct analysis *analysis;
	const struct keep_options *options;
	struct jit_plan *plans; /* sorted by the address of `jit` */
	size_t n_plans;
	htab_t covered;
};

static void coverer_done(struct coverer *coverer)
{
	htab_deletep(&coverer->covered);
	free(coverer->plans);
}

static int compare_plans(const void *left, const void *right)
{
	return COMPARE((uintptr_t)((const struct jit_plan *)left)->jit,
	               (uintptr_t)((const struct jit_plan *)right)->jit);
}

static struct jit_plan *find_plan(const struct coverer *coverer, const struct mapping *jit)
{
	return bsearch(&(struct jit_plan){.jit = (struct mapping *)jit}, coverer->plans, coverer->n_plans,
	               sizeof(struct jit_plan), compare_plans);
}

/* Whether what perf reads for this pid is the process's own newest map, or there is neither. */
static bool tmp_has_right_map(struct places *places, const struct mapping *jit)
{
	_cleanup_close_ int in_tmp = -1;
	struct found found;
	char path[32];
	bool same;

	snprintf(path, sizeof(path), "/tmp/perf-%" PRIu32 ".map", jit->pid);
	in_tmp = file_open_regular(path);
	if (!jit->needed || places_open(places, jit->needed, ARTIFACT_JIT_MAP, &found) < 0)
		return in_tmp < 0;
	same = in_tmp >= 0 && file_contents_equal(in_tmp, found.fd);
	close(found.fd);
	return same;
}

/* A worker inherits its parent's covers, which name only what the parent ran. So it needs its own. */
bool jit_needs_no_cover(const struct analysis *analysis, const struct mapping *jit)
{
	for (unsigned depth = 0; jit; jit = jit->jit->parent, depth++) {
		struct symbols_sources sources = {.error = -ENOENT};

		if (jit->needed)
			sources = symbols_sources(analysis->symbols, jit->needed);
		if (depth > JIT_MAX_ANCESTORS || sources.perf_needs_symbol_file ||
		    (jit->jit->perf_blind && sources.error == 0) || !tmp_has_right_map(analysis->places, jit))
			return false;
	}
	return true;
}

/* Returns whether any JIT is to be covered, or -ENOMEM. */
static int make_plans(struct coverer *coverer)
{
	struct analysis *analysis = coverer->analysis;
	const struct scan *scan = &analysis->scan;
	bool any = false;

	coverer->plans = calloc(scan->n_jits + 1, sizeof(*coverer->plans));
	if (!coverer->plans)
		return -ENOMEM;
	for (size_t i = 0; i < scan->n_jits; i++)
		if (scan->jits[i]->needed)
			coverer->plans[coverer->n_plans++] = (struct jit_plan){.jit = scan->jits[i]};
	qsort(coverer->plans, coverer->n_plans, sizeof(*coverer->plans), compare_plans);

	for (size_t i = 0; i < scan->n_mappings; i++) {
		struct mapping *mapping = scan->mappings[i];
		struct jit_plan *plan =
			mapping->over_jit
				? find_plan(coverer, scan_find_jit(scan, mapping->pid, mapping->first_time))
				: NULL;

		if (plan)
			plan->old_cover = mapping;
	}
	for (struct jit_plan *plan = coverer->plans; plan < coverer->plans + coverer->n_plans; plan++) {
		/* Without a map, the old symbol file is all that there is. */
		if (plan->old_cover)
			plan->wanted = symbols_sources(analysis->symbols, plan->jit->needed).error == 0;
		else
			plan->wanted =
				coverer->options->stands_alone || !jit_needs_no_cover(analysis, plan->jit);
		any |= plan->wanted;
	}
	return any;
}

static hashval_t hash_covered(const void *covered)
{
	return hash_bytes(covered, offsetof(struct covered, has_reuses), 0);
}

static int covered_are_equal(const void *a, const void *b)
{
	return memcmp(a, b, offsetof(struct covered, has_reuses)) == 0;
}

/* Plans `cover` unless `key` has been covered. Returns the table's entry, or NULL when out of memory. */
static struct covered *cover_once(struct coverer *coverer, const struct covered *key, struct cover cover)
{
	struct covers *covers = &coverer->analysis->kept.covers;
	struct covered *entry = htab_find(coverer->covered, key);
	void **slot;

	if (entry)
		return entry;
	if (!ARRAY_RESERVE(covers->items, covers->room, covers->count + 1) ||
	    !(entry = malloc(sizeof(*entry))))
		return NULL;
	*entry = *key;
	slot = htab_find_slot(coverer->covered, entry, INSERT);
	if (!slot) {
		free(entry);
		return NULL;
	}
	if (cover.time > 0)
		covers->items[covers->count++] = cover;
	return *slot = entry;
}

/*
 * Records of one time keep their order only within one file of a directory, so a cover is a little older than
 * its sample. The recording's first time must stay, since the cache knows the recording by it.
 */
static uint64_t cover_time(const struct scan *scan, const struct replay_sample *sample,
                           const struct region *region)
{
	/* A deferred call chain can lie in memory that was mapped after its sample. */
	if (sample->time > 0 && region->time > sample->time)
		return region->time + 1;
	return sample->time - (sample->time > MAX(region->time + 1, scan->counts.first_time));
}

static int cover_frame(struct coverer *coverer, struct jit_plan *plan, const struct replay_sample *sample,
                       struct frame frame)
{
	struct symbols *symbols = coverer->analysis->symbols;
	const struct symbol *symbol = NULL;
	const struct region *region;
	struct covered key, *whole;
	struct cover cover;
	uint64_t offset, before;

	if (!frame.mapping || frame.in_kernel ||
	    (frame.mapping != plan->jit && frame.mapping != plan->old_cover))
		return 0;
	plan->seen = true;
	plan->seen_bare |= frame.mapping == plan->jit;
	region = replay_region(sample, frame.address);
	key = (struct covered){.jit = plan->jit,
	                       .start = region->start,
	                       .end = region->end,
	                       .time = region->time,
	                       .file = sample->file};
	cover = (struct cover){
		.file = sample->file,
		.time = cover_time(&coverer->analysis->scan, sample, region),
		.start = region->start,
		.length = region->end - region->start,
		.offset = region->start,
		.jit = plan->jit,
	};
	whole = cover_once(coverer, &key, cover);
	if (!whole)
		return log_oom();

	frame.mapping = plan->jit;
	frame.offset = frame.address;
	if (symbols_lookup(symbols, &frame, sample->time, &symbol) != NAMING_NAMED)
		return 0;
	offset = symbols_jit_offset(symbols, &frame, sample->time);
	whole->has_reuses |= offset != frame.address;
	if (!whole->has_reuses)
		return 0;

	/* From now on a function may lie under the cover of a dead one, so each gets its own. */
	before = MIN(offset - symbol->start, frame.address - region->start);
	key.symbol = symbol;
	cover.start = frame.address - before;
	cover.offset = offset - before;
	cover.length = MIN(symbol->start + symbol->size - cover.offset, region->end - cover.start);
	return cover_once(coverer, &key, cover) ? 0 : log_oom();
}

/* Whatever perf finds by unwinding the stack is among its words and the registers. */
static int cover_words(struct coverer *coverer, struct jit_plan *plan, const struct replay_sample *sample,
                       const void *words, size_t size)
{
	size_t word_size = sample->user.abi == PERF_SAMPLE_REGS_ABI_32 ? 4 : 8;
	int r = 0;

	for (size_t at = 0; at + word_size <= size && r >= 0; at += word_size) {
		enum byte_order order = coverer->analysis->recording.perfdata->order;
		const uint8_t *word = (const uint8_t *)words + at;
		uint64_t address = word_size == 4 ? load32(order, word) : load64(order, word);

		if (address > 0)
			r = cover_frame(coverer, plan, sample, replay_locate(sample, address - 1));
	}
	return r;
}

static int cover_sample(const struct replay_sample *sample, void *userdata)
{
	struct coverer *coverer = userdata;
	struct jit_plan *plan =
		sample->space && sample->space->jit ? find_plan(coverer, sample->space->jit) : NULL;
	const struct user_state *user = &sample->user;
	int r = 0;

	if (!plan || !plan->wanted || plan->jit->pid != sample->pid)
		return 0;
	for (size_t i = 0; i < sample->n_frames && r >= 0; i++)
		r = cover_frame(coverer, plan, sample, sample->frames[i]);
	if (r < 0 || user->abi == 0 || user->stack_size == 0)
		return r;
	r = cover_words(coverer, plan, sample, user->registers, 8 * (size_t)__builtin_popcountll(user->mask));
	return r < 0 ? r : cover_words(coverer, plan, sample, user->stack, user->stack_size);
}

/* A JIT whose symbol file cannot be stored stays as it is. */
static void give_symbol_file(const struct coverer *coverer, const struct jit_plan *plan)
{
	struct mapping *jit = plan->jit, *old = plan->old_cover;
	char path[COVER_PATH_SIZE];
	struct cache_key key = {.role = CACHE_ELF, .path = cover_path(jit, path)};

	if (!keep_symbol_file(coverer->analysis, coverer->options, jit->needed, &key))
		return;
	jit->needed->kept = true;
	if (old && build_id_compare(&old->id, &key.id) == 0 && !plan->seen_bare) {
		if (old->needed)
			old->needed->kept = true;
		return;
	}
	jit->new_id = key.id;
	if (old)
		old->dropped = true;
}

/* Of one time, the cover of a whole region goes under those of its functions. */
static int compare_covers(const void *left, const void *right)
{
	const struct cover *a = left, *b = right;

	return COMPARE(a->file, b->file) ?: COMPARE(a->time, b->time) ?: COMPARE(b->length, a->length) ?: COMPARE(a->offset, b->offset) ?: COMPARE(a->jit->pid, b->jit->pid);
}

int jits_cover(struct analysis *analysis, const struct keep_options *options)
{
	_cleanup_(coverer_done) struct coverer coverer = {
		.analysis = analysis,
		.options = options,
		.covered = hash_table_new(hash_covered, covered_are_equal, free),
	};
	struct covers *covers = &analysis->kept.covers;
	size_t n_kept = 0;
	int r = coverer.covered ? make_plans(&coverer) : -ENOMEM;

	if (r <= 0)
		return r < 0 ? log_oom() : 0;
	r = replay_run(&analysis->scan, &(struct replay_consumer){.sample = cover_sample,
	                                                          .userdata = &coverer,
	                                                          .wants_user_state = true,
	                                                          .once_a_record = true});
	for (size_t i = 0; i < coverer.n_plans && r >= 0; i++)
		if (coverer.plans[i].seen)
			give_symbol_file(&coverer, &coverer.plans[i]);

	for (size_t i = 0; i < covers->count; i++)
		if (covers->items[i].jit->new_id.size > 0)
			covers->items[n_kept++] = covers->items[i];
	covers->count = n_kept;
	/* A sample with a deferred call chain comes late. */
	if (n_kept > 0)
		qsort(covers->items, n_kept, sizeof(*covers->items), compare_covers);
	return r;
}
