/* SPDX-License-Identifier: GPL-2.0-only */
/* What the holder asks about a process. Each call waits for the process's mmap_lock, so it runs in a job. */
#pragma once

#include "include/stack-hold.h"

/* A range of a process's addresses. */
struct region {
	uint32_t pid;
	uint64_t start;
	uint64_t end;
};

enum region_kind {
	REGION_NO_CODE, /* nothing is mapped, it is a file's data, or the process is gone */
	REGION_ANONYMOUS,
	REGION_FILE,
};

/* Gives the mapping or the gap around `address`, and for REGION_FILE also the file. */
enum region_kind region_at(uint32_t pid, uint64_t address, struct region *ret, struct hold_key *ret_file);

/* Is that file still mapped there? */
bool region_maps(const struct region *region, const struct hold_key *file);

/* Returns the pages that it has mapped other than as private data, or 0 if it is gone. This is cheap. */
uint64_t process_code_pages(uint32_t pid);

/* Returns a descriptor for reading, -ESTALE if another file is mapped there now, or another error. */
int region_open(const struct region *region, const struct hold_key *file);

/* Gives an empty path if the mapping is gone. */
void region_path(const struct region *region, char ret[HOLD_PATH_SIZE]);

struct mapped_file {
	struct region region;
	struct hold_key file;
};

/* Finds the process's code from files with one of the sorted `inodes`. Returns how many; free `*ret`. */
size_t process_find_code(uint32_t pid, const uint64_t *inodes, size_t count, struct mapped_file **ret);
