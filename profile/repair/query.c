/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/repair/query.h"

struct walk {
	struct scan *scan;
	mapping_record_handler handler;
	void *userdata;
	int result;
};

static int walk_record(const struct part *part, const struct record *record, void *userdata)
{
	struct walk *walk = userdata;
	struct mapping *mapping;
	struct mmap mmap;
	int r;

	if (record->type != PERF_RECORD_MMAP2)
		return 0;
	r = mmap_parse(walk->scan->recording->perfdata, part, record, &mmap);
	if (r < 0)
		return r;
	mapping = scan_find(walk->scan, &mmap);
	if (!mapping || !mapping->in_query)
		return 0;

	walk->result = walk->handler(mapping, &mmap, walk->userdata);
	return walk->result < 0;
}

int id_query_walk(struct id_query *query, mapping_record_handler handler, void *userdata)
{
	struct walk walk = {.scan = query->scan, .handler = handler, .userdata = userdata};
	int r = recording_walk(query->scan->recording, NULL, walk_record, &walk);

	return r < 0 ? r : MIN(walk.result, 0);
}
