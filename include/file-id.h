/* SPDX-License-Identifier: GPL-2.0-only */
/* How a file and one version of it are named, from the hook to the repaired record. */
#pragma once

#include <linux/types.h>

#define DEVICE_MINOR_BITS 20

/* What an MMAP2 record says about its file. An inode of 0 means that it says nothing. */
struct file_id {
	__u64 inode;
	__u32 device; /* in the kernel's encoding */
	__u32 generation;
};

/* One content of one file. All of it is 0 for shared anonymous and SysV memory. */
struct file_version {
	struct file_id id;
	struct file_id backing; /* the inode that holds the pages; on overlayfs, the one underneath */
	__s64 ctime_ns;
	__u64 disk_sequence; /* tells apart two media in one block device; 0 without a device */
};

static inline __u32 device_major(__u32 device)
{
	return device >> DEVICE_MINOR_BITS;
}

static inline __u32 device_minor(__u32 device)
{
	return device & ((1U << DEVICE_MINOR_BITS) - 1);
}

/* Numbers that no kernel writes get a device that no file has, so that they cannot pass for others. */
static inline struct file_id file_id_make(__u64 major, __u64 minor, __u64 inode, __u64 generation)
{
	if (major >> (32 - DEVICE_MINOR_BITS) || minor >> DEVICE_MINOR_BITS || generation >> 32)
		return (struct file_id){.inode = inode, .device = ~0U};
	return (struct file_id){inode, major << DEVICE_MINOR_BITS | minor, generation};
}

/* Leaves the generation aside, which not every source tells. */
static inline _Bool file_id_same_inode(const struct file_id *a, const struct file_id *b)
{
	return a->inode == b->inode && a->device == b->device;
}

#define PATH_HASH_BYTES 255

/* Tells apart the paths of files that have the same `struct file_id`. It is stored, and is never 0. */
static inline __u32 path_hash(const char *path)
{
	__u32 hash = 2166136261U; /* FNV-1a */

	for (int i = 0; i < PATH_HASH_BYTES && path[i]; i++)
		hash = (hash ^ (unsigned char)path[i]) * 16777619U;
	return hash | 1;
}
