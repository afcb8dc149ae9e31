/* SPDX-License-Identifier: GPL-2.0-only */
/* What the BPF programs and the vault tell each other. */
#pragma once

#include <linux/magic.h>

#include "include/counters.h"

/* In the config2 of a software event, which the kernel ignores: the event is no recorder's. */
#define SIDEBAND_EVENT_MARK 0x6275696c64696421ULL

/* A daemon hands notes on to the next one. Change this with the meaning of a note, or of a sighting_note. */
#define VAULT_NOTES_LAYOUT 1

struct vault_control {
	__u64 secret; /* odd; a new one has the hook tell of everything again. 0 while the vault is off. */
	/* The records of which the daemon could not be told. It takes them, and leaves 0. */
	__u64 missed;
	__u64 missed_of_one; /* one payer's: that UID in the upper half, and the count in the lower */
};

enum vault_note_kind {
	VAULT_NOTE_EVENT = 1,
	/* The others are struct vault_binary_notes. */
	VAULT_NOTE_BINARY,
	VAULT_NOTE_JIT, /* a process has code in anonymous or shared memory; nothing is told of a file */
	/* A sweep has found a file. One that has changed since the recorder began may not be what perf found.
	 */
	VAULT_NOTE_RUNNING,
	VAULT_NOTE_RUNNING_CHANGED,
};

/* An event that reports mappings has been opened, or is new to the programs or to the secret. */
struct vault_event_note {
	__u64 kind;
	__u64 id;
	__u64 recorder;
	__u64 recorder_start_ns; /* CLOCK_MONOTONIC */
	__u32 recorder_pid;
	__u32 uid;
	__u32 target_pid;    /* 0 for every process */
	__u32 pid_namespace; /* of the pids in its records: its inode number, or 0 for the host's */
	__u8 waits_for_exec;
	__u8 late;           /* it may have had records of which no daemon was told */
	__u8 retold;         /* a daemon has been told of it before */
	__u8 recorder_ended; /* only from one daemon to the next */
	__u32 unused;
};

/* What must be known of a process to find its JIT map after its end. */
struct mapping_process {
	__u64 start_ns;  /* CLOCK_BOOTTIME */
	__u32 inner_pid; /* in its own namespace */
	__u32 uid;
};

/* A recorder has seen a version of a file. It is sent up to the path's NUL, and now and then twice. */
struct vault_binary_note {
	__u64 kind;
	__u32 id_size;
	__u8 id[20];
	__u32 owner; /* of the file */
	__u32 unused;
	struct mapping_process process;
	struct sighting_note sighting;
};

/* Root's recordings see every user's files, and those count against their owners. FUSE can claim any owner.
 */
static inline __u32 vault_note_payer(const struct vault_binary_note *note)
{
	return note->sighting.key.uid
	               ?: note->sighting.filesystem_magic == FUSE_SUPER_MAGIC ? note->process.uid
	                                                                      : note->owner;
}

/* The iterator writes one for each executable mapping. Anonymous and shared memory has an inode of 0. */
struct running_file {
	struct file_version version; /* without `id`, which /proc/PID/maps tells */
	__u64 start;
	__u64 end;
	__u64 size;
	__s64 mtime_ns;
	struct mapping_process process;
	__u32 owner;
	__u32 filesystem_magic;
	__u32 mount_namespace;
	__u32 pid_namespace;
	__u32 pid;
	__u32 unused;
};
