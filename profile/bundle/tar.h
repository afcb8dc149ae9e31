/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes a compressed tar file. The functions return 0, or an error that they have logged. */
#pragma once

#include <sys/types.h>

struct tar {
	struct archive *archive;
	const char *name; /* for messages; its ending chooses the compression */
};

int tar_open(struct tar *tar, const char *name, int fd);
int tar_add_file(struct tar *tar, const char *path, int fd, mode_t mode);
int tar_add_link(struct tar *tar, const char *path, const char *target);

/* Adds the file or the directory at `from`, with all that is in it, for its owner alone. */
int tar_add_tree(struct tar *tar, const char *path, const char *from);

int tar_finish(struct tar *tar);
void tar_done(struct tar *tar);
