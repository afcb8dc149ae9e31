/* SPDX-License-Identifier: GPL-2.0-only */
/* The files that stacks can be written as. */
#pragma once

#include "profile/export/stacks.h"

struct export_format {
	const char *name;
	const char *ending;
	bool detailed; /* what it needs of the stacks */
	bool is_binary;
	/* Returns 0 or a negative errno, silently. A failed write may also be left in ferror(out). */
	int (*write)(const struct stacks *stacks, FILE *out);
};

extern const struct export_format export_format_folded, export_format_html, export_format_pprof;

/* Both return NULL if there is none. */
const struct export_format *export_format_by_name(const char *name);
const struct export_format *export_format_by_ending(const char *path);
