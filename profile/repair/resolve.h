/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the ID of each mapping that lacks one, or the reason why it cannot. */
#pragma once

#include "profile/repair/query.h"

/* These ask all origins in turn, or one. They return 0, or an error that they have logged. */
int resolve(struct scan *scan, const struct start *start, const struct resolve_options *options);
int resolve_from(enum origin origin, struct scan *scan, const struct start *start,
                 const struct resolve_options *options);

/* Returns NULL for ORIGIN_NONE. The names are part of the interface. */
const char *origin_name(enum origin origin);
