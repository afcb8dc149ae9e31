/* SPDX-License-Identifier: GPL-2.0-only */
/* Counts the MMAP2 records that perf writes, and those among them that have no build ID. */
#include "bpf/events.bpf.h"
#include "bpf/pagecache.bpf.h"
#include "bpf/parse.bpf.h"
#include "bpf/record-time.bpf.h"
#include "bpf/sightings.bpf.h"

char LICENSE[] SEC("license") = "GPL";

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

static __always_inline bool is_fault(struct cpu_state *cpu, void *data, struct file *file, bool direct_loads)
{
	enum verdict verdict = VERDICT_NONE;
	struct super_block *filesystem;
	struct inode *inode;
	unsigned long magic;

	if (parse_source) {
		verdict = parser_verdict((__u64)data);
		if (verdict == VERDICT_NO_FAULT)
			return false;
		if (verdict == VERDICT_NONE)
			cpu->totals.fallbacks++;
	}

	/* A JIT maps shared memory before it writes to it, and then has no ID to lose. A page that was
	 * written can be absent only if it is in swap. The kernel patch has the same rule. */
	inode = READ(file, f_inode);
	filesystem = READ(inode, i_sb);
	magic = READ(filesystem, s_magic);
	if (magic == TMPFS_MAGIC)
		return first_page_is_in_swap(file);
	if (magic == HUGETLBFS_MAGIC)
		return false;

	return verdict == VERDICT_FAULT || first_page_is_absent(file, direct_loads);
}

static __always_inline void count_miss(struct cpu_state *cpu, struct event_counts *counts,
                                       struct perf_event *event, __u64 id, void *data, struct file *file,
                                       struct inode *inode, bool direct_loads)
{
	struct perf_mmap_event *mmap = CAST(struct perf_mmap_event, data);
	struct miss miss;

	miss.fault = is_fault(cpu, data, file, direct_loads);
	miss.time_ns = bpf_ktime_get_ns();
	miss.event_id = id;
	miss.key.clock = record_clock(event);
	miss.key.path_hash = 0;
	miss.record_time = 0;
	miss.key.cgroup_id = bpf_get_current_cgroup_id();
	miss.key.cpu = bpf_get_smp_processor_id();
	miss.key.uid = counts ? counts->uid : 0;
	miss.key.recorder = counts ? counts->recorder : ~id;
	miss.recorder_pid = counts ? counts->pid : 0;
	if (is_shared_memory(mmap, inode, direct_loads)) {
		miss.key.version = (struct file_version){};
		miss.filesystem_magic = 0;
		cpu->totals.missing_shared_memory++;
	} else {
		read_version(mmap, inode, &miss, direct_loads);
		miss.record_time = record_time(event, mmap, miss.key.clock, direct_loads);
	}
	count_sighting(mmap, &miss);

	if (counts) {
		counts->missing++;
		counts->faults += miss.fault;
	}
	cpu->totals.missing++;
	cpu->totals.faults += miss.fault;
}

static __always_inline void count_any_record(struct cpu_state *cpu, struct perf_event *event, __u64 id,
                                             void *data, bool first_writer, bool direct_loads)
{
	struct perf_mmap_event *mmap = CAST(struct perf_mmap_event, data);
	struct event_counts *counts;
	struct inode *inode = NULL;
	struct file *file = NULL;
	__u32 tid;

	if (!(READ(mmap, prot) & PROT_EXEC))
		return;
	if (READ(mmap, build_id_size) == 0) {
		struct vm_area_struct *vma = READ(mmap, vma);

		file = READ(vma, vm_file);
		if (!file)
			return;
		inode = READ(file, f_inode);
		if ((READ(inode, i_mode) & S_IFMT) != S_IFREG)
			return;
	}

	/* The function does not say whether it wrote, but it fills in the tid only once a ring has given
	 * space. */
	tid = READ(mmap, event_id.tid);
	counts = counts_for(event, id);
	if (!(first_writer && tid != 0) && !seems_written(event, counts, tid))
		return;
	if (counts)
		counts->mmaps++;
	else
		__sync_fetch_and_add(&cpu->totals.dropped_events, 1);
	if (file)
		count_miss(cpu, counts, event, id, data, file, inode, direct_loads);

	/* Last, since the daemon reads the tables only when this has moved. */
	barrier();
	cpu->totals.mmaps++;
}

/* A shortcut for the first writer, if it takes only executable mappings. Returns false if it does not apply.
 */
static __always_inline bool count_good_record(struct cpu_state *cpu, __u64 id, struct perf_mmap_event *mmap,
                                              bool direct_loads)
{
	struct cell *cell = cell_for(id);

	if (READ(mmap, build_id_size) == 0 || READ(mmap, event_id.tid) == 0 || cell->id != id)
		return false;
	cell->counts.mmaps++;
	barrier();
	cpu->totals.mmaps++;
	return true;
}

/* Runs with preemption off, so the kernel never skips it, and per-CPU data needs no atomics. */
static __always_inline int count_record(struct perf_event *event, void *data, bool direct_loads)
{
	const __u64 wanted = ATTR_FLAG(mmap2) | ATTR_FLAG(build_id);
	__u64 flags = ((__u64 *)&event->attr)[ATTR_FLAGS_WORD], id;
	struct perf_mmap_event *mmap;
	struct cpu_state *cpu;
	bool first_writer;

	if (!(flags & (ATTR_FLAG(mmap) | ATTR_FLAG(mmap2) | ATTR_FLAG(mmap_data))))
		return 0;
	mmap = CAST(struct perf_mmap_event, data);
	cpu = only_value(&cpus);
	if (!cpu)
		return 0;
	if (flags & ATTR_FLAG(inherit))
		event = event->parent ?: event;
	id = event->id;

	/* The calls for one mapping follow each other on one CPU, one for each event. */
	if (cpu->previous_event == id) {
		cpu->previous_mapping = (__u64)data;
		if ((flags & (wanted | ATTR_FLAG(mmap_data))) == wanted &&
		    count_good_record(cpu, id, mmap, direct_loads))
			return 0;
		first_writer = true;
	} else {
		first_writer = cpu->previous_mapping != (__u64)data;
		cpu->previous_event = id;
		cpu->previous_mapping = (__u64)data;
	}
	if ((flags & wanted) == wanted)
		count_any_record(cpu, event, id, data, first_writer, direct_loads);
	return 0;
}

/* The loader takes one of these two. */
SEC("fexit/perf_event_mmap_output")
int BPF_PROG(on_record, struct perf_event *event, void *data)
{
	return count_record(event, data, true);
}

SEC("fexit/perf_event_mmap_output")
int BPF_PROG(on_record_probed, struct perf_event *event, void *data)
{
	return count_record(event, data, false);
}
