/* SPDX-License-Identifier: GPL-2.0-only */
#include "cli/list-verb.h"
#include "cli/show/render.h"
#include "cli/verb.h"
#include "include/protocol.h"

const struct verb verb_files = {
	.name = "files",
	.summary = "List the files whose records or BPF stacks lack a build ID",
	.help = PID_FILTER_HELP FILTER_HELP,
	.run = run_list_verb,
	.details = &(const struct list_verb){.method = STATS_INTERFACE ".ListFiles",
                                             .key = "files",
                                             .sort = listing_sort_worst_first,
                                             .render = render_files,
                                             .takes_pid = true,
                                             .with_stack_files = true},
};
