/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "bpf/kernel.bpf.h"
#include "include/vault-notes.h"

#define DEFINE_MAP(name, map_type, entries, key_type, value_type) \
	struct { \
		__uint(type, map_type); \
		__uint(max_entries, entries); \
		__type(key, key_type); \
		__type(value, value_type); \
	} name SEC(".maps")

#define DEFINE_RING(name, bytes) \
	struct { \
		__uint(type, BPF_MAP_TYPE_RINGBUF); \
		__uint(max_entries, bytes); \
	} name SEC(".maps")

DEFINE_MAP(cpus, BPF_MAP_TYPE_PERCPU_ARRAY, 1, __u32, struct cpu_state);
DEFINE_MAP(watch_skipped, BPF_MAP_TYPE_PERCPU_ARRAY, 1, __u32, __u64);
DEFINE_MAP(cgroups, BPF_MAP_TYPE_LRU_HASH, 1024, __u64, struct cgroup_names);
/* These two are too large for the stack. The marker's counts stay 0. */
DEFINE_MAP(marker_scratch, BPF_MAP_TYPE_PERCPU_ARRAY, 1, __u32, struct sighting_row);
DEFINE_MAP(note_scratch, BPF_MAP_TYPE_PERCPU_ARRAY, 1, __u32, struct vault_binary_note);

/* The loader sizes these. They are preallocated, so that only being full makes an insert fail. */
DEFINE_MAP(events, BPF_MAP_TYPE_HASH, 1, __u64, struct event_slot);
DEFINE_MAP(sightings, BPF_MAP_TYPE_HASH, 1, __u64, struct sighting_row);
DEFINE_MAP(verdicts, BPF_MAP_TYPE_ARRAY, 1, __u32, __u64);

/* Its own section makes it a map of its own, which the daemon writes. */
__u32 watching SEC(".data.watching");

DEFINE_RING(notes, 512 << 10);
DEFINE_RING(watch_notes, 128 << 10);
/* A ring of its own, so that a flood of binaries cannot crowd out the other notes. */
DEFINE_RING(vault_notes, 256 << 10);

static __always_inline void *only_value(void *map)
{
	static const __u32 zero; /* cheaper than a key on the stack */

	return bpf_map_lookup_elem(map, &zero);
}

/* Before 6.4, only the lower 32 bits of the helper's result can be trusted. */
static __always_inline int add_entry(void *map, const void *key, const void *value)
{
	return (int)bpf_map_update_elem(map, key, value, BPF_NOEXIST);
}

/* For the totals that preemptible programs touch too. */
#define ADD_TO_TOTAL(member, amount) \
	do { \
		struct cpu_state *cpu_ = only_value(&cpus); \
		if (cpu_) \
			__sync_fetch_and_add(&cpu_->totals.member, amount); \
	} while (0)

static __always_inline bool send_note(void *note, __u64 size)
{
	if (bpf_ringbuf_output(&notes, note, size, 0) == 0)
		return true;
	ADD_TO_TOTAL(dropped_notifications, 1);
	return false;
}
