/* SPDX-License-Identifier: GPL-2.0-only */
/* Where the names of a file came from. */
#pragma once

#include <stdbool.h>

/* What was found for a file. That of a forked JIT includes what it has from its ancestors. */
struct symbols_sources {
	int error; /* of places_open() for the binary or the map, or of reading that, or 0 */
	bool held; /* so is every file that gave names; see struct found */
	/* With only the binary and its debug file, or the map, perf would miss or mistake names. */
	bool perf_needs_symbol_file;
	bool sampled_in_plt; /* only symbols_check_stubs() sets it */
};
