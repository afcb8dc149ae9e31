/* SPDX-License-Identifier: GPL-2.0-only */
/* The worker's mode that explains frames without a build ID, and holds headers in memory. */
#pragma once

#include "include/stack-hold.h"

/* Serves the daemon on standard input. Returns 0 once that has hung up, or an error that it has logged. */
int hold_serve(void);
