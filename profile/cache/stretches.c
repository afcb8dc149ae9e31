/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/cache/stretches.h"

#include "lib/macro.h"

static int compare_starts(const void *left, const void *right)
{
	const struct stretch *a = left, *b = right;

	return COMPARE(a->from, b->from) ?: COMPARE(!a->file, !b->file);
}

/* A span with a file says that all sightings inside it were of that file, so an unknown one gives way. */
static size_t remove_overlaps(struct stretch *spans, size_t count)
{
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		struct stretch next = spans[i], *last = kept > 0 ? &spans[kept - 1] : NULL;

		if (!last || next.from > last->until) {
			spans[kept++] = next;
		} else if (next.file == last->file) {
			last->until = MAX(last->until, next.until);
		} else if (next.file && last->file) {
			return 0;
		} else if (next.file && last->from >= next.from) {
			/* The unknown span was moved behind a known one, which this one overlaps. */
			kept--;
			i--;
		} else if (next.file) {
			last->until = next.from - 1;
			spans[kept++] = next;
		} else if (next.until > last->until) {
			spans[kept++] = (struct stretch){.from = last->until + 1, .until = next.until};
		}
	}
	return kept;
}

size_t stretches_from_spans(struct stretch *spans, size_t count)
{
	uint64_t earliest = 0;
	size_t kept = 0;

	if (count == 0)
		return 0;
	qsort(spans, count, sizeof(*spans), compare_starts);
	count = remove_overlaps(spans, count);

	/* Each gets the margin on both sides, or half of the gap to its neighbour. */
	for (size_t i = 0; i < count; i++) {
		struct stretch next = spans[i];
		uint64_t gap = i + 1 < count ? (spans[i + 1].from - next.until) / 2 : UINT64_MAX - next.until;

		next.from = MAX(earliest, next.from - MIN(next.from, STAMP_MARGIN_NS));
		next.until += MIN(gap, STAMP_MARGIN_NS);
		earliest = next.until + 1;
		if (!next.file)
			continue;
		if (kept > 0 && spans[kept - 1].file == next.file && spans[kept - 1].until + 1 == next.from)
			spans[kept - 1].until = next.until;
		else
			spans[kept++] = next;
	}
	return kept;
}

const struct captured_file *stretches_find(const struct stretch *stretches, size_t count, uint64_t first,
                                           uint64_t last)
{
	for (size_t i = 0; i < count; i++)
		if (stretches[i].from <= first && last <= stretches[i].until)
			return stretches[i].file;
	return NULL;
}
