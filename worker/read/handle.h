/* SPDX-License-Identifier: GPL-2.0-only */
/* Opens an inode by its number, which needs no path that leads to it. */
#pragma once

#include <stdint.h>

#include "include/counters.h"

/* Gives an O_PATH descriptor of the inode that holds the pages. -ESTALE says that it no longer exists. */
int open_backing_inode(const struct file_version *version, uint32_t filesystem_magic);

/* The same in two steps for btrfs, where each subvolume may have the inode. Both can give a negative errno.
 */
int open_backing_mount(const struct file_version *version);
int open_in_subvolume(int mount_fd, const struct file_version *version, uint64_t subvolume);
