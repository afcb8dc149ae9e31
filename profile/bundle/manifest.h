/* SPDX-License-Identifier: GPL-2.0-only */
/* What a bundle says about itself. docs/bundles.md has the format. */
#pragma once

#include <limits.h>

#include "lib/json.h"

#define BUNDLE_MANIFEST "manifest.json"
#define BUNDLE_CACHE ".debug"
#define BUNDLE_RECORDING "perf.data"
#define BUNDLE_VERSION 1
#define BUNDLE_MAX_RECORDINGS 4096

struct manifest_recording {
	char name[NAME_MAX + 1]; /* at the top of the bundle */
	bool has_stack_memory;
	const char *needs_perf; /* the oldest release that reads it, if that is after 6.1. Only written. */
};

struct manifest {
	struct manifest_recording *recordings;
	size_t n_recordings, recordings_room;
};

/* Returns 0, -EINVAL for a name that a recording cannot have, -EEXIST, -E2BIG or -ENOMEM. */
int manifest_add(struct manifest *manifest, const char *name);

json_object *manifest_to_json(const struct manifest *manifest);

/* Returns 0, -ENOMSG if it is no manifest of ours, -EPROTONOSUPPORT for a later version, or -EBADMSG. */
int manifest_from_json(json_object *object, struct manifest *ret);

void manifest_done(struct manifest *manifest);
