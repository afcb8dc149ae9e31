/* SPDX-License-Identifier: GPL-2.0-only */
/* A line for each stack: its names joined by semicolons, the base's samples if any, and its own. */
#include <inttypes.h>

#include "lib/array.h"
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

/* Most of a line is the start of the one before, and stays in the buffer. */
static int write_lines(const struct flames *flames, char *const *frames, bool comparing, FILE *out)
{
	_cleanup_free_ size_t *starts = NULL; /* of each frame in `line` */
	_cleanup_free_ char *line = NULL;
	size_t starts_room = 0, line_room = 0;

	for (size_t i = 0; i < flames->n_stacks && !ferror_unlocked(out); i++) {
		const struct flame_stack *stack = &flames->stacks[i];

		if (!ARRAY_RESERVE(starts, starts_room, stack->depth + 1) ||
		    !ARRAY_RESERVE(line, line_room, 1))
			return -ENOMEM;
		assert(starts && line);
		starts[0] = 0;
		flames_prefetch(flames, i);
		for (size_t level = stack->shared; level < stack->depth; level++) {
			const char *frame = frames[stack->names[level]];
			size_t length = strlen(frame);

			starts[level + 1] = starts[level] + length + 1;
			if (!ARRAY_RESERVE(line, line_room, starts[level + 1]))
				return -ENOMEM;
			*(char *)mempcpy(line + starts[level], frame, length) = ';';
		}
		fwrite_unlocked(line, 1, starts[stack->depth] - 1, out);
		if (comparing)
			fprintf(out, " %" PRIu64, stack->samples[SIDE_BASE]);
		fprintf(out, " %" PRIu64 "\n", stack->samples[SIDE_INPUT]);
	}
	return 0;
}

static int write_folded(const struct stacks *stacks, FILE *out)
{
	_cleanup_(flames_done) struct flames flames = {};
	_cleanup_free_ char **frames = NULL;
	size_t n_frames = 0;
	int r;

	if (flames_make(&flames, stacks, true) < 0 || !(frames = calloc(flames.n_names + 1, sizeof(*frames))))
		return -ENOMEM;
	while (n_frames < flames.n_names && (frames[n_frames] = make_one_frame(flames.names[n_frames].text)))
		n_frames++;
	r = n_frames == flames.n_names ? write_lines(&flames, frames, stacks->comparing, out) : -ENOMEM;
	for (size_t i = 0; i < n_frames; i++)
		free(frames[i]);
	return r;
}

const struct export_format export_format_folded = {
	.name = "folded", .ending = ".folded", .write = write_folded};
