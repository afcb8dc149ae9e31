/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/scan.h"

#include <search.h>

#include "lib/array.h"
#include "profile/recording/timeline.h"

#define MAX_MAPPINGS (1 << 22)

/* In a LOST_SAMPLES record: a BPF filter dropped them on purpose. */
#define MISC_FILTERED (1 << 15)

struct scanner {
	struct scan *scan;
	struct perfdata *perfdata;
	struct timeline *timeline; /* NULL unless samples are counted */
	uint64_t time;
};

/* Each process's synthesized records are looked up in that process, and a guest kernel goes by its pid. */
static uint32_t owner(const struct mapping *mapping)
{
	bool matters = mapping->guest ? mapping->kind != MMAP_FILE : mapping->synthesized;

	if (mapping->kind == MMAP_ANONYMOUS)
		return mapping->pid;
	return matters && !mapping->had_id && (mapping->guest || !mapping->plain) ? mapping->pid : 0;
}

static unsigned flavour(const struct mapping *mapping)
{
	return mapping->kind << 4 | mapping->plain << 3 | mapping->guest << 2 | mapping->had_id << 1 |
	       mapping->synthesized;
}

static int compare_keys(const void *left, const void *right)
{
	const struct mapping *a = left, *b = right;
	int order = COMPARE(a->file.inode, b->file.inode) ?: COMPARE(flavour(a), flavour(b));

	order = order ?: memcmp(&a->file, &b->file, sizeof(a->file));
	order = order ?: COMPARE(owner(a), owner(b));
	if (order == 0 && a->had_id)
		order = build_id_compare(&a->id, &b->id);
	return order ?: strcmp(a->path, b->path);
}

/* The parts of a split mapping share their key, and each has a span of time to itself. */
static int compare_with_node(const void *left, const void *right)
{
	const struct mapping *key = left, *node = right;
	int order = compare_keys(key, node);

	if (order != 0)
		return order;
	if (key->from_time < node->from_time)
		return -1;
	return node->later && key->from_time >= node->later->from_time;
}

static int compare_paths(const void *left, const void *right)
{
	const struct mapping *a = *(struct mapping *const *)left, *b = *(struct mapping *const *)right;

	return strcmp(a->path, b->path) ?: compare_keys(a, b) ?: COMPARE(a->from_time, b->from_time);
}

static struct mapping make_key(const struct mmap *mmap)
{
	if (!mmap_kind_has_id(mmap->kind))
		return (struct mapping){
			.path = mmap->kind == MMAP_ANONYMOUS ? "//anon" : mmap->path,
			.pid = mmap->pid,
			.kind = mmap->kind,
		};
	return (struct mapping){
		.path = mmap->path,
		.file = mmap->file,
		.synthesized = mmap->synthesized,
		.pid = mmap->pid,
		.id = mmap->id,
		.kind = mmap->kind,
		.plain = mmap->plain,
		.guest = mmap->guest,
		.had_id = mmap->id.size > 0,
	};
}

struct mapping *scan_find_twin(const struct scan *scan, const struct mapping *mapping)
{
	struct mapping **node = tfind(mapping, &scan->tree, compare_with_node);

	return node ? *node : NULL;
}

struct mapping *scan_find(struct scan *scan, const struct mmap *mmap)
{
	struct mapping **recent = &scan->recent[(mmap->file.inode + mmap->id.bytes[0]) % RECENT_MAPPINGS];
	struct mapping key = make_key(mmap);

	key.from_time = mmap->trailer.time;
	if (!*recent || compare_with_node(&key, *recent) != 0)
		*recent = scan_find_twin(scan, &key);
	return *recent;
}

/* The copy is not in the tree yet. */
static struct mapping *append_copy(struct scan *scan, const struct mapping *model)
{
	size_t path_size = strlen(model->path) + 1;
	struct mapping *mapping;

	if (!ARRAY_RESERVE(scan->mappings, scan->mappings_room, scan->n_mappings + 1) ||
	    !ARRAY_RESERVE(scan->memory, scan->memory_room, scan->n_memory + 1))
		return NULL;
	mapping = malloc(sizeof(*mapping) + path_size);
	if (!mapping)
		return NULL;
	*mapping = *model;
	mapping->path = memcpy(mapping + 1, model->path, path_size);
	if (mmap_kind_has_id(mapping->kind))
		scan->mappings[scan->n_mappings++] = mapping;
	else
		scan->memory[scan->n_memory++] = mapping;
	return mapping;
}

struct mapping *scan_split(struct scan *scan, struct mapping *mapping, uint64_t time)
{
	struct mapping *later = append_copy(scan, mapping);

	if (!later)
		return NULL;
	mapping_set_id(later, ORIGIN_NONE, &(struct build_id){});
	later->blocked = false;
	later->from_time = time;
	mapping->later = later;
	return tsearch(later, &scan->tree, compare_with_node) ? later : NULL;
}

static void widen_span(uint64_t *first, uint64_t *last, uint64_t time)
{
	if (time == 0)
		return;
	if (*first == 0 || time < *first)
		*first = time;
	*last = MAX(*last, time);
}

static void note_time(struct scanner *scanner, uint64_t time)
{
	widen_span(&scanner->scan->counts.first_time, &scanner->scan->counts.last_time, time);
	scanner->time = time;
}

static void count_mmap(struct record_counts *counts, struct mapping *mapping, const struct mmap *mmap)
{
	if (mapping->records++ == 0) {
		mapping->pid = mmap->pid;
		mapping->start = mmap->start;
		mapping->shared = mmap->shared;
	}
	widen_span(&mapping->first_time, &mapping->last_time, mmap->trailer.time);

	if (!mmap_kind_has_id(mmap->kind))
		return;
	if (mmap->plain) {
		counts->plain++;
		return;
	}
	counts->eligible++;
	counts->eligible_from_kernel += !mmap->synthesized;
	if (mmap->id.size == 0)
		*(mmap->synthesized ? &counts->missing_synthesized : &counts->missing_from_kernel) += 1;
}

static bool is_tracked(const struct scan *scan, const struct mmap *mmap)
{
	return mmap_kind_has_id(mmap->kind) ||
	       (mmap->kind != MMAP_OTHER && !mmap->guest && scan->depth == SCAN_SAMPLES_ALL);
}

static int add_mmap(struct scanner *scanner, const struct part *part, const struct record *record,
                    const struct mmap *mmap)
{
	struct scan *scan = scanner->scan;
	struct mapping *mapping = NULL;
	struct step *step;

	if (is_tracked(scan, mmap) && !(mapping = scan_find(scan, mmap))) {
		struct mapping key = make_key(mmap);

		if (scan->n_mappings + scan->n_memory >= MAX_MAPPINGS)
			return perfdata_fail(scanner->perfdata, part, record->offset,
			                     "more than the limit of %d distinct mappings", MAX_MAPPINGS);
		mapping = append_copy(scan, &key);
		if (!mapping || !tsearch(mapping, &scan->tree, compare_with_node))
			return -ENOMEM;
	}
	if (mapping)
		count_mmap(&scan->counts, mapping, mmap);
	if (!scanner->timeline || mmap->guest)
		return 0;

	if (mapping && scan->depth == SCAN_SAMPLES_MISSING && (mapping->had_id || mapping->plain))
		mapping = NULL;
	step = timeline_add(scanner->timeline, mmap->trailer.time);
	step->kind = STEP_MAP;
	step->pid = mmap->in_kernel ? KERNEL_PID : mmap->pid;
	step->value = mmap->start;
	step->end = mmap->start + MIN(mmap->length, UINT64_MAX - mmap->start);
	step->hits = mapping ? &mapping->hits : NULL;
	return 0;
}

static int scan_mmap(struct scanner *scanner, const struct part *part, const struct record *record)
{
	struct mmap mmap;

	if (mmap_parse(scanner->perfdata, part, record, &mmap) < 0)
		return 0;
	note_time(scanner, mmap.trailer.time);
	return add_mmap(scanner, part, record, &mmap);
}

static int scan_ksymbol(struct scanner *scanner, const struct part *part, const struct record *record)
{
	struct mmap mmap;

	if (scanner->scan->depth != SCAN_SAMPLES_ALL || !mmap_parse_ksymbol(scanner->perfdata, record, &mmap))
		return 0;
	return add_mmap(scanner, part, record, &mmap);
}

static int skip_malformed(struct scanner *scanner, const struct part *part, const struct record *record)
{
	perfdata_warn_malformed(scanner->perfdata, part, record);
	return 0;
}

static int scan_sample(struct scanner *scanner, const struct part *part, const struct record *record)
{
	unsigned cpumode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct sample sample;
	struct step *step;

	if (!events_read_sample(&scanner->perfdata->events, scanner->perfdata->order, record, &sample))
		return skip_malformed(scanner, part, record);
	note_time(scanner, sample.time);
	if (!scanner->timeline || !sample.located ||
	    (cpumode != PERF_RECORD_MISC_USER && cpumode != PERF_RECORD_MISC_KERNEL))
		return 0;

	step = timeline_add(scanner->timeline, sample.time);
	step->kind = cpumode == PERF_RECORD_MISC_USER ? STEP_USER_SAMPLE : STEP_KERNEL_SAMPLE;
	step->pid = sample.pid;
	step->value = sample.ip;
	if (scanner->scan->depth == SCAN_SAMPLES_ALL)
		timeline_set_callers(scanner->timeline, step, scanner->perfdata->order, &sample);
	return 0;
}

static void count_samples(const struct sample_run *run, void *userdata)
{
	struct scanner *scanner = userdata;

	scanner->scan->counts.records += run->count;
	scanner->scan->counts.sample += run->count;
	note_time(scanner, run->first_time);
	note_time(scanner, run->last_time);
}

/* COMM, FORK and EXIT begin with the pid. The last two go on with the parent's. */
static int scan_task(struct scanner *scanner, const struct part *part, const struct record *record)
{
	enum byte_order order = scanner->perfdata->order;
	struct trailer trailer;
	struct step *step;

	if (!events_read_trailer(&scanner->perfdata->events, order, record, RECORD_HEADER_SIZE + 8, &trailer))
		return skip_malformed(scanner, part, record);
	note_time(scanner, trailer.time);
	if (!scanner->timeline ||
	    (record->type == PERF_RECORD_COMM && !(record->misc & PERF_RECORD_MISC_COMM_EXEC)))
		return 0;

	step = timeline_add(scanner->timeline, trailer.time);
	step->pid = load32(order, record->bytes + RECORD_HEADER_SIZE);
	step->value = load32(order, record->bytes + RECORD_HEADER_SIZE + 4);
	if (record->type == PERF_RECORD_EXIT)
		step->kind = STEP_EXIT;
	else if (record->type == PERF_RECORD_COMM ||
	         ((record->misc & PERF_RECORD_MISC_FORK_EXEC) && step->pid != step->value))
		step->kind = STEP_EXEC;
	else
		step->kind = STEP_FORK;
	return 0;
}

static int add_lost(struct scanner *scanner, const struct part *part, const struct record *record, size_t at,
                    uint64_t *sum)
{
	if (record->size < at + 8)
		return skip_malformed(scanner, part, record);
	if (!(record->misc & MISC_FILTERED))
		*sum += load64(scanner->perfdata->order, record->bytes + at);
	return 0;
}

static int scan_record(const struct part *part, const struct record *record, void *userdata)
{
	struct scanner *scanner = userdata;
	struct record_counts *counts = &scanner->scan->counts;

	if (scanner->scan->depth == SCAN_HEAD && (!record->early || record->type == RECORD_FINISHED_INIT)) {
		counts->head_ended = true;
		return 1;
	}

	counts->records++;
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		counts->sample++;
		return scan_sample(scanner, part, record);
	case PERF_RECORD_MMAP:
		counts->mmap++;
		return scan_mmap(scanner, part, record);
	case PERF_RECORD_MMAP2:
		counts->mmap2++;
		return scan_mmap(scanner, part, record);
	case PERF_RECORD_KSYMBOL:
		return scan_ksymbol(scanner, part, record);
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return scan_task(scanner, part, record);
	case PERF_RECORD_NAMESPACES:
		counts->namespaces++;
		return 0;
	case PERF_RECORD_LOST:
		counts->lost++;
		return add_lost(scanner, part, record, RECORD_HEADER_SIZE + 8, &counts->lost_by_rings);
	case PERF_RECORD_LOST_SAMPLES:
		counts->lost_samples++;
		return add_lost(scanner, part, record, RECORD_HEADER_SIZE, &counts->lost_by_events);
	case RECORD_FINISHED_ROUND:
		if (scanner->timeline && scanner->perfdata->n_parts == 1)
			timeline_end_round(scanner->timeline);
		return 0;
	default:
		return 0;
	}
}

static void reset_counts(struct mapping **mappings, size_t n_mappings)
{
	for (size_t i = 0; i < n_mappings; i++) {
		mappings[i]->records = mappings[i]->first_time = mappings[i]->last_time = 0;
		mappings[i]->hits = (struct hits){};
	}
}

int scan_run(struct scan *scan)
{
	_cleanup_(timeline_done) struct timeline timeline = {};
	struct scanner scanner = {.scan = scan, .perfdata = scan->recording->perfdata};
	struct record_walk walk = {scan_record, &scanner, count_samples};
	int r;

	scan->counts = (struct record_counts){};
	reset_counts(scan->mappings, scan->n_mappings);
	reset_counts(scan->memory, scan->n_memory);
	if (scan->depth >= SCAN_SAMPLES_MISSING) {
		r = timeline_init(&timeline);
		if (r < 0)
			return recording_log_error(scan->recording, r);
		scanner.timeline = &timeline;
		walk = (struct record_walk){scan_record, &scanner, .time = &scanner.time};
	}

	r = recording_walk_with(scan->recording, &walk);
	if (r < 0)
		return r;
	if (scanner.timeline)
		timeline_finish(&timeline);
	scan->samples_known = scanner.timeline && !timeline.failed;
	scan->samples_exact = scan->samples_known && !timeline.inexact;
	if (scan->depth == SCAN_SAMPLES_ALL) {
		scan->stray_user_samples = timeline.spaces.stray_user.samples;
		scan->stray_kernel_samples = timeline.spaces.stray_kernel.samples;
	}
	if (scan->n_mappings > 0)
		qsort(scan->mappings, scan->n_mappings, sizeof(struct mapping *), compare_paths);
	return 0;
}

static bool is_jit_memory(const struct mapping *mapping)
{
	if (mapping->kind != MMAP_FILE || mapping->id.size > 0)
		return false;
	switch (mapping->reason) {
	case REASON_PAGE_NOT_CACHED:
	case REASON_NOTE_OUT_OF_REACH:
	case REASON_ID_TOO_LONG:
	case REASON_NO_ID:
		return false; /* Somebody has read it, and it was ELF. */
	case REASON_SHARED_MEMORY:
		return true;
	default:
		return path_suggests_memory(mapping->path, mapping->shared) ||
		       (mapping->shared && mapping->reason == REASON_NOT_ELF);
	}
}

static void uncount(struct record_counts *counts, const struct mapping *mapping)
{
	if (mapping->plain) {
		counts->plain -= mapping->records;
		return;
	}
	counts->eligible -= mapping->records;
	if (mapping->synthesized) {
		counts->missing_synthesized -= mapping->records;
	} else {
		counts->eligible_from_kernel -= mapping->records;
		counts->missing_from_kernel -= mapping->records;
	}
}

int scan_set_aside_jit(struct scan *scan)
{
	size_t kept = 0;

	if (!ARRAY_RESERVE(scan->memory, scan->memory_room, scan->n_memory + scan->n_mappings))
		return -ENOMEM;
	for (size_t i = 0; i < scan->n_mappings; i++) {
		struct mapping *mapping = scan->mappings[i];

		if (!is_jit_memory(mapping)) {
			scan->mappings[kept++] = mapping;
			continue;
		}
		uncount(&scan->counts, mapping);
		tdelete(mapping, &scan->tree, compare_with_node);
		mapping->kind = MMAP_ANONYMOUS;
		scan->memory[scan->n_memory++] = mapping;
	}
	scan->n_mappings = kept;
	return 0;
}

static void keep(void *mapping)
{
}

void scan_done(struct scan *scan)
{
	tdestroy(scan->tree, keep);
	for (size_t i = 0; i < scan->n_mappings; i++)
		free(scan->mappings[i]);
	for (size_t i = 0; i < scan->n_memory; i++)
		free(scan->memory[i]);
	free(scan->mappings);
	free(scan->memory);
}
