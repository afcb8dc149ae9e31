/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/scan.h"

#define MAX_MAPPINGS (1 << 22)
#define MAX_PIDS (1 << 22) /* the kernel's limit */

/* In a LOST_SAMPLES record: a BPF filter dropped them on purpose. */
#define MISC_FILTERED (1 << 15)

struct scanner {
	struct scan *scan;
	struct perfdata *perfdata;
	struct part *file; /* the one of a series that is being read */
};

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
	if (scanner->file)
		widen_span(&scanner->file->first_time, &scanner->file->last_time, time);
}

static void note_sample_time(struct scanner *scanner, uint64_t time)
{
	widen_span(&scanner->scan->counts.first_sample_time, &scanner->scan->counts.last_sample_time, time);
	note_time(scanner, time);
}

static void count_mmap(struct record_counts *counts, struct mapping *mapping, const struct mmap *mmap)
{
	if (mapping->records++ == 0) {
		mapping->pid = mmap->pid;
		mapping->start = mmap->start;
		mapping->length = mmap->length;
		mapping->offset = mmap->offset;
		mapping->shared = mmap->shared;
	}
	widen_span(&mapping->first_time, &mapping->last_time, mmap->trailer.time);

	if (!mmap_kind_has_id(mapping->kind))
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

static int add_mmap(struct scanner *scanner, const struct part *part, const struct record *record,
                    const struct mmap *mmap)
{
	struct scan *scan = scanner->scan;
	struct mapping *mapping;

	if (mmap->kind == MMAP_OTHER || (mmap->guest && !mmap_kind_has_id(mmap->kind)))
		return 0;
	mapping = scan_find(scan, mmap);
	if (!mapping && scan->n_mappings + scan->n_memory >= MAX_MAPPINGS)
		return perfdata_fail(scanner->perfdata, part, record->offset,
		                     "more than the limit of %d distinct mappings", MAX_MAPPINGS);
	if (!mapping && !(mapping = scan_add(scan, mmap)))
		return -ENOMEM;
	count_mmap(&scan->counts, mapping, mmap);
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

	if (scanner->scan->depth < SCAN_CODE || !mmap_parse_ksymbol(scanner->perfdata, record, &mmap))
		return 0;
	return add_mmap(scanner, part, record, &mmap);
}

static int skip_malformed(struct scanner *scanner, const struct part *part, const struct record *record)
{
	perfdata_warn_malformed(scanner->perfdata, part, record);
	return 0;
}

static void note_sampled(struct scan *scan, uint32_t pid)
{
	scan->sampled_pids[pid % MAX_PIDS / 8] |= 1 << pid % 8;
}

/* A hardware trace has no samples, and can lead through any process. */
bool scan_may_have_sampled(const struct scan *scan, uint32_t pid)
{
	return !scan->sampled_pids || (scan->sampled_pids[pid % MAX_PIDS / 8] >> pid % 8 & 1) ||
	       scan->recording->perfdata->has_feature[FEATURE_AUXTRACE];
}

static int scan_sample(struct scanner *scanner, const struct part *part, const struct record *record)
{
	enum byte_order order = scanner->perfdata->order;
	const struct event *event = events_of_sample(&scanner->perfdata->events, order, record);

	if (!event)
		return 0;
	if (record->size < event->layout.sample_size)
		return skip_malformed(scanner, part, record);
	if (event->layout.sample_time)
		note_sample_time(scanner, load64(order, record->bytes + event->layout.sample_time));
	if (event->layout.sample_pid && scanner->scan->sampled_pids)
		note_sampled(scanner->scan, load32(order, record->bytes + event->layout.sample_pid));
	return 0;
}

static void scan_samples(const struct sample_run *run, void *userdata)
{
	struct scanner *scanner = userdata;
	enum byte_order order = scanner->perfdata->order;
	size_t pid_at = run->count > 0 && scanner->scan->sampled_pids
	                        ? scanner->perfdata->events.list->layout.sample_pid
	                        : 0;

	scanner->scan->counts.records += run->count;
	scanner->scan->counts.sample += run->count;
	note_sample_time(scanner, run->first_time);
	note_sample_time(scanner, run->last_time);
	for (size_t at = 0; pid_at > 0 && at < run->size; at += load16(order, run->bytes + at + 6))
		note_sampled(scanner->scan, load32(order, run->bytes + at + pid_at));
}

static int scan_task(struct scanner *scanner, const struct part *part, const struct record *record)
{
	struct perfdata *perfdata = scanner->perfdata;
	struct trailer trailer;

	if (!events_read_trailer(&perfdata->events, perfdata->order, record, RECORD_HEADER_SIZE + 8,
	                         &trailer))
		return skip_malformed(scanner, part, record);
	note_time(scanner, trailer.time);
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

	if (scanner->perfdata->is_series)
		scanner->file = scanner->perfdata->parts + (part - scanner->perfdata->parts);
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
	default:
		return 0;
	}
}

static void reset_counts(struct mapping **mappings, size_t n_mappings)
{
	for (size_t i = 0; i < n_mappings; i++) {
		if (!mappings[i]->jit)
			mappings[i]->records = mappings[i]->first_time = mappings[i]->last_time = 0;
		mappings[i]->hits = (struct hits){};
	}
}

int scan_run(struct scan *scan)
{
	struct scanner scanner = {.scan = scan, .perfdata = scan->recording->perfdata};
	int r;

	scan->counts = (struct record_counts){};
	scan->counted = scan->samples_known = false;
	reset_counts(scan->mappings, scan->n_mappings);
	reset_counts(scan->memory, scan->n_memory);
	if (scan->depth >= SCAN_CODE && !scan->sampled_pids &&
	    !(scan->sampled_pids = calloc(MAX_PIDS / 8, 1)))
		return recording_log_error(scan->recording, -ENOMEM);

	r = recording_walk_with(scan->recording, &(struct record_walk){.handler = scan_record,
	                                                               .userdata = &scanner,
	                                                               .take_samples = scan_samples});
	scan_sort(scan);
	return r;
}
