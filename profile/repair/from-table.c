/* SPDX-License-Identifier: GPL-2.0-only */
/* Takes the IDs of kernels, modules and perf's own JIT objects from the recording's build ID table. */
#include "lib/log.h"
#include "profile/repair/id-table.h"
#include "profile/repair/origins.h"

int from_table(struct id_query *query)
{
	_cleanup_(id_table_done) struct id_table table = {};

	if (id_table_init(&table, query->perfdata) < 0)
		return log_oom();
	for (size_t i = 0; i < query->n_mappings; i++) {
		struct mapping *mapping = query->mappings[i];
		struct build_id id;
		int r = id_table_find(&table, mapping, &id);

		if (r >= 0)
			mapping_set_id(mapping, ORIGIN_TABLE, &id);
		else if (r == -ENOTUNIQ)
			mapping->reason = REASON_SEVERAL_VERSIONS;
		else if (mapping->kind != MMAP_FILE)
			mapping->reason = mapping->guest ? REASON_GUEST : REASON_NOT_RECORDED;
	}
	return 0;
}
