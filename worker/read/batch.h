/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds and reads the files of sightings, many at a time. See include/worker.h. */
#pragma once

/* Serves the daemon until it hangs up. Returns 0, or an error that it has logged. */
int batch_serve(void);
