/* SPDX-License-Identifier: GPL-2.0-only */
/* With --switch-output and --timestamp-filename, perf finishes a file by renaming it to OUTPUT.TIMESTAMP. */
#pragma once

#include <limits.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/inotify.h>

struct parts {
	int fd;
	const char *output, *name; /* the second is the last component of the first */
	uint32_t cookie;           /* of the last rename away from `name` */
	size_t offset, size;
	_Alignas(struct inotify_event) char events[sizeof(struct inotify_event) + NAME_MAX + 1];
};

/* Call it before perf starts. Returns 0, or logs its error. */
int parts_watch(struct parts *parts, const char *output);

/* Returns 1 and the path of the next part that has been closed, or 0 if there is none yet. */
int parts_next(struct parts *parts, char ret[static PATH_MAX]);
