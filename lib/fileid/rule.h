/* SPDX-License-Identifier: GPL-2.0-only */
/* The one rule that says whether a file is the version that was mapped. It does no I/O. */
#pragma once

#include "lib/fileid/file.h"

/* How the file was reached. */
enum route {
	ROUTE_NAME,       /* by a path or a file handle */
	ROUTE_MAPPING,    /* through a process that maps it still */
	ROUTE_EXECUTABLE, /* the same, and the process executes it, which keeps writers out */
};

/* What is known of the version that was mapped. */
struct evidence {
	/* The hook saw the inode itself, and gives all of these. A recording gives only `version.id`. */
	bool from_hook;
	struct file_version version;
	uint64_t size;
	int64_t mtime_ns;

	/* For a recording. The times are on the wall clock, and the last two describe the mapping's process.
	 */
	int64_t start_ns; /* it began no earlier; 0 if not known */
	int64_t process_start_ns;
	bool random_address;
};

/* Returns REASON_NONE if the evidence shows that `file` is the mapped version, or else why it does not. */
enum reason rule_judge(const struct evidence *mapped, const struct file_state *file, enum route route);

/* Compares device and inode, and the generation where both sides have one. That alone proves nothing. */
bool file_has_id(const struct file_state *file, const struct file_id *id);

/* File times advance in steps. Could a write at `wall_ns` leave `ctime_ns` as it is? */
bool ctime_is_unsettled(int64_t ctime_ns, int64_t tick_ns, int64_t wall_ns);
