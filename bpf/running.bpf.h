/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Lists the code that is running. /proc/PID/maps says neither which inode holds the pages under an overlay,
 * nor which version is mapped.
 */
#pragma once

#include "bpf/process.bpf.h"
#include "bpf/versions.bpf.h"

/* Shared memory has a private inode. A memfd that is mapped shared is a JIT's too. */
static __always_inline bool is_kernel_memory(struct vm_area_struct *vma, struct inode *inode)
{
	return BPF_CORE_READ(inode, i_flags) & S_PRIVATE ||
	       (BPF_CORE_READ(vma, vm_flags) & VM_MAYSHARE &&
	        BPF_CORE_READ(inode, i_sb, s_flags) & SB_KERNMOUNT);
}

SEC("iter/task_vma")
int list_running(struct bpf_iter__task_vma *context)
{
	struct task_struct *task = context->task;
	struct vm_area_struct *vma = context->vma;
	struct running_file file = {};
	struct inode *inode;

	if (!task || !vma || !(BPF_CORE_READ(vma, vm_flags) & VM_EXEC))
		return 0;
	inode = regular_inode(BPF_CORE_READ(vma, vm_file), false);
	if (inode && !is_kernel_memory(vma, inode)) {
		file.filesystem_magic = read_backing(inode, &file.version, false);
		file.size = BPF_CORE_READ(inode, i_size);
		file.mtime_ns = INODE_TIME_NS(BPF_CORE_READ, inode, mtime);
		file.owner = BPF_CORE_READ(inode, i_uid.val);
	} else if (!inode && BPF_CORE_READ(vma, vm_ops)) {
		return 0; /* the vdso, or a device */
	}

	file.start = BPF_CORE_READ(vma, vm_start);
	file.end = BPF_CORE_READ(vma, vm_end);
	file.mount_namespace = BPF_CORE_READ(task, nsproxy, mnt_ns, ns.inum);
	file.pid = BPF_CORE_READ(task, tgid);
	file.pid_namespace = innermost_namespace(task);
	describe_process(BPF_CORE_READ(task, group_leader), &file.process);
	bpf_seq_write(context->meta->seq, &file, sizeof(file));
	return 0;
}
