/* SPDX-License-Identifier: GPL-2.0-only */
/* A recording's fault and loss counts. */
#pragma once

#include "profile/recording/scan.h"

/*
 * Fills in what `stats` lacks: from the daemon at `socket`, unless that is NULL, and from the recording.
 * Event IDs start afresh with each boot, so pass a socket only for a recording of this one.
 * Returns NULL, or why the faults are not known.
 */
const char *faults_find(const struct scan *scan, const char *socket, bool wait_for_close,
                        struct stats *stats);
