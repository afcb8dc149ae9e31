/* SPDX-License-Identifier: GPL-2.0-only */
/* Copies the names of a cgroup and its ancestors. This uses no map and takes no lock. */
#pragma once

#include "bpf/kernel.bpf.h"

#define MAX_CGROUP_DEPTH 16

static __always_inline void read_cgroup_names(struct cgroup *cgroup, struct cgroup_names *entry)
{
	__u64 size = 0;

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
}
