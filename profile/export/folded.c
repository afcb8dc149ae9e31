/* SPDX-License-Identifier: GPL-2.0-only */
/* A line for each stack: its names with semicolons between them, and its samples. A comparison has the base's
 * first. */
#include <inttypes.h>

#include "lib/text.h"
#include "profile/export/flames.h"
#include "profile/export/formats.h"

/* The format has no quoting, and readers take a number at the end of a stack for a count. */
static char *make_one_frame(const char *name)
{
	char *frame = text_sanitize(name), *space;

	if (!frame)
		return NULL;
	for (char *at = frame; (at = strchr(at, ';'));)
		*at = ':';
	space = strrchr(frame, ' ');
	if (space && !space[1 + strspn(space + 1, "0123456789.")])
		*space = '_';
	return frame;
}

static void write_lines(const struct flames *flames, char *const *frames, bool comparing, FILE *out)
{
	for (size_t i = 0; i < flames->n_stacks && !ferror(out); i++) {
		const struct flame_stack *stack = &flames->stacks[i];

		for (size_t level = 0; level < stack->depth; level++) {
			fputs_unlocked(frames[stack->names[level]], out);
			putc_unlocked(level + 1 < stack->depth ? ';' : ' ', out);
		}
		if (comparing)
			fprintf(out, "%" PRIu64 " ", stack->samples[SIDE_BASE]);
		fprintf(out, "%" PRIu64 "\n", stack->samples[SIDE_INPUT]);
	}
}

static int write_folded(const struct stacks *stacks, FILE *out)
{
	_cleanup_(flames_done) struct flames flames = {};
	_cleanup_free_ char **frames = NULL;
	size_t n_frames = 0;

	if (flames_make(&flames, stacks, true) < 0 || !(frames = calloc(flames.n_names + 1, sizeof(*frames))))
		return -ENOMEM;
	while (n_frames < flames.n_names && (frames[n_frames] = make_one_frame(flames.names[n_frames].text)))
		n_frames++;
	if (n_frames == flames.n_names)
		write_lines(&flames, frames, stacks->comparing, out);
	for (size_t i = 0; i < n_frames; i++)
		free(frames[i]);
	return n_frames == flames.n_names ? 0 : -ENOMEM;
}

const struct export_format export_format_folded = {
	.name = "folded", .ending = ".folded", .write = write_folded};
