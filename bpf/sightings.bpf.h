/* SPDX-License-Identifier: GPL-2.0-only */
/* Counts the records without an ID by file, and describes each file to the daemon once. */
#pragma once

#include "bpf/cgroup.bpf.h"
#include "bpf/hash.bpf.h"
#include "bpf/versions.bpf.h"

/* A record without an ID. */
struct miss {
	struct sighting_key key;
	__u64 time_ns;
	__u64 record_time;
	struct record_layout layout;
	__u64 event_id;
	__u64 hash; /* of the key; 0 if it got no row */
	__u32 filesystem_magic;
	__u32 recorder_pid;
	bool fault;
};

static __always_inline __u64 hash_key(const struct sighting_key *key)
{
	return mix_words(0, key, sizeof(*key), 0x9e3779b97f4a7c15);
}

/* NULL also if the row under that hash is another key's. */
static __always_inline struct sighting_counts *find_row(const struct miss *miss)
{
	struct sighting_row *row = bpf_map_lookup_elem(&sightings, &miss->hash);

	return row && !words_differ(&miss->key, &row->key, sizeof(row->key)) ? &row->counts : NULL;
}

static __always_inline struct recent_row *recent_row_for(struct cpu_state *cpu, __u64 inode)
{
	struct recent_row *recent = &cpu->recent_rows[inode % RECENT_ROWS];

	barrier_var(recent);
	return recent;
}

static __always_inline void remember_row(struct cpu_state *cpu, const struct miss *miss, __u64 vault_secret)
{
	__u64 inode = miss->key.version.id.inode;
	__u32 magic = miss->filesystem_magic;

	/* On these, how a record counts also depends on its path or on how the file is mapped. */
	if (magic == BTRFS_SUPER_MAGIC || magic == TMPFS_MAGIC || magic == HUGETLBFS_MAGIC || miss->hash == 0)
		return;
	*recent_row_for(cpu, inode) = (struct recent_row){
		.inode = inode,
		.event_id = miss->event_id,
		.hash = miss->hash,
		.vault_secret = vault_secret,
		.layout = miss->layout,
	};
}

static __noinline bool describe(struct perf_mmap_event *mmap, const struct miss *miss)
{
	struct vault_binary_note *scratch = only_value(&note_scratch);
	struct sighting_note *note;
	__u64 size;

	if (!scratch)
		return false;
	remember_cgroup((void *)bpf_get_current_task()); /* NOLINT(performance-no-int-to-ptr) */
	note = &scratch->sighting;
	note->key = miss->key;
	note->key.cpu = SIGHTING_ANNOUNCED;
	note->time_ns = miss->time_ns;
	note->event_id = miss->event_id;
	note->recorder_pid = miss->recorder_pid;
	note->fault = miss->fault;
	size = describe_mapping(mmap, note);
	return size > 0 && send_note(note, size);
}

/* Returns false if the next record should try again. */
static __noinline bool announce(struct perf_mmap_event *mmap, const struct miss *miss)
{
	struct sighting_row *marker = only_value(&marker_scratch);
	__u64 hash;
	int error;

	if (!marker)
		return false;
	marker->key = miss->key;
	marker->key.cpu = SIGHTING_ANNOUNCED;
	hash = hash_key(&marker->key);
	error = add_entry(&sightings, &hash, marker);
	if (error == -EEXIST || describe(mmap, miss))
		return true;
	if (error == 0)
		bpf_map_delete_elem(&sightings, &hash);
	return false;
}

static __noinline void tell_watchers(const struct miss *miss)
{
	struct watch_note *note = bpf_ringbuf_reserve(&watch_notes, sizeof(*note), 0);

	if (!note) {
		__u64 *skipped = only_value(&watch_skipped);

		if (skipped)
			++*skipped;
		return;
	}
	note->key = miss->key;
	note->time_ns = miss->time_ns;
	note->event_id = miss->event_id;
	note->pid = bpf_get_current_pid_tgid() >> 32;
	note->recorder_pid = miss->recorder_pid;
	note->fault = miss->fault;
	bpf_get_current_comm(note->comm, sizeof(note->comm));
	bpf_ringbuf_submit(note, 0);
}

/*
 * Here an identity stands for one file at a time, and its ctime never comes back. So a version that was
 * mapped at two times was also the version in between. An overlay's device number is used again by the next.
 */
static __always_inline bool has_sole_identity(const struct miss *miss)
{
	const struct file_version *version = &miss->key.version;
	__u32 magic = miss->filesystem_magic;

	return (magic == EXT4_SUPER_MAGIC || magic == XFS_SUPER_MAGIC || magic == TMPFS_MAGIC) &&
	       file_id_same_inode(&version->id, &version->backing);
}

static __noinline struct sighting_counts *add_row(const struct miss *miss)
{
	struct sighting_row first = {
		.key = miss->key,
		.counts.first_ns = miss->time_ns,
		.counts.last_ns = miss->time_ns,
		.counts.min_event_id = miss->event_id,
		.counts.sole = has_sole_identity(miss),
	};

	add_entry(&sightings, &miss->hash, &first);
	return find_row(miss);
}

/* The key holds the CPU, so no other CPU writes the row. */
static __always_inline void count_in_row(struct sighting_counts *row, __u64 event_id, bool fault,
                                         __u64 now_ns, __u64 record_time)
{
	row->last_ns = now_ns;
	if (event_id < row->min_event_id)
		row->min_event_id = event_id;
	if (event_id > row->max_event_id)
		row->max_event_id = event_id;
	if (record_time == 0)
		row->untimed = true;
	else if (row->first_time == 0 || record_time < row->first_time)
		row->first_time = record_time;
	if (record_time > row->last_time)
		row->last_time = record_time;
	/* The daemon takes a row's times when its count has moved. */
	barrier();
	row->missing++;
	row->faults += fault;
}

static __always_inline void count_sighting(struct perf_mmap_event *mmap, struct miss *miss)
{
	struct sighting_counts *row;

	miss->hash = hash_key(&miss->key);
	row = find_row(miss) ?: add_row(miss);
	if (row) {
		count_in_row(row, miss->event_id, miss->fault, miss->time_ns, miss->record_time);
		if (!row->announced)
			row->announced = announce(mmap, miss);
	} else {
		miss->hash = 0;
		ADD_TO_TOTAL(dropped_files, 1);
	}
	if (watching)
		tell_watchers(miss);
}
