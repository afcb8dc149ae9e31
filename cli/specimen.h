/* SPDX-License-Identifier: GPL-2.0-only */
/* A small ELF file with a random build ID, made to be mapped cold or warm. Errors are silent. */
#pragma once

#include <stdint.h>

#include "lib/build-id.h"

/* The file has no name left, so nothing stays behind however we end. */
struct specimen {
	int fd;
	void *mapping;
	char name[32]; /* that it had in its directory */
	char build_id[BUILD_ID_HEX_SIZE];
};

/* The new file is in the page cache. */
int specimen_new(const char *directory, struct specimen **ret);
void specimen_free(struct specimen *specimen);
DEFINE_CLEANUP(struct specimen *, specimen_free)

/* Returns -EBUSY if the page stays in memory, as it does on tmpfs. */
int specimen_evict(const struct specimen *specimen);

/* Maps it executable, without touching it, until it is freed. Returns -EPERM on a noexec mount. */
int specimen_map(struct specimen *specimen);
