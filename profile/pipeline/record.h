/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs `perf record`, captures what it maps, and finishes each file that it writes. */
#pragma once

#include "profile/pipeline/record-options.h"

/* Returns perf's exit status if that is not 0, or else 0 or an error that it has logged. */
int record_run(const struct record_options *options);
