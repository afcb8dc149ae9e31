/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Lists the executable mappings of running processes. /proc/PID/maps names their files too, but does not
 * say which inode holds the pages under an overlay, or which version of it is mapped.
 */
#include "include/running.h"

#include "bpf/kernel.bpf.h"

char LICENSE[] SEC("license") = "GPL";

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct vm_area_struct___running {
	unsigned long vm_flags;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task_vma {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
	struct vm_area_struct *vma;
};

#pragma clang attribute pop

#define VM_EXEC 4

SEC("iter/task_vma")
int list_running(struct bpf_iter__task_vma *context)
{
	struct task_struct *task = context->task;
	struct vm_area_struct *vma = context->vma;
	struct running_file file = {};
	struct inode *inode;

	if (!task || !vma || !(BPF_CORE_READ((struct vm_area_struct___running *)vma, vm_flags) & VM_EXEC))
		return 0;
	/* Shared anonymous memory has a private inode. */
	inode = BPF_CORE_READ(vma, vm_file, f_inode);
	if (!inode || (BPF_CORE_READ(inode, i_mode) & S_IFMT) != S_IFREG ||
	    BPF_CORE_READ(inode, i_flags) & S_PRIVATE)
		return 0;

	file.version.backing.inode = BPF_CORE_READ(inode, i_ino);
	file.version.backing.device = BPF_CORE_READ(inode, i_sb, s_dev);
	file.version.backing.generation = BPF_CORE_READ(inode, i_generation);
	file.version.ctime_ns = INODE_TIME_NS(BPF_CORE_READ, inode, ctime);
	if (bpf_core_type_exists(struct gendisk))
		file.version.disk_sequence = BPF_CORE_READ(inode, i_sb, s_bdev, bd_disk, diskseq);
	file.start = BPF_CORE_READ(vma, vm_start);
	file.end = BPF_CORE_READ(vma, vm_end);
	file.size = BPF_CORE_READ(inode, i_size);
	file.mtime_ns = INODE_TIME_NS(BPF_CORE_READ, inode, mtime);
	file.filesystem_magic = BPF_CORE_READ(inode, i_sb, s_magic);
	file.mount_namespace = BPF_CORE_READ(task, nsproxy, mnt_ns, ns.inum);
	file.pid = BPF_CORE_READ(task, tgid);
	file.uid = BPF_CORE_READ(task, real_cred, euid.val);
	bpf_seq_write(context->meta->seq, &file, sizeof(file));
	return 0;
}
