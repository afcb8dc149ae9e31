/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Where a path leads, held by its directory so that nobody can redirect it afterwards. Root follows no other
 * user's symbolic link on the way.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "lib/macro.h"

struct location {
	int directory; /* O_PATH */
	char name[NAME_MAX + 1];
	struct stat status; /* all 0 if nothing has the name */
	bool proc_link; /* `name` is a link in /proc to what has no name, and `status` is that of its target
	                 */
};

#define LOCATION_INIT \
	{ \
		.directory = -1 \
	}

/*
 * With `follow_last`, a link at the end of the path is followed too. Returns 0, -ENOLINK for a link that root
 * does not follow, or another negative errno, all silently.
 */
int location_find(struct location *location, const char *path, bool follow_last);

static inline void location_done(struct location *location)
{
	closep(&location->directory);
	location->directory = -1;
}
#define _cleanup_location_ _cleanup_(location_done)

/* Whether `fd` is the file that `status` describes. */
bool status_is_of(const struct stat *status, int fd);
