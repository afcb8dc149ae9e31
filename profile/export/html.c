/* SPDX-License-Identifier: GPL-2.0-only */
/* The page in page/, with the profile in it as JSON. page/profile.js says what the members mean. */
#include <inttypes.h>

#include "lib/clock.h"
#include "lib/json.h"
#include "lib/text.h"
#include "profile/export/flames.h"
#include "profile/export/formats.h"

#define PROFILE_MARK "@PROFILE@"

static const unsigned char page[] = {
#include "page.inc"
	0,
};

static json_object *new_text(const char *raw)
{
	_cleanup_free_ char *text = text_sanitize(raw);

	/* As the other builders do. */
	if (!text)
		abort();
	return json_object_new_string(text);
}

static void describe_side(const struct stacks *stacks, enum side side, json_object *object)
{
	const struct side_facts *facts = &stacks->facts[side];
	struct stack_totals totals = stacks_total(stacks, side);

	json_set(object, "name", new_text(basename(facts->name)));
	json_set_u64(object, "files", facts->n_inputs);
	json_set(object, "host", new_text(stacks_text(stacks, facts->host)));
	json_set_u64_or_null(object, "start_ms", facts->on_wall_clock && facts->first_ns > 0,
	                     facts->first_ns / NS_PER_MS);
	json_set_u64_or_null(object, "duration_ms", facts->last_ns > 0,
	                     (facts->last_ns - facts->first_ns) / NS_PER_MS);
	json_set_u64(object, "samples", totals.samples);
	json_set_u64(object, "named", totals.named);
	json_set_u64(object, "frames", totals.frames);
	json_set_u64(object, "frames_named", totals.frames_named);
}

/* Inside a script element, only "<" can begin markup. */
static void write_json(json_object *value, FILE *out)
{
	for (const char *at = json_format(value); *at; at++)
		if (*at == '<')
			fputs_unlocked("\\u003c", out);
		else
			putc_unlocked(*at, out);
	json_object_put(value);
}

static void write_about(const struct stacks *stacks, FILE *out)
{
	json_object *about = json_new_object(), *sides = json_set_array(about, "sides");

	json_set(about, "event", new_text(stacks_text(stacks, stacks->event)));
	describe_side(stacks, SIDE_INPUT, json_append_object(sides));
	if (stacks->comparing)
		describe_side(stacks, SIDE_BASE, json_append_object(sides));
	write_json(about, out);
}

static void write_names(const struct flames *flames, FILE *out)
{
	for (size_t i = 0; i < flames->n_names; i++) {
		const struct flame_name *name = &flames->names[i];
		json_object *row = json_new_array();

		json_append(row, new_text(name->text));
		json_append(row, new_text(name->object));
		json_append(row, json_object_new_int(name->kind));
		json_append(row, json_object_new_int(name->always_inlined));
		fputs(i > 0 ? ",\n" : "\n", out);
		write_json(row, out);
	}
}

/* A tree of json-c's objects would take twenty times the memory of the stacks. */
static void write_stacks(const struct flames *flames, FILE *out)
{
	for (size_t i = 0; i < flames->n_stacks && !ferror(out); i++) {
		const struct flame_stack *stack = &flames->stacks[i];
		size_t shared = stack->shared;

		fprintf(out, "%s\n[%" PRIu64 ",%" PRIu64 ",%zu", i > 0 ? "," : "", stack->samples[SIDE_INPUT],
		        stack->samples[SIDE_BASE], shared);
		for (size_t level = shared; level < stack->depth; level++)
			fprintf(out, ",%d", stack->names[level]);
		putc(']', out);
	}
}

static int write_html(const struct stacks *stacks, FILE *out)
{
	const char *start = (const char *)page, *mark = strstr(start, PROFILE_MARK);
	_cleanup_(flames_done) struct flames flames = {};

	assert(mark);
	if (flames_make(&flames, stacks, false) < 0)
		return -ENOMEM;
	fwrite(start, 1, (size_t)(mark - start), out);
	fputs("{\"about\":", out);
	write_about(stacks, out);
	fputs(",\n\"names\":[", out);
	write_names(&flames, out);
	fputs("],\n\"stacks\":[", out);
	write_stacks(&flames, out);
	fputs("]}", out);
	fputs(mark + strlen(PROFILE_MARK), out);
	return 0;
}

const struct export_format export_format_html = {.name = "html", .ending = ".html", .write = write_html};
