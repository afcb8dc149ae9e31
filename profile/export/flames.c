/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/export/flames.h"

#include "lib/array.h"

/* A function or a thread, while they are sorted. */
struct flame_source {
	struct flame_name name;
	size_t number; /* the threads' follow the functions' */
};

enum flame_identity {
	SAME_TEXT,
	SAME_KIND,
	SAME_OBJECT,
};

static int compare_sources(const void *left, const void *right, void *userdata)
{
	const struct flame_name *a = &((const struct flame_source *)left)->name;
	const struct flame_name *b = &((const struct flame_source *)right)->name;
	enum flame_identity identity = *(const enum flame_identity *)userdata;

	return strcmp(a->text, b->text)
	               ?: (identity >= SAME_KIND ? COMPARE(a->kind, b->kind) : 0)
	                          ?: (identity == SAME_OBJECT ? strcmp(a->object, b->object) : 0);
}

static struct flame_name source_name(const struct stacks *stacks, size_t number)
{
	const struct stack_function *function;
	const struct stack_thread *thread;

	if (number >= stacks->functions.count) {
		thread = interned_key(&stacks->threads, number - stacks->functions.count);
		return (struct flame_name){
			.text = stacks_text(stacks, thread->comm), .object = "", .kind = CODE_THREAD};
	}
	function = stacks_function(stacks, (int)number);
	return (struct flame_name){
		.text = stacks_text(stacks, function->name),
		.object = stacks_text(stacks, function->object),
		.kind = function->kind,
		.always_inlined = true,
	};
}

/* Fills `name_of` for each function and thread. */
static int make_names(struct flames *flames, const struct stacks *stacks, enum flame_identity identity,
                      int *name_of)
{
	size_t count = stacks->functions.count + stacks->threads.count;
	_cleanup_free_ struct flame_source *sources = calloc(count + 1, sizeof(*sources));

	flames->names = calloc(count + 1, sizeof(*flames->names));
	if (!sources || !flames->names)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		sources[i] = (struct flame_source){.name = source_name(stacks, i), .number = i};
	qsort_r(sources, count, sizeof(*sources), compare_sources, &identity);

	for (size_t i = 0; i < count; i++) {
		if (i == 0 || compare_sources(&sources[i - 1], &sources[i], &identity) != 0)
			flames->names[flames->n_names++] = sources[i].name;
		else if (sources[i].name.object != flames->names[flames->n_names - 1].object)
			flames->names[flames->n_names - 1].object = "";
		name_of[sources[i].number] = (int)flames->n_names - 1;
	}
	for (size_t i = 0; i < stacks->locations.count; i++)
		flames->names[name_of[stacks_location(stacks, (int)i)->lines[0].function]].always_inlined =
			false;
	return 0;
}

static int merge_stacks(struct flames *flames, const struct stacks *stacks, const int *name_of)
{
	_cleanup_free_ int *names = NULL;
	size_t room = 0;

	for (size_t i = 0; i < stacks->counted.count; i++) {
		struct stack stack = stacks_get(stacks, i);
		uint64_t *samples;
		size_t depth = 0;
		int number;

		if (stack.counts->samples[SIDE_INPUT] == 0 && stack.counts->samples[SIDE_BASE] == 0)
			continue;
		if (!ARRAY_RESERVE(names, room, 1))
			return -ENOMEM;
		names[depth++] = name_of[stacks->functions.count + stack.thread];
		for (size_t level = stack.depth; level-- > 0;) {
			const struct stack_location *location =
				stacks_location(stacks, stack.locations[level]);

			if (!ARRAY_RESERVE(names, room, depth + location->n_lines))
				return -ENOMEM;
			for (int line = 0; line < location->n_lines; line++)
				names[depth++] = name_of[location->lines[line].function];
		}
		number = interned_add(&flames->distinct, names, depth * sizeof(*names));
		if (number < 0)
			return number;
		samples = interned_value(&flames->distinct, number);
		for (int side = 0; side < SIDE_COUNT; side++)
			samples[side] += stack.counts->samples[side];
	}
	return 0;
}

static int compare_stacks(const void *left, const void *right)
{
	const struct flame_stack *a = left, *b = right;
	size_t shared = flame_stacks_share(a, b);

	return shared < MIN(a->depth, b->depth) ? COMPARE(a->names[shared], b->names[shared])
	                                        : COMPARE(a->depth, b->depth);
}

size_t flame_stacks_share(const struct flame_stack *a, const struct flame_stack *b)
{
	size_t shared = 0;

	while (shared < MIN(a->depth, b->depth) && a->names[shared] == b->names[shared])
		shared++;
	return shared;
}

int flames_make(struct flames *flames, const struct stacks *stacks, bool by_text)
{
	_cleanup_free_ int *name_of =
		calloc(stacks->functions.count + stacks->threads.count + 1, sizeof(*name_of));
	enum flame_identity identity = stacks->comparing ? SAME_KIND : SAME_OBJECT;

	*flames = (struct flames){.distinct.value_size = SIDE_COUNT * sizeof(uint64_t)};
	if (!name_of || make_names(flames, stacks, by_text ? SAME_TEXT : identity, name_of) < 0 ||
	    merge_stacks(flames, stacks, name_of) < 0)
		return -ENOMEM;

	flames->stacks = calloc(flames->distinct.count + 1, sizeof(*flames->stacks));
	if (!flames->stacks)
		return -ENOMEM;
	flames->n_stacks = flames->distinct.count;
	for (size_t i = 0; i < flames->n_stacks; i++)
		flames->stacks[i] = (struct flame_stack){
			.names = interned_key(&flames->distinct, i),
			.depth = interned_key_size(&flames->distinct, i) / sizeof(int),
			.samples = interned_value(&flames->distinct, i),
		};
	qsort(flames->stacks, flames->n_stacks, sizeof(*flames->stacks), compare_stacks);
	return 0;
}

void flames_done(struct flames *flames)
{
	free(flames->names);
	free(flames->stacks);
	interned_done(&flames->distinct);
}
