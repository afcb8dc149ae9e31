/* SPDX-License-Identifier: GPL-2.0-only */
/* The recording that a verb works on. These functions log their errors, unless it is `quiet`. */
#pragma once

#include <sys/stat.h>

#include "profile/recording/perfdata/reader.h"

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

/* A nameless file in temporary_directory(). */
int spool_open(void);

/* Returns a negative errno silently, or 1 to end the walk. */
typedef int (*record_handler)(const struct part *part, const struct record *record, void *userdata);

struct record_walk {
	record_handler handler;
	void *userdata;

	/*
	 * May be NULL. Gets most of the samples in place of `handler`, which is much faster. Of the others,
	 * `handler` may then read only the fixed fields.
	 */
	void (*take_samples)(const struct sample_run *run, void *userdata);

	/*
	 * May be NULL. If the handler keeps the time of the last record here, the parts of a directory are
	 * read side by side, so that none gets far ahead. Otherwise one follows the other.
	 */
	const uint64_t *time;

	/* May be NULL. Is told the time up to which a directory has been read. Returns as `handler`. */
	int (*reached)(uint64_t time, void *userdata);
};

int recording_walk_with(struct recording *recording, const struct record_walk *walk);

/* Hands on all records but samples and malformed mappings. `time` is as above. */
int recording_walk(struct recording *recording, const uint64_t *time, record_handler handler, void *userdata);

/* For an error of profile/recording/perfdata. */
int recording_log_error(const struct recording *recording, int error);
void recording_log_warning(const struct recording *recording);
