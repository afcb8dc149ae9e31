/* SPDX-License-Identifier: GPL-2.0-only */
/* Names cgroups while they exist: a short job's is gone before the daemon could look. */
#pragma once

#include "bpf/maps.bpf.h"

#define MAX_CGROUP_DEPTH 16

static struct cgroup_names no_names;

static __noinline __u64 remember_cgroup(struct task_struct *task)
{
	struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);
	__u64 id = BPF_CORE_READ(cgroup, kn, id);
	struct cgroup_names *entry;
	__u64 size = 0;

	if (bpf_map_lookup_elem(&cgroups, &id) || add_entry(&cgroups, &id, &no_names))
		return id;
	entry = bpf_map_lookup_elem(&cgroups, &id);
	if (!entry)
		return id;

	for (int depth = 0; depth < MAX_CGROUP_DEPTH && size < CGROUP_NAMES_SIZE - CGROUP_NAME_SIZE;
	     depth++) {
		struct cgroup_subsys_state *parent = BPF_CORE_READ(cgroup, self.parent);
		long length;

		if (!parent)
			break;
		length = bpf_probe_read_kernel_str(entry->names + size, CGROUP_NAME_SIZE,
		                                   BPF_CORE_READ(cgroup, kn, name));
		if (length <= 0)
			break;
		size += length;
		cgroup = BPF_CORE_READ(parent, cgroup);
	}
	entry->whole = !BPF_CORE_READ(cgroup, self.parent);
	barrier();
	entry->size = size;
	return id;
}
