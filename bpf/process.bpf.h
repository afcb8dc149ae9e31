/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads which process a task belongs to, by the pids that it has in each namespace. */
#pragma once

#include "bpf/maps.bpf.h"

static __always_inline struct task_struct *current_leader(void)
{
	struct task_struct *task = (void *)bpf_get_current_task(); /* NOLINT(performance-no-int-to-ptr) */

	return BPF_CORE_READ(task, group_leader);
}

static __always_inline struct upid *pid_at_level(struct pid *pid, __u64 level)
{
	return (void *)pid + bpf_core_field_offset(struct pid, numbers) +
	       level * bpf_core_type_size(struct upid);
}

static __always_inline struct upid *innermost_pid(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);

	return pid_at_level(pid, BPF_CORE_READ(pid, level));
}

static __always_inline __u32 innermost_namespace(struct task_struct *task)
{
	struct upid *number = innermost_pid(task);

	return BPF_CORE_READ(number, ns, ns.inum);
}

/* 0 if the namespace does not see the task. */
static __always_inline __u32 pid_in_namespace(struct task_struct *task, struct pid_namespace *namespace)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	__u32 level = BPF_CORE_READ(namespace, level);
	struct upid *number = pid_at_level(pid, level);

	return level <= BPF_CORE_READ(pid, level) && BPF_CORE_READ(number, ns) == namespace
	               ? BPF_CORE_READ(number, nr)
	               : 0;
}

static __always_inline void describe_process(struct task_struct *leader, struct mapping_process *ret)
{
	struct upid *number = innermost_pid(leader);

	BPF_CORE_READ_INTO(&ret->inner_pid, number, nr);
	BPF_CORE_READ_INTO(&ret->start_ns, leader, start_boottime);
	BPF_CORE_READ_INTO(&ret->uid, leader, real_cred, euid.val);
}
