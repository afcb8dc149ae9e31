/* SPDX-License-Identifier: GPL-2.0-only */
/* Opens an inode by its number, which needs no path that leads to it. */
#pragma once

#include <stdint.h>

#include "include/counters.h"

/* Gives an O_PATH descriptor of the inode that holds the pages. -ESTALE says that it no longer exists. */
int open_backing_inode(const struct file_version *version, uint32_t filesystem_magic);
