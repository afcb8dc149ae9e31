/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/pipeline/record-retention.h"

#include <inttypes.h>

#include "lib/log.h"
#include "profile/cache/trim.h"

/* perf removes a part as it closes a later one, and we hear of the two in either order. */
#define SPARE_PARTS 2

struct retained_part {
	LIST_ENTRY(retained_part) link;
	char *path;
	char name[JIT_NAME_SIZE]; /* see jit_store_name_recording() */
	size_t n_ids;
	struct build_id ids[]; /* of its JITs' symbol files */
};

static void retained_part_free(struct retained_part *part)
{
	LIST_REMOVE(part, link);
	free(part->path);
	free(part);
}

static void keep_newest(struct retention *retention, uint64_t count)
{
	uint64_t seen = 0;

	for (struct retained_part *part = LIST_FIRST(&retention->parts), *next; part; part = next) {
		next = LIST_NEXT(part, link);
		if (++seen > count)
			retained_part_free(part);
	}
}

static void mark_needed(const struct retention *retention, const struct analysis *analysis)
{
	for (size_t i = 0; i < analysis->inventory.n_files; i++) {
		const struct needed_file *file = &analysis->inventory.files[i];

		cache_mark_needed(retention->cache, &file->id);
		for (size_t j = 0; j < file->n_mappings; j++)
			cache_mark_needed(retention->cache, &file->mappings[j]->new_id);
	}
	cache_mark_needed(retention->cache, &analysis->inventory.vdso);
}

void retention_add(struct retention *retention, const char *path, const struct analysis *analysis)
{
	const struct scan *scan = &analysis->scan;
	struct retained_part *part;

	if (retention->cache && retention->max_bytes > 0)
		mark_needed(retention, analysis);
	if (!retention->cache || retention->max_parts == 0)
		return;
	part = calloc(1, sizeof(*part) + scan->n_jits * sizeof(*part->ids));
	if (!part)
		return;
	part->path = strdup(path);
	jit_store_name_recording(scan, part->name);
	for (size_t i = 0; i < scan->n_jits; i++)
		if (scan->jits[i]->new_id.size > 0)
			part->ids[part->n_ids++] = scan->jits[i]->new_id;
	LIST_INSERT_HEAD(&retention->parts, part, link);

	/* An older one has been moved away, and keeps its names. */
	keep_newest(retention, retention->max_parts + SPARE_PARTS);
}

static bool is_needed_elsewhere(const struct retention *retention, const struct retained_part *removed,
                                const struct build_id *id)
{
	const struct retained_part *part;

	LIST_FOREACH(part, &retention->parts, link)
		for (size_t i = 0; part != removed && i < part->n_ids; i++)
			if (build_id_compare(&part->ids[i], id) == 0)
				return true;
	return false;
}

void retention_remove(struct retention *retention, const char *path)
{
	struct retained_part *part;

	LIST_FOREACH(part, &retention->parts, link)
		if (part->path && streq(part->path, path))
			break;
	if (!part)
		return;
	jit_store_forget(retention->cache, part->name);
	for (size_t i = 0; i < part->n_ids; i++)
		if (!is_needed_elsewhere(retention, part, &part->ids[i]))
			cache_remove_id(retention->cache, &part->ids[i]);
	retained_part_free(part);
}

bool retention_trim(struct retention *retention, struct id128 run, int64_t ended_ns)
{
	struct cache_trimmed trimmed;

	if (!retention->cache || retention->max_bytes == 0)
		return false;
	trimmed = cache_trim(retention->cache, retention->max_bytes, ended_ns, ID128_TO_HEX(run));
	if (trimmed.n_removed > 0)
		log_info("Removed %zu of the longest unneeded files from the cache, %" PRIu64
		         " KiB in all, to keep its limit.",
		         trimmed.n_removed, trimmed.bytes_freed >> 10);
	if (trimmed.bytes_left > retention->max_bytes)
		log_warning("The cache takes %" PRIu64
		            " MiB, since the newest recording needs more than its limit.",
		            (trimmed.bytes_left >> 20) + 1);
	return trimmed.n_removed > 0;
}

void retention_done(struct retention *retention)
{
	keep_newest(retention, 0);
}
