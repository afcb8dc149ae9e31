/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/hits.h"

#include "profile/recording/perfdata/sample.h"

void hits_add_sample(const struct scan *scan, const struct replay_sample *sample)
{
	if (sample->frames->mapping)
		sample->frames->mapping->hits.samples++;
	if (!event_hides_callers(&scan->recording->perfdata->events.list[sample->event]))
		return;
	ranges_need_all(sample->space->ranges);
	if (sample->space->jit)
		sample->space->jit->hits.needed = true;
}

static int on_sample(const struct replay_sample *sample, void *scan)
{
	hits_add_sample(scan, sample);
	for (size_t i = 0; i < sample->n_frames; i++)
		if (sample->frames[i].mapping)
			hits_add_mapping(sample, sample->frames[i].mapping);
	return 0;
}

int hits_count(struct scan *scan)
{
	int r;

	if (scan->depth != SCAN_SAMPLES_ALL || TAKE_VALUE(scan->counted, true))
		return 0;
	r = replay_run(scan, &(struct replay_consumer){
				     .sample = on_sample, .userdata = scan, .once_a_record = true});
	scan->samples_known = r >= 0;
	return r == -E2BIG ? 0 : r;
}
