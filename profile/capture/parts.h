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

enum part_news {
	PART_NO_NEWS,
	PART_CLOSED,
	PART_REMOVED, /* or another file whose name begins as the output's does */
};

/* Gives the path of the part that the next news is about. */
enum part_news parts_next(struct parts *parts, char ret[static PATH_MAX]);

/* After PART_NO_NEWS, opens the file that follows the last closed part. At -1, try again when `fd` polls. */
int parts_open_current(const struct parts *parts);
