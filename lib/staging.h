/* SPDX-License-Identifier: GPL-2.0-only */
/* Output that nobody sees until it is whole. Every function returns its error silently. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "lib/macro.h"

struct staging {
	int fd;
	char *target;
	char *temporary; /* NULL while the file has no name */
	pid_t janitor;
	int janitor_fd;
};

#define STAGING_INIT \
	{ \
		.fd = -1, .janitor_fd = -1 \
	}

/* Returns the name of the file that `path` leads to, so that a link is not replaced; or NULL to use `path`.
 */
char *staging_follow_links(const char *path);

int staging_open(struct staging *staging, const char *target, bool directory);

/* With `durable`, the content is on the disk before the name is. */
int staging_commit(struct staging *staging, bool durable);

/* A durable commit that takes the place of the open file `original`. -ESTALE if the target is no longer that.
 */
int staging_replace(struct staging *staging, int original);

/* Removes what has not been committed. */
void staging_close(struct staging *staging);
#define _cleanup_staging_ _cleanup_(staging_close)

int copy_content(int from, int to);

/*
 * Copies the mode and the ACL. If the group or the ACL cannot be kept, the group gets no rights that it may
 * have lacked.
 */
int copy_permissions(int from, int to, bool owner_too);

/* Copies the other extended attributes, as far as we may set them and `to` can hold them. */
int copy_attributes(int from, int to);
