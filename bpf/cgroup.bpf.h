/* SPDX-License-Identifier: GPL-2.0-only */
/* Names cgroups while they exist: a short job's is gone before the daemon could look. */
#pragma once

#include "bpf/cgroup-names.bpf.h"
#include "bpf/maps.bpf.h"

static struct cgroup_names no_names;

static __noinline __u64 remember_cgroup(struct task_struct *task)
{
	struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);
	__u64 id = BPF_CORE_READ(cgroup, kn, id);
	struct cgroup_names *entry;

	if (bpf_map_lookup_elem(&cgroups, &id) || add_entry(&cgroups, &id, &no_names))
		return id;
	entry = bpf_map_lookup_elem(&cgroups, &id);
	if (entry)
		read_cgroup_names(cgroup, entry);
	return id;
}
