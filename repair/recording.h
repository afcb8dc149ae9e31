/* SPDX-License-Identifier: GPL-2.0-only */
/* The recording that a verb works on. These functions log their errors, unless it is `quiet`. */
#pragma once

#include <sys/stat.h>

#include "lib/perfdata/perfdata.h"

struct recording {
	const char *name; /* for messages */
	int fd;
	bool spooled; /* `fd` is our copy of a stream */
	bool quiet;
	struct statx status;
	struct perfdata *perfdata;
};

#define RECORDING_INIT \
	{ \
		.fd = -1 \
	}

/* "-" is standard input. */
int recording_open(struct recording *recording, const char *path);

/* Takes `fd`. */
int recording_adopt(struct recording *recording, int fd, const char *name);
void recording_close(struct recording *recording);

/* A nameless file in $TMPDIR or /var/tmp. */
int spool_open(void);

/* Returns a negative errno silently, or 1 to end the walk. */
typedef int (*record_handler)(const struct part *part, const struct record *record, void *userdata);

/*
 * Hands on all records, one part after the other. If the handler keeps the time of the last record in
 * `*time`, the parts of a directory are read side by side, so that none gets far ahead.
 */
int recording_walk(struct recording *recording, const uint64_t *time, record_handler handler, void *userdata);

/* For an error of lib/perfdata. */
int recording_log_error(const struct recording *recording, int error);
void recording_log_warning(const struct recording *recording);
