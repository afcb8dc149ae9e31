/* SPDX-License-Identifier: GPL-2.0-only */
#include "cli/list-verb.h"
#include "cli/show/render.h"
#include "cli/verb.h"
#include "include/protocol.h"

const struct verb verb_events = {
	.name = "events",
	.summary = "List perf events by recorder, closed ones included",
	.help = PID_FILTER_HELP FILTER_HELP
	"      --all            Also the events that counted nothing, as in JSON\n",
	.run = run_list_verb,
	.details = &(const struct list_verb){.method = STATS_INTERFACE ".ListEvents",
                                             .key = "events",
                                             .sort = listing_sort_by_recorder,
                                             .render = render_events,
                                             .hide = listing_drop_idle_events,
                                             .takes_pid = true},
};
