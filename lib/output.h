/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What a user names with -o: standard output, a pipe or a device, or a file that appears once it is whole.
 * These functions log their errors.
 */
#pragma once

#include <limits.h>

#include "lib/staging.h"

struct output {
	const char *name; /* for messages */
	int fd;           /* to write to */
	bool is_stream;
	struct location location;
	struct staging staging;
};

#define OUTPUT_INIT \
	{ \
		.fd = -1, .location = LOCATION_INIT, .staging = STAGING_INIT \
	}

/* Whether `path` is where our own standard output goes, so that nothing else may be printed there. */
bool output_is_stdout(const char *path);

/* Sees where the path leads, and creates nothing. "-" is standard output. */
int output_find(struct output *output, const char *path);

/* Whether writing would replace the open file `fd`. */
bool output_replaces(const struct output *output, int fd);

/* Fails if writing would replace one of these, of which "-" is standard input. */
int output_spare_inputs(const struct output *output, const char *const *inputs, size_t n_inputs);

/* Appends `ending` to the input's name. Returns false, silently, for "-" or if it is too long. */
bool output_name_after(const char *input, const char *ending, char ret[static PATH_MAX]);

/* Sets `fd`. A new file is for its owner alone, until the caller changes its mode. */
int output_open(struct output *output);
int output_commit(struct output *output);

/* Removes what has not been committed. */
void output_done(struct output *output);
#define _cleanup_output_ _cleanup_(output_done)

int output_log_error(const struct output *output, int error);
