/* SPDX-License-Identifier: GPL-2.0-only */
/* perf reads a file that has no ID from its path. This tells what it would find there. */
#pragma once

#include "profile/repair/start.h"

/* Sets the `path_state` of each mapping of a file that is left without an ID. */
void path_states_find(struct scan *scan, const struct start *start);
