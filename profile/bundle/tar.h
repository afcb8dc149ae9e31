/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes a compressed tar file. The functions return 0, or an error that they have logged. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct tar {
	struct archive *archive;
	const char *name; /* for messages; its ending chooses the compression */
	int fd;
	void *linked; /* a tree of its files, by inode */
	uint64_t bytes;
	bool finished;
};

int tar_open(struct tar *tar, const char *name, int fd);

/* Adds the tree `directory`/`name`, if it exists, but for the member `left_out`, which may be NULL. */
int tar_add_tree(struct tar *tar, const char *directory, const char *name, const char *left_out);

int tar_finish(struct tar *tar);

/* If it was not finished, it ends so that no reader takes it for whole. */
void tar_done(struct tar *tar);
