/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Takes the IDs of the kernel and its modules from the stats that `record` stored. The running kernel is
 * never asked: nothing shows that it is the one that was recorded.
 */
#include "profile/repair/origins.h"

int from_stats(struct id_query *query)
{
	const struct stats *stats = &query->perfdata->stats;

	for (size_t i = 0; i < query->n_mappings; i++) {
		struct mapping *mapping = query->mappings[i];
		char module[MODULE_NAME_SIZE];
		struct build_id id = {};

		if (mapping->kind == MMAP_KERNEL)
			id = stats->kernel;
		else if (module_name(mapping->path, module))
			stats_get_module(stats, module, &id);

		if (mapping->guest || id.size == 0)
			mapping->reason = mapping->guest ? REASON_GUEST : REASON_NOT_RECORDED;
		else
			mapping_set_id(mapping, ORIGIN_STORED, &id);
	}
	return 0;
}
