/* SPDX-License-Identifier: GPL-2.0-only */
/* What the daemon and its workers say to each other about the vault. See also worker.h. */
#pragma once

#include <stdint.h>

#include "lib/build-id.h"
#include "lib/content-hash.h"

/* Copying. A request brings two descriptors: the file, opened with O_PATH, and the copy. */
#define COPY_IDLE_PROTOCOL "copy-idle-3"
#define COPY_HURRIED_PROTOCOL "copy-hurried-3"

struct copy_request {
	/* What the file was like when it was found. */
	uint64_t size;
	int64_t mtime_ns;
	int64_t ctime_ns;
	struct build_id id;
	uint32_t pid;      /* the process that mapped it */
	uint8_t is_binary; /* the copy must be ELF, and have `id` */
	uint8_t may_grow;  /* its first `size` bytes are taken */
	uint8_t compares;  /* the copy is not empty but an old one, and must equal the file. No hash results.
	                    */
};

/* Those that are not `done` only show that the worker gets on. */
struct copy_reply {
	uint8_t done;
	uint8_t reason;
	uint8_t exact; /* the copy is shown to be of the version that was found, and not only of its ID */
	struct content_hash hash;
};

/*
 * Sweeping. A request brings the descriptor of an iterator over struct running_file. The replies are a
 * struct vault_binary_note for each file, and then a single byte.
 */
#define SWEEP_PROTOCOL "sweep-2"

struct sweep_request {
	/* As in the recorder's struct vault_event_note. */
	uint32_t uid;
	uint32_t pid_namespace;
};
