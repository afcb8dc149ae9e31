/* SPDX-License-Identifier: GPL-2.0-only */
/* Opens what a user names with -i: a recording, or a bundle with one or more. A bundle is untrusted. */
#pragma once

#include "lib/staging.h"
#include "profile/bundle/manifest.h"

struct bundle {
	const char *name; /* as it was given */
	char *directory;  /* where it lies unpacked. NULL if `name` is a recording that is in no bundle. */
	char **paths;     /* of the recordings, for recording_open() */
	size_t n_paths;

	struct staging scratch;
};

#define BUNDLE_INIT \
	{ \
		.scratch = STAGING_INIT \
	}

/*
 * `name` is a packed bundle, the directory of an unpacked one, a recording in such a directory, or any other
 * recording. "-" is standard input. `cache` is the directory of perf's own cache, or NULL: it does not make a
 * bundle of the directory that it is in. Returns 0, or logs its error.
 */
int bundle_open(struct bundle *bundle, const char *name, const char *cache);

/* Removes what has been unpacked. */
void bundle_close(struct bundle *bundle);
#define _cleanup_bundle_ _cleanup_(bundle_close)

/* Takes the first path, and any of the next that continue its recording. Returns how many, or an error. */
typedef ssize_t (*series_handler)(const struct bundle *input, char *const *paths, size_t n_paths,
                                  void *userdata);

/* Opens each of `names` as bundle_open() does, and hands on its recordings. Stops at the first error. */
int bundles_visit(char *const *names, size_t n_names, const char *cache, series_handler handler,
                  void *userdata);

/* Makes a temporary directory that goes however we end, and gives its path. Logs its error. */
int bundle_scratch_open(struct staging *scratch, char (*ret)[PATH_MAX]);
