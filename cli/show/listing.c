/* SPDX-License-Identifier: GPL-2.0-only */
#include "cli/show/listing.h"

#include "lib/array.h"
#include "lib/log.h"
#include "lib/member.h"

static void row_done(struct listing_row *row)
{
	free(row->json);
	free(row->recorder);
}

void listing_clear(struct listing *listing)
{
	for (size_t i = 0; i < listing->count; i++)
		row_done(&listing->rows[i]);
	free(listing->rows);
	*listing = (struct listing){};
}

int listing_add(json_object *row, void *userdata)
{
	_cleanup_free_ char *json = strdup(json_format(row));
	_cleanup_free_ char *recorder = strdup(member_string(row, "recorder") ?: "");
	struct listing *listing = userdata;

	if (!json || !recorder)
		return log_oom();
	if (!ARRAY_RESERVE(listing->rows, listing->capacity, listing->count + 1))
		return log_oom();
	listing->rows[listing->count++] = (struct listing_row){
		.json = TAKE_PTR(json),
		.recorder = TAKE_PTR(recorder),
		.id = member_u64(row, "id"),
		.faults = member_u64(row, "faults"),
		.missing = member_u64(row, "missing"),
		.counted = member_u64(row, "mmaps") > 0 || member_u64(row, "lost") > 0 ||
	                   member_u64(row, "kernel_faults") > 0,
		.open = member_bool(row, "open"),
	};
	return 0;
}

static void sort(struct listing *listing, int (*compare)(const void *, const void *))
{
	if (listing->count > 0)
		qsort(listing->rows, listing->count, sizeof(*listing->rows), compare);
}

static int compare_harm(const void *left, const void *right)
{
	const struct listing_row *a = left, *b = right;

	return COMPARE(b->faults, a->faults) ?: COMPARE(b->missing, a->missing) ?: strcmp(a->json, b->json);
}

void listing_sort_worst_first(struct listing *listing)
{
	sort(listing, compare_harm);
}

static int compare_recorders(const void *left, const void *right)
{
	const struct listing_row *a = left, *b = right;

	if (a->recorder_first_id != b->recorder_first_id)
		return COMPARE(a->recorder_first_id, b->recorder_first_id);
	return strcmp(a->recorder, b->recorder) ?: COMPARE(a->id, b->id);
}

void listing_sort_by_recorder(struct listing *listing)
{
	/* The first pass brings each recorder's rows together, which shows its first ID. */
	sort(listing, compare_recorders);
	for (size_t first = 0, end; first < listing->count; first = end) {
		end = listing_recorder_end(listing, first);
		for (size_t i = first; i < end; i++)
			listing->rows[i].recorder_first_id = listing->rows[first].id;
	}
	sort(listing, compare_recorders);
}

size_t listing_recorder_end(const struct listing *listing, size_t first)
{
	size_t end = first + 1;

	while (end < listing->count && streq(listing->rows[end].recorder, listing->rows[first].recorder))
		end++;
	return end;
}

/* Returns the index of an open event to stand for a recorder that has counted nothing, or else `end`. */
static size_t find_stand_in(const struct listing *listing, size_t first, size_t end)
{
	size_t found = end;

	for (size_t i = first; i < end; i++) {
		if (listing->rows[i].counted)
			return end;
		if (listing->rows[i].open && found == end)
			found = i;
	}
	return found;
}

size_t listing_drop_idle_events(struct listing *listing)
{
	size_t before = listing->count, kept = 0;

	for (size_t first = 0, end; first < before; first = end) {
		size_t stand_in;

		end = listing_recorder_end(listing, first);
		stand_in = find_stand_in(listing, first, end);
		for (size_t i = first; i < end; i++)
			if (listing->rows[i].counted || i == stand_in)
				listing->rows[kept++] = listing->rows[i];
			else
				row_done(&listing->rows[i]);
	}
	listing->count = kept;
	return before - kept;
}

int listing_get(const struct listing *listing, size_t index, json_object **ret)
{
	*ret = json_tokener_parse(listing->rows[index].json);
	return *ret ? 0 : log_oom();
}

void listing_print_json(const struct listing *listing, const char *key, FILE *out)
{
	fprintf(out, "\"%s\":[", key);
	for (size_t i = 0; i < listing->count; i++)
		fprintf(out, "%s%s", i > 0 ? "," : "", listing->rows[i].json);
	fputc(']', out);
}
