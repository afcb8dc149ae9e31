/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the files that name code and are not the code itself: debug files, and a JIT's map and jitdump. */
#pragma once

#include "include/worker.h"
#include "lib/descriptors.h"

/* Answers the request, and closes its descriptors. Returns what send_with_fds() does. */
int companion_serve(const struct file_request *request, int fds[MAX_PASSED_FDS]);
