/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/export/stacks.h"

int stacks_init(struct stacks *stacks, bool detailed, bool comparing)
{
	*stacks = (struct stacks){
		.detailed = detailed,
		.comparing = comparing,
		.objects.value_size = sizeof(struct stack_extent),
		.counted.value_size = sizeof(struct stack_counts),
	};
	return stacks_add_text(stacks, "");
}

void stacks_done(struct stacks *stacks)
{
	interned_done(&stacks->texts);
	interned_done(&stacks->objects);
	interned_done(&stacks->functions);
	interned_done(&stacks->locations);
	interned_done(&stacks->threads);
	interned_done(&stacks->counted);
}

int stacks_add_text(struct stacks *stacks, const char *text)
{
	return text ? interned_add(&stacks->texts, text, strlen(text)) : 0;
}

struct stack stacks_get(const struct stacks *stacks, size_t number)
{
	const int *key = interned_key(&stacks->counted, number);

	return (struct stack){
		.thread = key[0],
		.locations = key + 1,
		.depth = interned_key_size(&stacks->counted, number) / sizeof(*key) - 1,
		.counts = interned_value(&stacks->counted, number),
	};
}

struct stack_totals stacks_total(const struct stacks *stacks, enum side side)
{
	struct stack_totals totals = {};

	for (size_t i = 0; i < stacks->counted.count; i++) {
		struct stack stack = stacks_get(stacks, i);
		uint64_t samples = stack.counts->samples[side];

		totals.samples += samples;
		totals.period += stack.counts->period[side];
		for (size_t level = 0; samples > 0 && level < stack.depth; level++) {
			const struct stack_location *location =
				stacks_location(stacks, stack.locations[level]);
			bool named =
				stacks_function(stacks, location->lines[0].function)->kind != CODE_UNNAMED;

			totals.named += named && level == 0 ? samples : 0;
			totals.frames += location->object != NO_OBJECT ? samples : 0;
			totals.frames_named += named ? samples : 0;
		}
	}
	return totals;
}
