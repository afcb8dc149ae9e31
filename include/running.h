/* SPDX-License-Identifier: GPL-2.0-only */
/* What the iterator in bpf/running.bpf.c writes for each executable mapping of a file. */
#pragma once

#include "include/file-id.h"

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
