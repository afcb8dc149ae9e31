/* SPDX-License-Identifier: GPL-2.0-only */
/* Counts any MMAP2 record for its event and its file, and offers the file to the vault. */
#pragma once

#include "bpf/events.bpf.h"
#include "bpf/pagecache.bpf.h"
#include "bpf/parse.bpf.h"
#include "bpf/record-time.bpf.h"
#include "bpf/sightings.bpf.h"
#include "bpf/vault.bpf.h"

/* NULL if the table is full. */
static __always_inline struct event_counts *counts_for(struct perf_event *event, __u64 id)
{
	struct cell *cell = cell_for(id);
	struct event_slot *slot;
	__u64 key;

	if (cell->id == id)
		return &cell->counts;
	key = id;
	slot = bpf_map_lookup_elem(&events, &key);
	if (!slot && add_slot(event, NULL, EVENT_PARTIAL))
		slot = bpf_map_lookup_elem(&events, &key);
	return slot ? &slot->counts : NULL;
}

/* Whether the ring took the record, where `tid` leaves that open. The firmest evidence comes first. */
static __noinline bool seems_written(struct perf_event *event, struct event_counts *counts, __u32 tid)
{
	__u64 lost = event->lost_samples.counter;
	struct perf_buffer *ring = event->rb;

	if (!ring || !ring->nr_pages)
		return false;
	if (lost == (counts ? counts->lost_at_last_mmap : 0))
		return true;
	if (counts)
		counts->lost_at_last_mmap = lost;

	/* A task outside the event's PID namespace has tid 0 in a written record too. */
	if (tid == 0 && (event->hw.target || event->ns->level == 0))
		return false;
	/* A drop sets this and a write clears it, so only a sample in the last moment can mislead us. */
	return ring->lost.a.counter == 0;
}

static __always_inline bool is_fault(struct cpu_state *cpu, void *data, struct file *file, __u32 magic,
                                     bool direct_loads)
{
	enum verdict verdict = VERDICT_NONE;

	if (parse_source) {
		verdict = parser_verdict((__u64)data);
		if (verdict == VERDICT_NO_FAULT)
			return false;
		if (verdict == VERDICT_NONE)
			cpu->totals.fallbacks++;
	}

	/* A JIT maps shared memory before it writes to it, and then has no ID to lose. A page that was
	 * written can be absent only if it is in swap. The kernel patch has the same rule. */
	if (magic == TMPFS_MAGIC)
		return first_page_is_in_swap(file);
	if (magic == HUGETLBFS_MAGIC)
		return false;

	return verdict == VERDICT_FAULT || first_page_is_absent(file, direct_loads);
}

/* One call of the hook. */
struct record {
	struct cpu_state *cpu;
	struct perf_event *event; /* the parent, if the event is inherited */
	struct perf_mmap_event *mmap;
	void *address;          /* of `mmap`, as a plain number */
	__u64 event_id, own_id; /* they differ if the event is inherited */
	__u64 flags;            /* of the event's attr */
	bool first_writer;
};

static __always_inline void count_miss_for_event(struct cpu_state *cpu, struct event_counts *counts,
                                                 bool fault)
{
	if (counts) {
		counts->missing++;
		counts->faults += fault;
	}
	cpu->totals.missing++;
	cpu->totals.faults += fault;
}

static __always_inline void count_miss(const struct record *record, struct event_counts *counts,
                                       struct file *file, struct miss *miss, bool shared_memory,
                                       bool direct_loads)
{
	struct cpu_state *cpu = record->cpu;

	miss->fault = is_fault(cpu, record->address, file, miss->filesystem_magic, direct_loads);
	miss->time_ns = bpf_ktime_get_ns();
	miss->event_id = record->event_id;
	miss->key.clock = record_clock(record->event, record->flags);
	miss->key.cgroup_id = bpf_get_current_cgroup_id();
	miss->key.cpu = bpf_get_smp_processor_id();
	miss->key.uid = counts ? counts->uid : 0;
	miss->key.recorder = counts ? counts->recorder : ~record->event_id;
	miss->recorder_pid = counts ? counts->pid : 0;
	if (shared_memory) {
		miss->key.version = (struct file_version){};
		miss->filesystem_magic = 0;
		miss->record_time = 0;
		cpu->totals.missing_shared_memory++;
	} else {
		miss->layout = record_layout(record->event, record->flags, miss->key.clock);
		miss->record_time = record_time(record->event, &miss->layout, record->mmap, record->address,
		                                direct_loads);
	}
	count_sighting(record->mmap, miss);
	count_miss_for_event(cpu, counts, miss->fault);
}

/* Returns false if the ring did not take the record. */
static __always_inline bool count_for_event(const struct record *record, struct event_counts *counts,
                                            bool direct_loads)
{
	struct perf_mmap_event *mmap = record->mmap;
	/* The function does not say whether it wrote, but it fills in the tid only once a ring has given
	 * space. */
	__u32 tid = READ(mmap, event_id.tid);

	if (!(record->first_writer && tid != 0) && !seems_written(record->event, counts, tid))
		return false;
	if (counts)
		counts->mmaps++;
	else
		__sync_fetch_and_add(&record->cpu->totals.dropped_events, 1);
	return true;
}

/* This comes last, since the daemon reads the tables only when the total has moved. */
static __always_inline void count_in_total(struct cpu_state *cpu)
{
	barrier();
	cpu->totals.mmaps++;
}

/* The first bytes of the build ID. They are 0 without one. */
static __always_inline __u64 id_start(struct perf_mmap_event *mmap, bool direct_loads)
{
	const __u64 *start = (const __u64 *)mmap->build_id;

	return direct_loads ? *start : read_word(start, false);
}

static __always_inline void take_record_with_id(const struct record *record, bool direct_loads)
{
	struct event_counts *counts = counts_for(record->event, record->event_id);

	if (count_for_event(record, counts, direct_loads))
		count_in_total(record->cpu);
	offer_to_vault(record->event, record->mmap,
	               mark_by_id(counts ? counts->recorder : record->event_id,
	                          id_start(record->mmap, direct_loads), record->mmap, record->address,
	                          direct_loads));
}

/* An event that asks for no IDs counts nothing, but the vault wants its binaries too. */
static __always_inline void take_record_without_id(const struct record *record, bool wants_id,
                                                   bool direct_loads)
{
	struct perf_mmap_event *mmap = record->mmap;
	struct vm_area_struct *vma = READ(mmap, vma);
	struct file *file = READ(vma, vm_file);
	struct inode *inode = regular_inode(file, direct_loads);
	struct event_counts *counts;
	bool counted, shared_memory;
	struct miss miss;
	__u64 secret = vault.secret, recorder, mark;

	/* The vdso and devices have operations, and anonymous memory has none. */
	if (!inode && READ(vma, vm_ops))
		return;
	/* This goes first, since a sample that comes meanwhile can hide whether the record was written. */
	counts = counts_for(record->event, record->event_id);
	recorder = counts ? counts->recorder : record->event_id;
	if (!inode) {
		offer_jit_to_vault(record->event, mmap, recorder);
		return;
	}
	counted = wants_id && count_for_event(record, counts, direct_loads);
	if (!wants_id) {
		record->cpu->idless_event = record->own_id;
		record->cpu->idless_recorder = recorder;
	}

	miss.filesystem_magic = read_version(mmap, inode, &miss.key.version, direct_loads);
	shared_memory = is_shared_memory(mmap, inode, miss.filesystem_magic, direct_loads);
	/* A snapshot's files have the identities of the originals, and both may be in use at once. */
	miss.key.path_hash = miss.filesystem_magic == BTRFS_SUPER_MAGIC
	                             ? hash_recorded_path((__u64)BPF_CORE_READ(mmap, file_name))
	                             : 0;

	if (counted) {
		count_miss(record, counts, file, &miss, shared_memory, direct_loads);
		count_in_total(record->cpu);
	}
	if (shared_memory) {
		offer_jit_to_vault(record->event, mmap, recorder);
		return;
	}
	mark = mark_by_version(recorder, &miss.key);
	offer_to_vault(record->event, record->mmap, mark);
	if (counted && vault_knows(mark))
		remember_row(record->cpu, &miss, secret);
}

static __always_inline void take_any_record(struct cpu_state *cpu, struct perf_event *event, void *data,
                                            bool direct_loads)
{
	const __u64 wanted = ATTR_FLAG(mmap2) | ATTR_FLAG(build_id);
	__u64 flags = ((__u64 *)&event->attr)[ATTR_FLAGS_WORD], id, own_id;
	struct perf_mmap_event *mmap;
	struct record record;

	if (!(flags & (ATTR_REPORTS_CODE | ATTR_FLAG(mmap_data))))
		return;
	id = own_id = event->id;
	cpu->usual_event = (flags & (wanted | ATTR_FLAG(mmap_data))) == wanted ? id : 0;
	cpu->idless_event = 0;
	if (flags & ATTR_FLAG(inherit)) {
		event = event->parent ?: event;
		id = event->id;
	}

	/* The calls for one mapping follow each other on one CPU, one for each event. */
	mmap = CAST(struct perf_mmap_event, data);
	record = (struct record){.cpu = cpu,
	                         .event = event,
	                         .mmap = mmap,
	                         .address = data,
	                         .event_id = id,
	                         .own_id = own_id,
	                         .flags = flags};
	record.first_writer = cpu->previous_event == id || cpu->previous_mapping != (__u64)data;
	cpu->previous_event = id;
	cpu->previous_mapping = (__u64)data;

	if (!(flags & ATTR_REPORTS_CODE) || !(READ(mmap, prot) & PROT_EXEC))
		return;
	if ((flags & wanted) == wanted && READ(mmap, build_id_size) != 0)
		take_record_with_id(&record, direct_loads);
	else
		take_record_without_id(&record, (flags & wanted) == wanted, direct_loads);
}
