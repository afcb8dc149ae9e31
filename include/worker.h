/* SPDX-License-Identifier: GPL-2.0-only */
/* The daemon sends its worker struct sighting_notes, and gets a struct worker_reply for each, in order. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "include/counters.h"
#include "lib/id-result.h"

#define WORKER_NAME "buildid-statd-worker"

/*
 * The worker's only argument says what it is to do. It ends in a version, since after an upgrade a daemon
 * that still runs may start a newer worker.
 */
#define READ_PROTOCOL "read-2"
#define OPEN_PROTOCOL "open-1" /* as above, and an O_PATH descriptor comes with the reply for an ELF file */

/* Requests in flight. On a busy host, each turn between daemon and worker waits for a CPU. */
#define WORKER_MAX_JOBS 64

#define NOTE_HEADER_SIZE offsetof(struct sighting_note, path)

struct file_access {
	uint32_t owner;
	uint8_t has_owner; /* nobody but `owner` could have chosen its content */
	uint8_t readable;  /* by the recorder's user */
	uint8_t public;    /* it is root's, and every user can read it */
};

struct worker_reply {
	struct id_result result;

	/* These describe the descriptor, if one comes along. */
	uint8_t proven; /* it is shown to be the version that was mapped, whether or not it has an ID */
	struct file_access access;
	int64_t ctime_ns;
};
