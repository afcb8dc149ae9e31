/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the functions that were inlined at an address, and the source lines. For one thread. */
#pragma once

#include "profile/recording/replay.h"
#include "profile/symbols/dwarf-files.h"

#define INLINES_MAX_DEPTH 256

/* Its text lasts as long as the files. */
struct source_frame {
	const char *name; /* as a symbol would have it; NULL if not known */
	const char *file; /* NULL if not known */
	unsigned line;    /* 0 if not known */
};

struct inlines {
	struct dwarf_files *files;
	struct interned scopes;
};

struct inlines inlines_make(struct dwarf_files *files);
void inlines_done(struct inlines *inlines);

/*
 * Gives the function that holds the frame's address, and then each that was inlined into the one before.
 * Lines take about as long again. Returns how many there are, 0 without debug information, or -ENOMEM.
 */
int inlines_find(struct inlines *inlines, const struct frame *frame, bool with_lines,
                 struct source_frame ret[static INLINES_MAX_DEPTH]);
