/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/repair/withhold.h"

#include "lib/fileid/rule.h"
#include "lib/log.h"
#include "profile/repair/id-table.h"

/* The mappings of one path. */
struct versions {
	struct mapping **mappings;
	size_t n;
};

/* The ledger says `version-not-read` only of a version that is no longer at its path. */
static bool is_left(const struct mapping *mapping)
{
	return mapping_has_identity(mapping) && mapping->records > 0 && mapping->id.size == 0 &&
	       mapping->reason != REASON_VERSION_NOT_READ && !mapping->aliased;
}

static bool is_partly_repaired(struct versions versions)
{
	bool left = false, repaired = false;

	for (size_t i = 0; i < versions.n; i++) {
		left |= is_left(versions.mappings[i]);
		repaired |= versions.mappings[i]->origin != ORIGIN_NONE;
	}
	return left && repaired;
}

/* A row of the table that is the ID of no known version must be that of a version that is left. */
static bool table_serves_one_left(struct versions versions, const struct id_table *table,
                                  struct build_id *ret)
{
	if (id_table_find(table, versions.mappings[0], ret) < 0)
		return false;
	for (size_t i = 0; i < versions.n; i++)
		if (build_id_compare(&versions.mappings[i]->id, ret) == 0)
			return false;
	return true;
}

static bool path_serves_one_left(struct versions versions, struct build_id *ret)
{
	_cleanup_file_ struct open_file file = {.fd = -1};

	*ret = (struct build_id){};
	if (open_file_at(&file, versions.mappings[0]->path))
		return false;
	for (size_t i = 0; i < versions.n; i++)
		if (is_left(versions.mappings[i]) && file_has_id(&file.state, &versions.mappings[i]->file))
			return open_file_read_id(&file, ret) != REASON_NOT_ELF;
	return false;
}

int withhold_misleading_ids(struct scan *scan, const struct start *start, bool may_alias)
{
	_cleanup_(id_table_done) struct id_table table = {};
	struct mapping **all = scan->mappings;

	if (id_table_init(&table, scan->recording->perfdata) < 0)
		return log_oom();
	for (size_t first = 0, end = 0; first < scan->n_mappings; first = end) {
		struct build_id in_use;
		struct versions versions;

		while (end < scan->n_mappings && streq(all[end]->path, all[first]->path))
			end++;
		versions = (struct versions){.mappings = all + first, .n = end - first};
		if (!is_partly_repaired(versions))
			continue;
		if (!table_serves_one_left(versions, &table, &in_use) &&
		    (start->other_host || !path_serves_one_left(versions, &in_use)))
			continue;
		for (size_t i = first; i < end; i++) {
			if (all[i]->origin == ORIGIN_NONE || build_id_compare(&all[i]->id, &in_use) == 0)
				continue;
			if (may_alias)
				all[i]->wants_alias = true;
			else
				mapping_block(all[i], REASON_WOULD_MISLEAD);
		}
	}
	return 0;
}
