/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds and reads the files of sightings, many at a time. See include/worker.h. */
#pragma once

/* These serve the daemon until it hangs up. They return 0, or an error that they have logged. */
int batch_serve_ids(void);
int batch_serve_files(void);
