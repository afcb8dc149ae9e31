/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * perf takes a record with an ID and a record without one for the same file if their paths are equal. So
 * repairing one version of a path can take the right names from another that is left.
 */
#pragma once

#include "profile/repair/start.h"

/*
 * Takes back each repaired ID that could do that, or with `may_alias` gives its records another path. Returns
 * 0, or an error that it has logged.
 */
int withhold_misleading_ids(struct scan *scan, const struct start *start, bool may_alias);
