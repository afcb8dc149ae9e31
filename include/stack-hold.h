/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The daemon and the holder, which is the worker program in a mode of its own. The holder finds out why a
 * frame had no build ID, and locks the file's header in memory if that helps. It answers in any order.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/build-id.h"
#include "lib/reason.h"

/* The worker's only argument in this mode. */
#define HOLD_PROTOCOL "hold-1"

/* Frames in flight. */
#define HOLD_MAX_TICKETS 512
#define HOLD_NO_TICKET UINT32_MAX

/* A longer path is cut. */
#define HOLD_PATH_SIZE 1024

enum stack_cause {
	CAUSE_OTHER,
	CAUSE_PAGE_NOT_CACHED,
	CAUSE_NO_ID,
	CAUSE_ANONYMOUS,
	CAUSE_COUNT,
};

/* Tells files apart as stat() does. It has no ctime, since a file that is deleted stays the same file. */
struct hold_key {
	uint64_t device;
	uint64_t inode; /* 0 if there is no file */
	uint64_t size;
	int64_t mtime_ns;
	uint64_t mapped_inode; /* what /proc/PID/maps shows, which may differ on overlayfs */
};

static inline int hold_key_compare(const struct hold_key *a, const struct hold_key *b)
{
	return memcmp(a, b, sizeof(*a));
}

struct hold_settings {
	uint32_t max_files;
	bool parser_reads_any_page;
};

enum hold_request_kind {
	HOLD_CONFIGURE, /* comes first */
	HOLD_EXPLAIN,   /* a frame had no ID */
	HOLD_RESUME,    /* an earlier holder held this file */
};

struct hold_frame {
	uint32_t ticket;
	uint32_t pid;
	uint64_t program;
	uint64_t address;
	int64_t time_ns; /* CLOCK_MONOTONIC */
};

struct hold_request {
	enum hold_request_kind kind;
	union {
		struct hold_settings settings;
		struct hold_frame frame;
		struct hold_key file;
	};
};

struct hold_finding {
	struct hold_key file;
	enum stack_cause cause;
	enum reason reason; /* finer than the cause, or REASON_NONE */
	struct build_id id;
	uint8_t held;
	char path[HOLD_PATH_SIZE];
};

struct hold_reply {
	/* That of the frame. Without one, only `finding.file` and `finding.held` are news. */
	uint32_t ticket;
	uint32_t held_files;
	struct hold_finding finding;
};
