/* SPDX-License-Identifier: GPL-2.0-only */
/* What the BPF programs and the vault tell each other. */
#pragma once

#include "include/counters.h"

/* In the config2 of a software event, which the kernel ignores: the event is no recorder's. */
#define SIDEBAND_EVENT_MARK 0x6275696c64696421ULL

struct vault_control {
	__u64 secret; /* odd, and new for each daemon; 0 while the vault is off */
	__u64 missed; /* the records of which the daemon could not be told */
};

enum vault_note_kind {
	VAULT_NOTE_EVENT,
	VAULT_NOTE_BINARY,
};

/* An event that reports mappings has been opened, or is new to the programs. */
struct vault_event_note {
	__u64 kind;
	__u64 id;
	__u64 recorder;
	__u64 recorder_start_ns; /* CLOCK_MONOTONIC */
	__u32 uid;
	__u32 target_pid; /* 0 for every process */
	__u32 waits_for_exec;
	__u32 late; /* it may have had records before this note */
};

/* A recorder has seen a version of a file. It is sent up to the path's NUL, and now and then twice. */
struct vault_binary_note {
	__u64 kind;
	__u32 id_size;
	__u8 id[20];
	struct sighting_note sighting;
};

/* The iterator writes one for each executable mapping of a file. */
struct running_file {
	struct file_version version; /* without `id`, which /proc/PID/maps tells */
	__u64 start;
	__u64 end;
	__u64 size;
	__s64 mtime_ns;
	__u32 filesystem_magic;
	__u32 mount_namespace;
	__u32 pid;
	__u32 uid;
};
