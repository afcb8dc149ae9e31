/* SPDX-License-Identifier: GPL-2.0-only */
/* Goes through the files of a rotated recording, of which only one is open at a time. */
#pragma once

#include "profile/recording/perfdata/perfdata.h"

typedef int (*series_visitor)(struct perfdata *perfdata, struct part *part, void *userdata);

/* The readers that `visit` makes share one zstd stream. Returns its first result other than 0. */
int perfdata_walk_series(struct perfdata *perfdata, series_visitor visit, void *userdata);
