/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/export/flames.h"

#include <wchar.h>

#include "lib/huge-pages.h"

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

/* Writes the stack's names, unless `ret` is NULL. Returns how many it has. */
static size_t list_names(const struct stacks *stacks, struct stack stack, const int *name_of, int *ret)
{
	size_t depth = 1;

	if (ret)
		ret[0] = name_of[stacks->functions.count + stack.thread];
	for (size_t level = stack.depth; level-- > 0;) {
		const struct stack_location *location = stacks_location(stacks, stack.locations[level]);

		for (int line = 0; ret && line < location->n_lines; line++)
			ret[depth + line] = name_of[location->lines[line].function];
		depth += location->n_lines;
	}
	return depth;
}

static int list_stacks(struct flames *flames, const struct stacks *stacks, const int *name_of)
{
	size_t n_frames = 0;

	for (size_t i = 0; i < stacks->counted.count; i++)
		n_frames += list_names(stacks, stacks_get(stacks, i), name_of, NULL);
	flames->frames = malloc_in_huge_pages((n_frames + 1) * sizeof(*flames->frames));
	flames->stacks = calloc(stacks->counted.count + 1, sizeof(*flames->stacks));
	if (!flames->frames || !flames->stacks)
		return -ENOMEM;

	for (size_t i = 0, used = 0; i < stacks->counted.count; i++) {
		struct flame_stack *flame = &flames->stacks[flames->n_stacks];
		struct stack stack = stacks_get(stacks, i);

		flame->names = flames->frames + used;
		flame->depth = list_names(stacks, stack, name_of, flames->frames + used);
		memcpy(flame->samples, stack.counts->samples, sizeof(flame->samples));
		used += flame->depth;
		flames->n_stacks += flame->samples[SIDE_INPUT] > 0 || flame->samples[SIDE_BASE] > 0;
	}
	return 0;
}

/* wmemcmp() is the C library's quick comparison of ints. */
static int compare_stacks(const void *left, const void *right)
{
	const struct flame_stack *a = left, *b = right;

	static_assert(sizeof(wchar_t) == sizeof(*a->names), "");
	return wmemcmp((const wchar_t *)a->names, (const wchar_t *)b->names, MIN(a->depth, b->depth))
	               ?: COMPARE(a->depth, b->depth);
}

static size_t count_shared(const struct flame_stack *a, const struct flame_stack *b)
{
	size_t shared = 0;

	while (shared < MIN(a->depth, b->depth) && a->names[shared] == b->names[shared])
		shared++;
	return shared;
}

static void merge_equal_stacks(struct flames *flames)
{
	size_t n = MIN(flames->n_stacks, 1);

	for (size_t i = 1; i < flames->n_stacks; i++) {
		struct flame_stack *last = &flames->stacks[n - 1], *stack = &flames->stacks[i];

		flames_prefetch(flames, i);
		stack->shared = count_shared(last, stack);
		if (stack->shared < stack->depth)
			flames->stacks[n++] = *stack;
		else
			for (int side = 0; side < SIDE_COUNT; side++)
				last->samples[side] += stack->samples[side];
	}
	flames->n_stacks = n;
}

int flames_make(struct flames *flames, const struct stacks *stacks, bool by_text)
{
	_cleanup_free_ int *name_of =
		calloc(stacks->functions.count + stacks->threads.count + 1, sizeof(*name_of));
	enum flame_identity identity = stacks->comparing ? SAME_KIND : SAME_OBJECT;

	*flames = (struct flames){};
	if (!name_of || make_names(flames, stacks, by_text ? SAME_TEXT : identity, name_of) < 0 ||
	    list_stacks(flames, stacks, name_of) < 0)
		return -ENOMEM;
	qsort(flames->stacks, flames->n_stacks, sizeof(*flames->stacks), compare_stacks);
	merge_equal_stacks(flames);
	return 0;
}

void flames_done(struct flames *flames)
{
	free(flames->names);
	free(flames->stacks);
	free(flames->frames);
}
