/* SPDX-License-Identifier: GPL-2.0-only */
/* The file systems on which the rule knows what a record's device and inode are worth. */
#pragma once

#include <linux/magic.h>
#include <stdint.h>

/* Neither is in Debian 12's linux/magic.h. */
#define MAGIC_OF_ZFS 0x2fc12fc1
#define MAGIC_OF_BCACHEFS 0xca451a4e

/* Every kind but the first takes its ctimes from this kernel's clock, or cannot be written at all. */
enum filesystem_kind {
	FILESYSTEM_UNLISTED,   /* NFS, FUSE, FAT and all others */
	FILESYSTEM_MEMORY,     /* nothing is older than the mount, so there are no clones */
	FILESYSTEM_DISK,       /* a copy of the disk has the same inodes */
	FILESYSTEM_IMAGE,      /* the next mount gets the same device number, and brings old ctimes along */
	FILESYSTEM_SUBVOLUMES, /* the subvolumes of one mount repeat each other's inodes */
};

static inline enum filesystem_kind filesystem_kind(uint32_t magic)
{
	switch (magic) {
	case TMPFS_MAGIC:
	case RAMFS_MAGIC:
	case HUGETLBFS_MAGIC:
		return FILESYSTEM_MEMORY;
	case EXT4_SUPER_MAGIC:
	case XFS_SUPER_MAGIC:
	case F2FS_SUPER_MAGIC:
		return FILESYSTEM_DISK;
	case OVERLAYFS_SUPER_MAGIC:
	case SQUASHFS_MAGIC:
	case EROFS_SUPER_MAGIC_V1:
	case ISOFS_SUPER_MAGIC:
	case MAGIC_OF_ZFS:
		return FILESYSTEM_IMAGE;
	case BTRFS_SUPER_MAGIC:
	case MAGIC_OF_BCACHEFS:
		return FILESYSTEM_SUBVOLUMES;
	default:
		return FILESYSTEM_UNLISTED;
	}
}
