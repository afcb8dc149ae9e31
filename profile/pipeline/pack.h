/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A bundle is laid out as `perf report --symfs` wants it.
 *
 *     perf.data
 *     .debug/            perf's cache
 *     kallsyms           a link into it
 *     usr/bin/app        a file with no ID, at its path
 *     tmp/perf-PID.map   a JIT's map
 */
#pragma once

#include "profile/bundle/tar.h"
#include "profile/places/finder.h"

struct bundle_contents {
	size_t binaries, debug_files, jit_maps;
	bool kallsyms;
};

/* Adds the files of the inventory, and sets the risk of each. Returns 0, or an error that it has logged. */
int bundle_add_files(struct tar *tar, const struct finder *finder, struct inventory *inventory,
                     struct bundle_contents *ret);
