/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/pipeline/older-perf.h"

#include "lib/macro.h"

#define LAST_KERNEL_RECORD_OF_6_1 21
#define SAMPLE_TYPES_OF_6_1 25
#define RECORD_BPF_METADATA 84

static int edit_record(const struct record *record, const struct record_output *output, void *userdata)
{
	struct older_perf *older = userdata;

	if (record->type == RECORD_BPF_METADATA)
		return 0;
	if (record->type == RECORD_CALLCHAIN_DEFERRED)
		older->need = MAX(older->need, NEEDS_PERF_6_19);
	else if (record->type > RECORD_BPF_METADATA ||
	         (record->type > LAST_KERNEL_RECORD_OF_6_1 && record->type < RECORD_ATTR))
		older->need = NEEDS_RECORDING_PERF;
	return record_output_put(output, record->bytes);
}

void older_perf_init(struct older_perf *older, const struct perfdata *perfdata)
{
	*older = (struct older_perf){.editor = {.edit = edit_record, .userdata = older}};
	for (size_t i = 0; i < perfdata->events.n_events; i++) {
		const struct event *event = &perfdata->events.list[i];

		if (event->sample_type >> SAMPLE_TYPES_OF_6_1)
			older->need = NEEDS_RECORDING_PERF;
		else if (event->sample_type & PERF_SAMPLE_BRANCH_STACK &&
		         event->branch_type & BRANCH_TYPE_COUNTERS)
			older->need = MAX(older->need, NEEDS_PERF_6_8);
	}
}

const char *older_perf_needed(const struct older_perf *older)
{
	static const char *const releases[] = {
		[NEEDS_PERF_6_8] = "6.8",
		[NEEDS_PERF_6_19] = "6.19",
		[NEEDS_RECORDING_PERF] = "as new as the one that recorded",
	};

	return releases[older->need];
}
