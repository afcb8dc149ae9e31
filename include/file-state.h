/* SPDX-License-Identifier: GPL-2.0-only */
/* What a file is like at one moment. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "include/file-id.h"

struct file_state {
	/* As this kernel would write it into a record. On btrfs and overlayfs, stat() says otherwise. */
	struct file_id id;
	bool has_generation; /* overlayfs, FUSE and most network file systems do not tell it */
	int64_t ctime_ns;
	int64_t mtime_ns;
	int64_t birth_ns; /* 0 if not known */
	uint64_t size;
	uint32_t filesystem_magic;
	uint32_t links;
	uint64_t stat_inode; /* as stat() says */
	uint64_t mount_id;
};
