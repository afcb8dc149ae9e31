/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/cache/captured.h"

#include "lib/array.h"
#include "lib/clock.h"
#include "lib/log.h"
#include "profile/cache/captured-entries.h"

/* Each record of a file has to walk past the pieces of its mapping. */
#define MAX_PIECES 4096

struct captured_version {
	uint64_t serial;
	struct captured_file file;
	const struct captured_file *content; /* the first version that is equal to this one */
};

static const struct captured_file contested = {.contested = true};

/*
 * The kernel numbers the events of one boot. A recording that `record` did not finish names no boot, and is
 * taken for one of this boot unless its file is older.
 */
static bool is_run_of(const struct index_entry *header, void *userdata)
{
	const struct scan *scan = userdata;
	struct perfdata *perfdata = scan->recording->perfdata;
	struct id128 boot = perfdata->stats.boot;

	if (header->header.event == 0 || !events_have_id(&perfdata->events, header->header.event) ||
	    (scan->counts.first_time != 0 && scan->counts.first_time + LISTING_MARGIN_NS < header->from))
		return false;
	if (!id128_is_null(boot))
		return id128_equal(boot, header->header.boot);
	return boot_id_is_current(header->header.boot) ==
	       (statx_ns(scan->recording->status.stx_mtime) >= boot_time_ns());
}

static int compare_entries(const void *left, const void *right)
{
	const struct index_entry *a = left, *b = right;

	return COMPARE(a->kind, b->kind) ?: COMPARE(a->path, b->path) ?: COMPARE(a->pid, b->pid);
}

const struct index_entry *captured_next_entry(const struct captured *captured, const struct index_entry *key,
                                              const struct index_entry *previous)
{
	size_t at = previous
	                    ? (size_t)(previous - captured->entries) + 1
	                    : ARRAY_COUNT_BELOW(captured->entries, captured->n_entries, key, compare_entries);

	return at < captured->n_entries && compare_entries(&captured->entries[at], key) == 0
	               ? &captured->entries[at]
	               : NULL;
}

/* The copy of a debug file is no part of the content. Those that have one sort first. */
static int compare_contents(const void *left, const void *right)
{
	const struct captured_version *a = *(struct captured_version *const *)left,
				      *b = *(struct captured_version *const *)right;

	if (!a->file.has_copy || !b->file.has_copy)
		return COMPARE(a->file.has_copy, b->file.has_copy) ?: COMPARE(a->serial, b->serial);
	return memcmp(&a->file.hash, &b->file.hash, sizeof(a->file.hash))
	               ?: COMPARE(b->file.has_debug_copy, a->file.has_debug_copy);
}

static int unite_equal_versions(struct captured *captured)
{
	_cleanup_free_ struct captured_version **sorted =
		calloc(captured->n_versions + 1, sizeof(struct captured_version *));

	if (!sorted)
		return -ENOMEM;
	for (size_t i = 0; i < captured->n_versions; i++)
		sorted[i] = &captured->versions[i];
	qsort(sorted, captured->n_versions, sizeof(struct captured_version *), compare_contents);
	for (size_t i = 0; i < captured->n_versions; i++) {
		const struct captured_file *file = &sorted[i]->file,
					   *before = i > 0 ? sorted[i - 1]->content : NULL;
		bool equal = before && before->has_copy &&
		             memcmp(&before->hash, &file->hash, sizeof(file->hash)) == 0;

		sorted[i]->content = equal ? before : file;
	}
	return 0;
}

static int read_index(struct captured *captured)
{
	const struct events *events = &captured->scan->recording->perfdata->events;
	int r = index_read(captured->run->index, &captured->entries, &captured->n_entries);

	if (r < 0)
		return r;
	captured->header = captured->entries[0];
	if (captured->header.header.clock != (events->use_clock_id ? events->clock_id : -1))
		return -EXDEV;
	qsort(captured->entries, captured->n_entries, sizeof(*captured->entries), compare_entries);

	captured->stretches = calloc(captured->n_entries, sizeof(*captured->stretches));
	captured->versions = calloc(captured->n_entries, sizeof(*captured->versions));
	if (!captured->stretches || !captured->versions)
		return -ENOMEM;
	for (size_t i = 0; i < captured->n_entries; i++) {
		const struct index_entry *entry = &captured->entries[i];

		if (entry->kind != INDEX_VERSION || entry->version.status > ELFID_TOO_LONG)
			continue;
		captured->versions[captured->n_versions++] = (struct captured_version){
			.serial = entry->serial,
			.file.status = entry->version.status,
			.file.id = build_id_make(entry->version.id.bytes, entry->version.id.size),
			.file.has_copy = entry->version.has_copy,
			.file.has_debug_copy = entry->version.has_debug_copy,
			.file.hash = entry->version.hash,
			.file.debug_hash = entry->version.debug_hash,
		};
	}
	qsort(captured->versions, captured->n_versions, sizeof(*captured->versions), compare_u64);
	return unite_equal_versions(captured);
}

static const struct captured_file *find_content(const struct captured *captured, uint64_t serial)
{
	const struct captured_version *version =
		bsearch(&serial, captured->versions, captured->n_versions, sizeof(*version), compare_u64);

	return version ? version->content : NULL;
}

static bool is_copy_with_id(const struct captured_file *file, const struct build_id *id)
{
	return file && file->has_copy && build_id_compare(&file->id, id) == 0;
}

/* What a sighting says about the mapping's records; NULL if nothing. */
static const struct captured_file *sighted_content(const struct captured *captured,
                                                   const struct index_entry *entry,
                                                   const struct mapping *mapping)
{
	const struct captured_file *file = find_content(captured, entry->serial);

	if (mapping->had_id)
		return is_copy_with_id(file, &mapping->id) ? file : NULL;
	return entry->sighting.proven ? file : NULL;
}

static uint64_t distance(const struct index_entry *entry, uint64_t first, uint64_t last)
{
	return entry->from > last ? entry->from - last : first > entry->until ? first - entry->until : 0;
}

/* Fills `captured->stretches` for the records that the kernel wrote. */
static size_t find_stretches(const struct captured *captured, const struct mapping *mapping)
{
	const struct index_entry key = {.kind = INDEX_SPAN, .path = index_path_key(mapping->path)};
	size_t count = 0;

	for (const struct index_entry *span = NULL; (span = captured_next_entry(captured, &key, span));) {
		const struct captured_file *file = sighted_content(captured, span, mapping);

		if (memcmp(&span->sighting.file, &mapping->file, sizeof(mapping->file)) != 0)
			continue;
		if (span->from <= span->until &&
		    (mapping->first_time == 0 ||
		     distance(span, mapping->first_time, mapping->last_time) <= STAMP_MARGIN_NS))
			captured->stretches[count++] =
				(struct stretch){.from = span->from, .until = span->until, .file = file};
	}
	/* Records with no time could be in any span, or among those that were not seen. */
	if (mapping->first_time == 0 && (count != 1 || captured->header.header.lossy))
		return 0;
	count = stretches_from_spans(captured->stretches, count);
	if (mapping->first_time == 0 && count == 1)
		captured->stretches[0].from = 0;
	return count;
}

/*
 * Gives the serial of the version that the record's own process had mapped there, or 0. The device is left
 * aside, since /proc and the kernel's records can differ in it on an overlay.
 */
static uint64_t find_mapped(const struct captured *captured, const struct mapping *mapping,
                            const struct mmap *record)
{
	const struct index_entry key = {
		.kind = INDEX_MAPPED, .path = index_path_key(mapping->path), .pid = record->pid};
	uint64_t time = record->trailer.time ?: captured->first_time, serial = 0;
	uint64_t margin = record->synthesized ? LISTING_MARGIN_NS : STAMP_MARGIN_NS;

	for (const struct index_entry *entry = NULL; (entry = captured_next_entry(captured, &key, entry));) {
		const struct captured_file *file = sighted_content(captured, entry, mapping);

		if (record->start < entry->sighting.start || record->start >= entry->sighting.end ||
		    (time != 0 && distance(entry, time, time) > margin) ||
		    (!mapping->had_id &&
		     (uint32_t)entry->sighting.file.inode != (uint32_t)mapping->file.inode))
			continue;
		if (!file || (serial != 0 && find_content(captured, serial) != file))
			return 0;
		serial = entry->serial;
	}
	return serial;
}

/* Returns the only content that had the mapping's ID at its path, or NULL, or `contested`. */
static const struct captured_file *find_by_id(const struct captured *captured, const struct mapping *mapping)
{
	const struct index_entry key = {.kind = INDEX_VERSION, .path = index_path_key(mapping->path)};
	const struct captured_file *found = NULL;

	for (const struct index_entry *entry = NULL; (entry = captured_next_entry(captured, &key, entry));) {
		const struct captured_file *file = find_content(captured, entry->serial);

		if (!is_copy_with_id(file, &mapping->id))
			continue;
		if (found && found != file)
			return &contested;
		found = file;
	}
	return found;
}

static bool may_be_known(const struct captured *captured, const struct mapping *mapping)
{
	return captured && captured->n_entries > 0 && mapping->kind == MMAP_FILE && !mapping->guest &&
	       !mapping->plain && mapping->records > 0;
}

const struct captured_file *captured_find_file(const struct captured *captured, const struct mapping *mapping)
{
	if (!may_be_known(captured, mapping))
		return NULL;
	if (mapping->variant != 0)
		return find_content(captured, mapping->variant);
	if (mapping->sorter)
		return &contested;
	if (mapping->had_id)
		return find_by_id(captured, mapping);
	if (mapping->synthesized)
		return find_content(captured, find_mapped(captured, mapping,
		                                          &(struct mmap){.pid = mapping->pid,
		                                                         .start = mapping->start,
		                                                         .synthesized = true}));
	return stretches_find(captured->stretches, find_stretches(captured, mapping), mapping->first_time,
	                      mapping->last_time);
}

static void answer_with(struct mapping *mapping, const struct captured_file *file, enum origin origin)
{
	if (file && file->status == ELFID_FOUND)
		mapping_set_id(mapping, origin, &file->id);
	else if (file)
		mapping_block(mapping, elfid_reason(&(struct elfid){.status = file->status}));
}

/*
 * Gives each stretch a piece of the mapping, and so each gap between two. Pieces are cut off from the end.
 * With an `origin`, they are answered too.
 */
static int split(const struct captured *captured, struct mapping *mapping, size_t count, enum origin origin)
{
	uint64_t cut = mapping->last_time + 1;

	for (size_t i = count <= MAX_PIECES ? count : 0; i-- > 0;) {
		const struct stretch *stretch = &captured->stretches[i];
		struct mapping *piece = mapping;

		if (stretch->from >= cut || stretch->until < mapping->first_time)
			continue;
		if (stretch->until < cut - 1 && !scan_split(captured->scan, mapping, stretch->until + 1))
			return log_oom();
		cut = stretch->from;
		if (cut > mapping->first_time)
			piece = scan_split(captured->scan, mapping, cut);
		if (!piece)
			return log_oom();
		if (origin != ORIGIN_NONE)
			answer_with(piece, stretch->file, origin);
	}
	return 0;
}

/*
 * For records whose ID and path stood for several contents. The watcher notes each process once it has met
 * the second content. Before that, the time tells.
 */
static uint64_t find_variant(const struct mapping *mapping, const struct mmap *record, const void *captured)
{
	const struct index_entry key = {.kind = INDEX_SPAN, .path = index_path_key(mapping->path)};
	uint64_t time = record->trailer.time, serial = find_mapped(captured, mapping, record);

	if (serial != 0 || time == 0)
		return serial;
	for (const struct index_entry *span = NULL; (span = captured_next_entry(captured, &key, span));) {
		const struct captured_file *file = sighted_content(captured, span, mapping);

		if (!file || distance(span, time, time) > STAMP_MARGIN_NS)
			continue;
		if (serial != 0 && find_content(captured, serial) != file)
			return 0;
		serial = span->serial;
	}
	return serial;
}

/* Where IDs tell the versions apart, the split is left to the origins, of which others may know better. */
static int split_by_content(struct captured *captured)
{
	struct scan *scan = captured->scan;
	size_t before = scan->n_mappings;
	bool sorted = false;

	captured->first_time = scan->counts.first_time;
	captured->sorter = (struct record_sorter){.variant_of = find_variant, .userdata = captured};
	for (size_t i = 0; i < before; i++) {
		struct mapping *mapping = scan->mappings[i];
		bool needed = false;
		size_t count;
		int r;

		if (!may_be_known(captured, mapping))
			continue;
		if (mapping->had_id && find_by_id(captured, mapping) == &contested) {
			scan_split_by(mapping, &captured->sorter);
			sorted = true;
		}
		if (mapping->had_id || mapping->synthesized || mapping->first_time == 0)
			continue;
		count = find_stretches(captured, mapping);
		for (size_t j = 0; j < count; j++)
			needed |= captured->stretches[j].file->status != ELFID_FOUND &&
			          captured->stretches[j].file->status != ELFID_NOT_ELF;
		r = needed ? split(captured, mapping, count, ORIGIN_NONE) : 0;
		if (r < 0)
			return r;
	}
	return scan->n_mappings == before && !sorted ? 0 : scan_run(scan);
}

int captured_answer(const struct captured *captured, struct id_query *query, enum origin origin)
{
	for (size_t i = 0; i < query->n_mappings; i++) {
		struct mapping *mapping = query->mappings[i];
		const struct captured_file *file = captured_find_file(captured, mapping);
		int r;

		if (file) {
			answer_with(mapping, file, origin);
		} else if (captured_is_unreachable(captured, mapping)) {
			mapping_block(mapping, REASON_UNREADABLE);
		} else if (may_be_known(captured, mapping) && !mapping->synthesized &&
		           mapping->first_time != 0) {
			r = split(captured, mapping, find_stretches(captured, mapping), origin);
			if (r < 0)
				return r;
		}
	}
	return 0;
}

bool captured_is_unreachable(const struct captured *captured, const struct mapping *mapping)
{
	const struct index_entry key = {.kind = INDEX_UNREACHABLE, .path = index_path_key(mapping->path)};

	return captured && captured_next_entry(captured, &key, NULL);
}

int captured_open(struct cache *cache, const struct capture_run *run, struct scan *scan,
                  struct captured **ret)
{
	_cleanup_(captured_freep) struct captured *captured = malloc(sizeof(*captured));
	int r = 0;

	if (!captured)
		return log_oom();
	*captured = (struct captured){.cache = cache, .scan = scan, .own_run = CAPTURE_RUN_INIT};
	captured->run = run ?: &captured->own_run;

	if (!run)
		r = capture_run_find(cache, is_run_of, scan, &captured->own_run);
	if (r >= 0)
		r = read_index(captured);
	if (r == -ENOMEM)
		return log_oom();
	if (r < 0 && r != -ENOENT)
		log_debug_errno(r, "Cannot use what was captured for %s: %m", scan->recording->name);
	if (r < 0)
		captured->n_entries = 0;

	r = split_by_content(captured);
	if (r < 0)
		return r;
	*ret = TAKE_PTR(captured);
	return 0;
}

void captured_free(struct captured *captured)
{
	if (!captured)
		return;
	capture_run_close(&captured->own_run);
	free(captured->entries);
	free(captured->versions);
	free(captured->stretches);
	free(captured);
}
