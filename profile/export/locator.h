/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns the frames of one recording into locations of the stacks. Each address is named once. */
#pragma once

#include "profile/export/stacks.h"
#include "profile/symbols/dwarf-files.h"
#include "profile/symbols/symbols.h"

struct locator;

/* All three must outlive it. Returns NULL when out of memory. */
struct locator *locator_new(struct stacks *stacks, struct symbols *symbols, struct dwarf_files *files);
void locator_free(struct locator *locator);
DEFINE_CLEANUP(struct locator *, locator_free)

/* Writes a location for each frame. `time` is their sample's. Returns 0 or -ENOMEM. */
int locator_find(struct locator *locator, const struct frame *frames, size_t n_frames, uint64_t time,
                 bool with_inlined, int *ret);
