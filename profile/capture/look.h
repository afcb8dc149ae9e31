/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds out which file a process has mapped. It may hang on the file's mount, so it is for a lane. */
#pragma once

#include <sys/stat.h>

#include "lib/fileid/live.h"

/* A file as one look found it. */
struct look {
	bool found;   /* otherwise nothing else is set */
	bool proven;  /* it is the very version that was mapped, and not only a file with an ID at its path */
	bool settled; /* a later write cannot leave the ctime as it is */
	bool steady;  /* whenever its identity shows this ctime again, it was this version all the while */
	bool in_image; /* it came with a container's image, so other containers show it on their own devices
	                */
	int64_t mapped_ns;
	struct stat status;
	struct file_state state;
	struct elfid elfid;
};

enum look_match {
	LOOK_UNKNOWN,
	LOOK_LIKELY, /* enough for a record that has the ID itself */
	LOOK_PROVEN,
};

/* Most records are of a file that an `earlier` look has found, and one stat() settles them. */
enum look_match look_again(const struct look *earlier, const struct live_record *record);

/* Returns a descriptor of the file that was found, or a negative errno. */
int look_at_mapping(const struct live_record *record, struct look *ret);

/* Opens what the process has at `address`, or else what is at `path`. Returns it or a negative errno. */
int open_mapped_or_named(uint32_t pid, uint64_t address, const char *path);
