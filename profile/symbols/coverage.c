/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/symbols/coverage.h"

#include <assert.h>

#include "lib/array.h"
#include "lib/content-id.h"
#include "lib/log.h"
#include "profile/recording/hits.h"
#include "profile/symbols/unwind.h"

#define NAMING_COUNT (NAMING_OUTSIDE + 1)

/* A position in a file and the index of the file make one word. No file is larger, and no scan has more. */
#define POSITION_BITS 40
#define NAMED_BITS 14

struct tally {
	uint64_t samples, as_caller, frames;
};

struct file_tally {
	bool is_known; /* and with it the next two */
	bool held;
	bool is_lost; /* if it cannot be had. Most code that is in no file never had a map to lose. */
	struct tally by_naming[NAMING_COUNT];
};

struct measurement {
	struct coverage *coverage;
	struct scan *scan;
	const struct inventory *inventory;
	struct places *places;
	struct symbols *symbols;
	struct unwinder *unwinder;
	bool counts_hits;
	bool paths_mislead;       /* one does, and --trust-path would go for all */
	struct file_tally *files; /* for each of the inventory's */
	uint64_t stray_user, stray_kernel, stray_guest;
	size_t gaps_room;
	uint64_t named[1 << NAMED_BITS]; /* positions that were lately found to have a name */
};

static inline struct file_tally *tally_of(struct measurement *measurement, struct needed_file *file)
{
	struct file_tally *tally = &measurement->files[file - measurement->inventory->files];

	if (!tally->is_known) {
		struct symbols_sources sources = symbols_sources(measurement->symbols, file);

		tally->is_known = true;
		tally->held = sources.held || file->kept;
		tally->is_lost = file->kind != MMAP_ANONYMOUS || sources.error != -ENOENT;
	}
	return tally;
}

static uint64_t *stray_count(struct measurement *measurement, const struct replay_sample *sample)
{
	if (sample->guest)
		return &measurement->stray_guest;
	return sample->frames->in_kernel ? &measurement->stray_kernel : &measurement->stray_user;
}

static inline uint64_t key_of(const struct frame *frame, uint64_t file_key)
{
	return file_key | ((frame->offset - frame->is_return) & (UINT64_MAX >> (64 - POSITION_BITS)));
}

static inline uint64_t *named_slot(struct measurement *measurement, uint64_t key)
{
	return &measurement->named[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - NAMED_BITS)];
}

/*
 * Takes the frames from `frame` on that lie in its mapping and fare alike, and returns their end. Nearly all
 * have been seen before. The symbols have a cache too, but without the names this one is much smaller.
 */
static inline const struct frame *take_alike(struct measurement *measurement, const struct frame *frame,
                                             const struct frame *end, uint64_t time, enum naming *ret)
{
	const struct mapping *mapping = frame->mapping;
	const struct frame *first = frame;
	uint64_t file_key = (uint64_t)(mapping->needed - measurement->inventory->files + 1) << POSITION_BITS,
		 key = 0;
	const struct symbol *symbol;

	for (; frame < end && frame->mapping == mapping; frame++) {
		key = key_of(frame, file_key);
		if (*named_slot(measurement, key) != key)
			break;
	}
	*ret = NAMING_NAMED;
	if (frame > first)
		return frame;

	*ret = symbols_lookup(measurement->symbols, frame, time, &symbol);
	/* A JIT's names depend on the time. */
	if (*ret == NAMING_NAMED && !mapping->jit)
		*named_slot(measurement, key) = key;
	return frame + 1;
}

static int on_sample(const struct replay_sample *sample, void *userdata)
{
	struct measurement *measurement = userdata;
	const struct frame *frames;
	size_t n_frames = unwind_sample(measurement->unwinder, sample, &frames);
	bool kept = frames->mapping && frames->mapping->needed;

	if (measurement->counts_hits)
		hits_add_sample(measurement->scan, sample);
	if (!kept)
		++*stray_count(measurement, sample);
	for (const struct frame *frame = frames, *end = frames + n_frames, *next; frame < end; frame = next) {
		struct file_tally *file;
		enum naming naming;

		next = frame + 1;
		if (!frame->mapping || !frame->mapping->needed)
			continue;
		hits_add_mapping(sample, frame->mapping);
		file = tally_of(measurement, frame->mapping->needed);
		next = take_alike(measurement, frame, end, sample->time, &naming);
		file->by_naming[naming].frames += (uint64_t)(next - frame);
		if (!kept || (naming == NAMING_NAMED && file->held))
			continue;
		if (frame == frames || naming == NAMING_NAMED ||
		    (naming == NAMING_FILE_LOST && file->is_lost)) {
			file->by_naming[naming].samples++;
			file->by_naming[naming].as_caller += frame > frames;
			kept = false;
		}
	}
	measurement->coverage->kept += kept;
	return 0;
}

static enum risk risk_of_not_held(struct measurement *measurement, struct needed_file *file)
{
	if (file->kind == MMAP_ANONYMOUS)
		return RISK_JIT_MAP;
	if (file->id.size == 0)
		return file->kind == MMAP_FILE ? RISK_NO_ID : RISK_NOT_COPIED;
	return places_have_hard_link(measurement->places, file) ? RISK_HARD_LINK : RISK_NOT_COPIED;
}

static enum risk risk_of_loss(struct measurement *measurement, struct needed_file *file)
{
	int error = symbols_sources(measurement->symbols, file).error;

	if (error == -EACCES || error == -EPERM || file->reason == REASON_NO_PERMISSION)
		return RISK_NO_PERMISSION;
	if (error == -ENOEXEC && file->id.size == 0)
		return RISK_NO_SYMBOLS;
	if (error != -ENOENT && error != -ENOTUNIQ && error != -EBADMSG)
		return RISK_UNREADABLE;
	if (mapping_is_of_jit(file->mappings[0]))
		return file->kind == MMAP_ANONYMOUS ? RISK_NO_SYMBOLS : RISK_JIT_NAMES_GONE;
	if (file->kind != MMAP_FILE)
		return RISK_KERNEL_GONE;
	if (file->id.size > 0 && !file->guessed)
		return build_id_is_content_id(&file->id) ? RISK_CONTENT_GONE : RISK_BINARY_GONE;
	if (file->reason == REASON_NO_ID)
		return RISK_CONTENT_GONE;
	if (mapping_path_misleads(file->mappings[0]) || file->mappings[0]->path_state == PATH_EMPTY ||
	    file->reason == REASON_FILE_GONE)
		return RISK_VERSION_GONE;
	return measurement->paths_mislead || file->reason == REASON_OTHER_HOST ? RISK_VERSION_UNKNOWN
	                                                                       : RISK_ID_UNKNOWN;
}

static enum risk risk_of(struct measurement *measurement, struct needed_file *file, enum naming naming)
{
	if (naming == NAMING_NAMED)
		return risk_of_not_held(measurement, file);
	if (naming == NAMING_FILE_LOST)
		return risk_of_loss(measurement, file);
	if (mapping_is_of_jit(file->mappings[0]))
		return RISK_NO_SYMBOLS;
	if (naming == NAMING_OUTSIDE)
		return RISK_NO_FUNCTION;
	return file->id.size == 0 || build_id_is_content_id(&file->id) ? RISK_STRIPPED_WITHOUT_ID
	                                                               : RISK_STRIPPED;
}

static int add_gap(struct measurement *measurement, const struct needed_file *file, enum risk risk,
                   struct tally tally)
{
	struct coverage *coverage = measurement->coverage;

	if (tally.samples == 0 && tally.frames == 0)
		return 0;
	if (!ARRAY_RESERVE(coverage->gaps, measurement->gaps_room, coverage->n_gaps + 1))
		return -ENOMEM;
	coverage->gaps[coverage->n_gaps++] = (struct coverage_gap){.file = file,
	                                                           .risk = risk,
	                                                           .samples = tally.samples,
	                                                           .as_caller = tally.as_caller,
	                                                           .frames = tally.frames};
	return 0;
}

static int add_file(struct measurement *measurement, struct needed_file *file, const struct file_tally *tally)
{
	struct coverage *coverage = measurement->coverage;
	int r = 0;

	for (enum naming naming = 0; r >= 0 && naming < NAMING_COUNT; naming++) {
		struct tally part = tally->by_naming[naming];

		coverage->frames += part.frames;
		if (naming == NAMING_NAMED && tally->held) {
			coverage->frames_named += part.frames;
			file->gave_names = part.frames > 0;
		} else if (part.frames > 0) {
			r = add_gap(measurement, file, risk_of(measurement, file, naming), part);
		}
	}
	return r;
}

static bool has_kernel_mapping(const struct scan *scan)
{
	for (size_t i = 0; i < scan->n_mappings; i++)
		if (scan->mappings[i]->kind == MMAP_KERNEL && !scan->mappings[i]->guest &&
		    scan->mappings[i]->length > 0)
			return true;
	return false;
}

static int add_strays(struct measurement *measurement)
{
	const struct record_counts *counts = &measurement->scan->counts;
	enum risk of_user = record_counts_lost(counts) > 0 ? RISK_MAPPING_LOST : RISK_NO_MAPPING;
	enum risk of_kernel =
		has_kernel_mapping(measurement->scan) ? RISK_KERNEL_NOT_MAPPED : RISK_KERNEL_HIDDEN;

	return add_gap(measurement, NULL, of_user, (struct tally){.samples = measurement->stray_user}) ?:
	       add_gap(measurement, NULL, of_kernel, (struct tally){.samples = measurement->stray_kernel}) ?:
	       add_gap(measurement, NULL, RISK_GUEST, (struct tally){.samples = measurement->stray_guest});
}

/* The inventory tells files apart by more than a reader can see. */
static int compare_as_shown(const void *left, const void *right)
{
	const struct coverage_gap *a = left, *b = right;
	const struct needed_file *x = a->file, *y = b->file;
	int order = COMPARE(a->risk, b->risk);

	if (order != 0 || !x || !y)
		return order;
	order = strcmp(x->path, y->path) ?: build_id_compare(&x->id, &y->id) ?: COMPARE(x->reason, y->reason);
	return order ?: x->kind == MMAP_ANONYMOUS ? COMPARE(x->mappings[0]->pid, y->mappings[0]->pid) : 0;
}

static int compare_weights(const void *left, const void *right)
{
	const struct coverage_gap *a = left, *b = right;

	return COMPARE(b->samples, a->samples) ?: COMPARE(b->frames, a->frames) ?: compare_as_shown(a, b);
}

static void merge_gaps(struct coverage *coverage)
{
	struct coverage_gap *gaps = coverage->gaps, *last = gaps;

	if (coverage->n_gaps == 0)
		return;
	qsort(gaps, coverage->n_gaps, sizeof(*gaps), compare_as_shown);
	for (size_t i = 1; i < coverage->n_gaps; i++) {
		if (compare_as_shown(last, &gaps[i]) != 0) {
			*++last = gaps[i];
			continue;
		}
		last->samples += gaps[i].samples;
		last->as_caller += gaps[i].as_caller;
		last->frames += gaps[i].frames;
	}
	coverage->n_gaps = (size_t)(last - gaps) + 1;
	qsort(gaps, coverage->n_gaps, sizeof(*gaps), compare_weights);
}

int coverage_measure(struct coverage *coverage, struct scan *scan, const struct inventory *inventory,
                     struct places *places, struct symbols *symbols)
{
	_cleanup_free_ struct file_tally *files = calloc(inventory->n_files + 1, sizeof(*files));
	_cleanup_(dwarf_files_done) struct dwarf_files dwarf_files = dwarf_files_make(places);
	_cleanup_(unwinder_freep) struct unwinder *unwinder =
		unwinder_new(&dwarf_files, scan->recording->perfdata->arch);
	struct measurement measurement = {.coverage = coverage,
	                                  .scan = scan,
	                                  .inventory = inventory,
	                                  .places = places,
	                                  .symbols = symbols,
	                                  .unwinder = unwinder,
	                                  .counts_hits = !scan->counted,
	                                  .files = files};
	int r;

	assert(scan->depth >= SCAN_CODE && inventory->scan == scan && !coverage->gaps);

	*coverage = (struct coverage){.samples = scan->counts.sample};
	if (!files || !unwinder)
		return log_oom();
	if (scan->counted && !scan->samples_known)
		return 0;
	r = replay_run(scan, &(struct replay_consumer){.sample = on_sample,
	                                               .userdata = &measurement,
	                                               .wants_user_state = true,
	                                               .once_a_record = true});
	scan->counted = true;
	scan->samples_known = coverage->known = r >= 0;
	if (r < 0)
		return r == -E2BIG ? 0 : r;

	for (size_t i = 0; i < scan->n_mappings; i++)
		measurement.paths_mislead |= mapping_path_misleads(scan->mappings[i]);
	for (size_t i = 0; r >= 0 && i < inventory->n_files; i++)
		r = add_file(&measurement, &inventory->files[i], &files[i]);
	if (r < 0 || add_strays(&measurement) < 0)
		return log_oom();
	merge_gaps(coverage);
	return 0;
}

void coverage_done(struct coverage *coverage)
{
	free(coverage->gaps);
}
