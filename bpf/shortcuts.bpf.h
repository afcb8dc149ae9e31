/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Nearly every record is for the event that also came last on its CPU, and of a file that the hook has seen
 * before. Each load from the kernel costs eight instructions, so these paths leave out all that those two
 * facts settle. One that does not apply returns false, and has counted nothing.
 */
#pragma once

#include "bpf/record.bpf.h"

/* The row is held against the file's whole version, so a file that has changed cannot pass for the old one.
 */
static __always_inline bool count_repeated_miss(struct cpu_state *cpu, struct cell *cell,
                                                struct perf_event *event, struct perf_mmap_event *mmap,
                                                void *data, bool direct_loads)
{
	__u64 number = READ(mmap, ino);
	struct recent_row *recent = recent_row_for(cpu, number);
	struct file_version version;
	struct vm_area_struct *vma;
	struct sighting_row *row;
	struct file *file;
	bool fault;

	if (recent->inode != number || recent->event_id != cell->id || recent->vault_secret != vault.secret ||
	    watching || READ(mmap, build_id_size) != 0)
		return false;
	row = bpf_map_lookup_elem(&sightings, &recent->hash);
	if (!row || !row->counts.announced || row->key.recorder != cell->counts.recorder)
		return false;
	vma = READ(mmap, vma);
	file = READ(vma, vm_file);
	read_version(mmap, READ(file, f_inode), &version, direct_loads);
	version.id.inode = number; /* spares the second load */
	if (words_differ(&version, &row->key.version, sizeof(version)) ||
	    row->key.cgroup_id != bpf_get_current_cgroup_id())
		return false;

	fault = is_fault(cpu, data, file, 0, direct_loads);
	if (cpu->usual_event != cell->id)
		event = event->parent;
	count_in_row(&row->counts, cell->id, fault, bpf_ktime_get_ns(),
	             record_time(event, &recent->layout, mmap, data, direct_loads));
	cell->counts.mmaps++;
	count_miss_for_event(cpu, &cell->counts, fault);
	count_in_total(cpu);
	return true;
}

static __always_inline bool take_usual_record(struct cpu_state *cpu, struct cell *cell,
                                              struct perf_event *event, void *data, bool direct_loads)
{
	struct perf_mmap_event *mmap = CAST(struct perf_mmap_event, data);
	__u64 start;

	cpu->previous_mapping = (__u64)data;
	if (READ(mmap, event_id.tid) == 0)
		return false;
	start = id_start(mmap, direct_loads);
	if (start == 0)
		return count_repeated_miss(cpu, cell, event, mmap, data, direct_loads);
	cell->counts.mmaps++;
	count_in_total(cpu);
	offer_to_vault(event, mmap, mark_by_id(cell->counts.recorder, start, mmap, data, direct_loads));
	return true;
}

/* Devices, shared memory and files that need a path hash never have this mark, and so go the long way. */
static __always_inline bool pass_known_file(struct cpu_state *cpu, void *data, bool direct_loads)
{
	struct perf_mmap_event *mmap = CAST(struct perf_mmap_event, data);
	struct sighting_key key = {};
	struct vm_area_struct *vma;
	struct file *file;

	cpu->previous_mapping = (__u64)data;
	if (!(READ(mmap, prot) & PROT_EXEC))
		return true;
	vma = READ(mmap, vma);
	file = READ(vma, vm_file);
	if (!file)
		return false;
	read_version(mmap, READ(file, f_inode), &key.version, direct_loads);
	return vault_knows(mark_by_version(cpu->idless_recorder, &key));
}

static __always_inline bool take_shortcut(struct cpu_state *cpu, struct perf_event *event, void *data,
                                          bool direct_loads)
{
	__u64 own_id = event->id, id;
	struct cell *cell;

	if (own_id != cpu->usual_event)
		return own_id == cpu->idless_event && pass_known_file(cpu, data, direct_loads);
	id = cpu->previous_event;
	cell = cell_for(id);
	return cell->id == id && take_usual_record(cpu, cell, event, data, direct_loads);
}
