/* SPDX-License-Identifier: GPL-2.0-only */
/* Output that nobody sees until it is whole. Every function returns its error silently. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "lib/location.h"

struct staging {
	int fd;
	int directory;
	bool owns_directory;
	char target[NAME_MAX + 1];
	char temporary[32]; /* its name in `directory`; empty while the file has none */
	pid_t janitor;
	int janitor_fd;
};

#define STAGING_INIT \
	{ \
		.fd = -1, .directory = -1, .janitor_fd = -1 \
	}

/* Stages a file, or with `is_directory` a tree. A link at `target` will be replaced. See also location.h. */
int staging_open(struct staging *staging, const char *target, bool is_directory);

/* The same for a name in `directory`, which must stay open. */
int staging_open_at(struct staging *staging, int directory, const char *target, bool is_directory);

/* With `durable`, the content is on the disk before the name is. */
int staging_commit(struct staging *staging, bool durable);

/* A durable commit that takes the place of the open file `original`. -ESTALE if the target is no longer that.
 */
int staging_replace(struct staging *staging, int original);

/* Removes what has not been committed. */
void staging_close(struct staging *staging);
#define _cleanup_staging_ _cleanup_(staging_close)

/*
 * Copies the mode and the ACL. If the group or the ACL cannot be kept, the group gets no rights that it may
 * have lacked.
 */
int copy_permissions(int from, int to, bool owner_too);

/* Copies the other extended attributes, as far as we may set them and `to` can hold them. */
int copy_attributes(int from, int to);
