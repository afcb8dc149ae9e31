/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads which version of which file a mapping is of, and describes it for the daemon. */
#pragma once

#include <linux/magic.h>

#include "bpf/maps.bpf.h"

/* NULL for anonymous memory and for devices. */
static __always_inline struct inode *regular_inode(struct file *file, bool direct_loads)
{
	struct inode *inode;

	if (!file)
		return NULL;
	inode = READ(file, f_inode);
	return (READ(inode, i_mode) & S_IFMT) == S_IFREG ? inode : NULL;
}

/* Fills in all but `id`. Returns the magic number of the file system. */
static __always_inline __u32 read_backing(struct inode *inode, struct file_version *version,
                                          bool direct_loads)
{
	struct super_block *filesystem = READ(inode, i_sb);

	version->backing.inode = READ(inode, i_ino);
	version->backing.device = READ(filesystem, s_dev);
	version->backing.generation = READ(inode, i_generation);
	version->ctime_ns = INODE_TIME_NS(READ, inode, ctime);
	version->disk_sequence = 0;
	if (bpf_core_field_exists(struct gendisk, diskseq)) {
		struct block_device *device = READ(filesystem, s_bdev);

		if (device) {
			struct gendisk *disk = READ(device, bd_disk);

			version->disk_sequence = READ(disk, diskseq);
		}
	}
	return READ(filesystem, s_magic);
}

/* Returns the magic number of the file system. */
static __always_inline __u32 read_version(struct perf_mmap_event *mmap, struct inode *inode,
                                          struct file_version *version, bool direct_loads)
{
	version->id.inode = READ(mmap, ino);
	version->id.device = READ(mmap, maj) << DEVICE_MINOR_BITS | READ(mmap, min);
	version->id.generation = READ(mmap, ino_generation);
	return read_backing(inode, version, direct_loads);
}

/*
 * Each such mapping has an inode of its own, which would flood the tables. A JIT maps its memfd shared, so as
 * to write the code through a second mapping. An ELF file in a memfd is mapped private, and counts as a file.
 */
static __always_inline bool is_shared_memory(struct perf_mmap_event *mmap, struct inode *inode, __u32 magic,
                                             bool direct_loads)
{
	if (magic != TMPFS_MAGIC && magic != HUGETLBFS_MAGIC)
		return false;
	if (!(READ(inode, i_flags) & S_PRIVATE) && !(READ(mmap, flags) & MAP_SHARED))
		return false;
	/* A file with a name, as in /dev/shm, is on a mount that user space made. */
	return BPF_CORE_READ(inode, i_sb, s_flags) & SB_KERNMOUNT;
}

/* Global, so that the verifier goes through the loop once. `path` is a kernel address. */
__u32 hash_recorded_path(__u64 path);
__noinline __u32 hash_recorded_path(__u64 path)
{
	struct vault_binary_note *scratch = only_value(&note_scratch);
	char *copy;

	if (!scratch)
		return 0;
	copy = scratch->sighting.path;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	return bpf_probe_read_kernel_str(copy, PATH_HASH_BYTES + 1, (void *)path) > 0 ? path_hash(copy) : 0;
}

/* Fills in what the mapping and the current task tell. Returns the size to send, or 0. */
static __always_inline __u64 describe_mapping(struct perf_mmap_event *mmap, struct sighting_note *note)
{
	struct task_struct *task = (void *)bpf_get_current_task(); /* NOLINT(performance-no-int-to-ptr) */
	struct vm_area_struct *vma = BPF_CORE_READ(mmap, vma);
	struct inode *inode = BPF_CORE_READ(vma, vm_file, f_inode);
	long length;

	note->kind = NOTE_SIGHTING;
	note->start = BPF_CORE_READ(vma, vm_start);
	note->end = BPF_CORE_READ(vma, vm_end);
	note->size = BPF_CORE_READ(inode, i_size);
	note->mtime_ns = INODE_TIME_NS(BPF_CORE_READ, inode, mtime);
	note->filesystem_magic = BPF_CORE_READ(inode, i_sb, s_magic);
	note->mount_namespace = BPF_CORE_READ(task, nsproxy, mnt_ns, ns.inum);
	note->pid = BPF_CORE_READ(task, tgid);
	note->record_pid = BPF_CORE_READ(mmap, event_id.pid);
	bpf_get_current_comm(note->comm, sizeof(note->comm));

	length = bpf_probe_read_kernel_str(note->path, sizeof(note->path), BPF_CORE_READ(mmap, file_name));
	if (length <= 0)
		return 0;
	/* Or the compiler folds the two tests into one on a copy, and the verifier of 6.1 learns nothing. */
	barrier_var(length);
	if (length > PATH_SIZE)
		return 0;
	barrier_var(length);
	return __builtin_offsetof(struct sighting_note, path) + length;
}
