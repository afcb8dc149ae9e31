/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns the spans in which a file was seen into the stretches of time that they speak for. No I/O. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The kernel stamps perf's record of a mapping and ours in turn. A virtual CPU can stall in between. */
#define STAMP_MARGIN_NS UINT64_C(50000000)

struct captured_file;

struct stretch {
	uint64_t from, until;             /* both included */
	const struct captured_file *file; /* NULL if it is not known. Equal contents have one address. */
};

/*
 * Rewrites the spans as sorted stretches that do not overlap, each with a file, and returns their number.
 * Returns 0 if two files were in use side by side.
 */
size_t stretches_from_spans(struct stretch *spans, size_t count);

/* The file of the stretch that holds both times, or NULL. */
const struct captured_file *stretches_find(const struct stretch *stretches, size_t count, uint64_t first,
                                           uint64_t last);
