/* SPDX-License-Identifier: GPL-2.0-only */
/* The daemon sends its worker struct file_requests, and gets a struct worker_reply for each, in order. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "include/file-state.h"
#include "include/vault-notes.h"
#include "lib/id-result.h"

#define WORKER_NAME "buildid-statd-worker"

/*
 * The worker's only argument says what it is to do. It ends in a version, since after an upgrade a daemon
 * that still runs may start a newer worker.
 */
#define FIND_PROTOCOL "find-1"

#define WORKER_MAX_MESSAGE (PATH_SIZE + 512)

/* Requests in flight. On a busy host, each turn between daemon and worker waits for a CPU. */
#define WORKER_MAX_JOBS 64

#define NOTE_HEADER_SIZE offsetof(struct sighting_note, path)

/* All descriptors that come along are O_PATH, since closing any other could wait for a FUSE server. */
enum sought_file {
	SOUGHT_ID,         /* of the note's file */
	SOUGHT_BINARY,     /* the same, and the reply brings the file if it is ELF */
	SOUGHT_DEBUG_FILE, /* the request brings the binary, and the reply its debug file if there is one */
	/*
	 * The reply brings what keeps a JIT's file within reach: its directory, or the jitdump itself. If
	 * there is a file, that comes second. The next request for the process brings both back.
	 */
	SOUGHT_JIT_MAP,
	SOUGHT_JITDUMP,
	SOUGHT_COUNT,
};

/* It is sent up to the end of the note's path. */
struct file_request {
	enum sought_file sought;
	struct mapping_process process;
	int64_t ended_ns; /* when the process was seen to have ended, on the wall clock, or 0 */
	struct sighting_note note;
};

struct file_access {
	uint32_t owner;
	uint8_t has_owner; /* nobody but `owner` could have chosen its content */
	uint8_t readable;  /* by the recorder's user */
	uint8_t public;    /* it is root's, and every user can read it */
};

/* It is sent up to the path's NUL. */
struct worker_reply {
	struct id_result result;

	/* These describe the file, if one comes along. */
	/* It is shown to be the version that was mapped, ID or not. A JIT's file has begun as one should. */
	uint8_t proven;
	struct file_access access;
	struct file_state state;
	char path[]; /* empty for the note's own file */
};
