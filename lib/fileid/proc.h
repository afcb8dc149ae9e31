/* SPDX-License-Identifier: GPL-2.0-only */
/* The files that a process has mapped. Pid 0 is this process. Errors are returned silently. */
#pragma once

#include "include/file-id.h"
#include <stdbool.h>
#include <stdint.h>

struct proc_mapping {
	uint64_t start;
	uint64_t end;
	struct file_id file; /* without a generation */
};

/* Gives the mapping that holds `address`, or -ENOENT. */
int proc_find_address(uint32_t pid, uint64_t address, struct proc_mapping *ret);

/* Fills in the range of the first mapping with this device and inode, or gives -ENOENT. */
int proc_find_file(uint32_t pid, struct proc_mapping *mapping);

/* These return an O_PATH descriptor. The first needs CAP_CHECKPOINT_RESTORE, or gives -EPERM. */
int proc_open_mapping(uint32_t pid, uint64_t start, uint64_t end);
int proc_open_executable(uint32_t pid);

/* Is `fd` the program that the process runs? */
bool proc_executes(uint32_t pid, int fd);
