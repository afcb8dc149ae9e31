/* SPDX-License-Identifier: GPL-2.0-only */
/* What the BPF programs and user space share. Change COUNTERS_LAYOUT with any struct that a map holds. */
#pragma once

#include <linux/types.h>

#include "include/file-id.h"

#define COUNTERS_LAYOUT 5

#define COMM_SIZE 16
#define PATH_SIZE 4096
#define CGROUP_NAME_SIZE 256
#define CGROUP_NAMES_SIZE 768

struct totals {
	__u64 mmaps;
	__u64 faults;
	__u64 missing;
	__u64 lost;
	__u64 missing_shared_memory;
	__u64 dropped_events;
	__u64 dropped_files;
	__u64 dropped_notifications;
	__u64 fallbacks;
};

/* Where an event's MMAP2 records have their time. The first two are in bytes, less the path. */
struct record_layout {
	__u16 size; /* 0 if the time is of no use */
	__u16 time_offset;
	__u32 backward;
};

/* A row that a CPU has counted in for an event, and whose file the vault knows. See bpf/shortcuts.bpf.h. */
struct recent_row {
	__u64 inode;
	__u64 event_id;
	__u64 hash;
	__u64 vault_secret;
	struct record_layout layout;
};

#define RECENT_ROWS 16

/* One copy a CPU. */
struct cpu_state {
	struct totals totals;
	/* The last call of perf_event_mmap_output() that could have written a record. */
	__u64 previous_event;
	__u64 previous_mapping;
	/* That event again, but 0 unless it wants IDs and only code, and by its own ID if it is inherited. */
	__u64 usual_event;
	/* The same for an event that asks for no IDs, and its recorder. */
	__u64 idless_event;
	__u64 idless_recorder;
	struct recent_row recent_rows[RECENT_ROWS]; /* by the file's inode number */
};

/* A call of this number stands for bpf_rdonly_cast(); see enable_direct_loads(). */
#define RDONLY_CAST_PLACEHOLDER 0xb1d0ca5

#define VERDICT_SLOTS 32768

enum event_flag {
	EVENT_WANTS_BUILD_ID = 1 << 0,
	EVENT_PARTIAL = 1 << 1, /* records may have been written before it had a slot */
};

/* What a record touches. Only one CPU at a time writes an event's ring, and so these. */
struct event_counts {
	__u64 mmaps;
	__u64 faults;
	__u64 missing;
	__u64 lost_at_last_mmap;
	__u64 recorder; /* unique within a boot */
	__u32 pid;
	__u32 uid;
};

/* Names a recorder within a boot. */
static inline __u64 recorder_key(__u64 start_ns, __u32 pid)
{
	return start_ns ^ (__u64)pid << 41;
}

/* Keyed by the event's ID. */
struct event_slot {
	struct event_counts counts;
	__u64 lost;
	__u64 kernel_faults;
	__u64 address; /* of the struct perf_event; never leaves the daemon */
	__u64 recorder_start_ns;
	__u64 cgroup_id;
	__u64 vault_secret; /* of the daemon whose vault has been told of the event */
	__s32 cpu;
	__u16 flags;
	__u16 closed;
	char comm[COMM_SIZE];
};

/* A file version, as mapped from one cgroup and seen by one recorder. */
struct sighting_key {
	struct file_version version;
	__u64 cgroup_id;
	__u64 recorder; /* unique within a boot */
	__u32 uid;
	__u32 cpu;       /* or SIGHTING_ANNOUNCED */
	__u32 clock;     /* of the records: 0 for perf's own, or else the clock's ID plus 1 */
	__u32 path_hash; /* only where snapshots share identities; 0 elsewhere */
};

/* The row that says that a struct sighting_note has been sent. */
#define SIGHTING_ANNOUNCED 0xffffffffU

struct sighting_counts {
	__u64 faults;
	__u64 missing;
	__u64 first_ns; /* CLOCK_MONOTONIC */
	__u64 last_ns;
	__u64 min_event_id;
	__u64 max_event_id;
	__u64 first_time; /* as the records themselves have it; 0 if none had one */
	__u64 last_time;
	__u32 announced;
	__u8 untimed; /* a record's time could not be read */
	__u8 sole;    /* no other file can have had this identity between two of the records */
	__u16 unused;
};

/* Keyed by a hash of `key`, which is much cheaper to look up than `key` itself. */
struct sighting_row {
	struct sighting_key key;
	struct sighting_counts counts;
};

/* The cgroup's name and those of its ancestors, innermost first, each with its NUL. */
struct cgroup_names {
	__u32 size;
	__u32 whole;
	char names[CGROUP_NAMES_SIZE];
};

enum note_kind {
	NOTE_EVENT,    /* an event has a new slot, or has closed */
	NOTE_SIGHTING, /* the first record of a sighting_key */
};

struct event_note {
	__u64 kind;
	__u64 id;
};

/* Sent up to the path's NUL. */
struct sighting_note {
	__u64 kind;
	struct sighting_key key;
	__u64 time_ns; /* CLOCK_MONOTONIC */
	__u64 event_id;
	__u64 start; /* of the mapping */
	__u64 end;
	__u64 size;     /* of the file */
	__s64 mtime_ns; /* of the backing inode */
	__u32 filesystem_magic;
	__u32 mount_namespace; /* its inode number */
	__u32 pid;
	__u32 record_pid; /* in the recorder's namespace */
	__u32 recorder_pid;
	__u32 fault;
	char comm[COMM_SIZE];
	char path[PATH_SIZE]; /* as in the record */
};

/* One for each record without an ID, but only while somebody watches. */
struct watch_note {
	struct sighting_key key;
	__u64 time_ns;
	__u64 event_id;
	__u32 pid;
	__u32 recorder_pid;
	__u32 fault;
	char comm[COMM_SIZE];
};
