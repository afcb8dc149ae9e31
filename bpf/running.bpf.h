/* SPDX-License-Identifier: GPL-2.0-only */
/* Lists the binaries that are running. /proc/PID/maps says neither which inode holds the pages under an
 * overlay, nor which version is mapped. */
#pragma once

#include "bpf/versions.bpf.h"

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
	/* Shared memory has a private inode. */
	if (!inode || BPF_CORE_READ(inode, i_flags) & S_PRIVATE)
		return 0;

	file.filesystem_magic = read_backing(inode, &file.version, false);
	file.start = BPF_CORE_READ(vma, vm_start);
	file.end = BPF_CORE_READ(vma, vm_end);
	file.size = BPF_CORE_READ(inode, i_size);
	file.mtime_ns = INODE_TIME_NS(BPF_CORE_READ, inode, mtime);
	file.mount_namespace = BPF_CORE_READ(task, nsproxy, mnt_ns, ns.inum);
	file.pid = BPF_CORE_READ(task, tgid);
	file.uid = BPF_CORE_READ(task, real_cred, euid.val);
	bpf_seq_write(context->meta->seq, &file, sizeof(file));
	return 0;
}
