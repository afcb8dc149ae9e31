/* SPDX-License-Identifier: GPL-2.0-only */
#include "cli/list-verb.h"
#include "cli/show/render.h"
#include "cli/verb.h"
#include "include/protocol.h"

const struct verb verb_cgroups = {
	.name = "cgroups",
	.summary = "List the units, containers and pods that mapped those files",
	.help = FILTER_HELP,
	.run = run_list_verb,
	.details = &(const struct list_verb){.method = STATS_INTERFACE ".ListCgroups",
                                             .key = "cgroups",
                                             .sort = listing_sort_worst_first,
                                             .render = render_cgroups},
};
