/* SPDX-License-Identifier: GPL-2.0-only */
/* The daemon sends its worker struct sighting_notes, and gets a struct id_result for each, in order. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "include/counters.h"
#include "lib/id-result.h"

#define WORKER_NAME "buildid-statd-worker"

/* The worker's only argument. After an upgrade, a daemon that still runs may start a newer worker. */
#define WORKER_PROTOCOL "1"

/* Requests in flight. On a busy host, each turn between daemon and worker waits for a CPU. */
#define WORKER_MAX_JOBS 64

#define NOTE_HEADER_SIZE offsetof(struct sighting_note, path)
