/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The one rule that says whether a file is the version that was mapped. It does no I/O.
 * docs/internals/repair.md has the reasoning, and assumptions.md beside it what it takes on trust.
 */
#pragma once

#include "lib/fileid/file.h"

/* How the file was reached. */
enum route {
	ROUTE_NAME,       /* by a path or a file handle */
	ROUTE_VIEW,       /* by its path among the mapping process's own mounts, which are as they were */
	ROUTE_MAPPING,    /* through a process that maps it still */
	ROUTE_EXECUTABLE, /* the same, and the process executes it, on a kernel that then keeps writers out */
};

/* What is known of the version that was mapped. False and 0 always mean that nothing is shown. */
struct evidence {
	/* The hook saw the inode itself, and gives all of these. A recording gives only `version.id`. */
	bool from_hook;
	struct file_version version;
	uint64_t size;
	int64_t mtime_ns;

	/* For a recording. A file with an earlier ctime has not changed since the record. */
	int64_t start_ns;
	bool same_mount;  /* the device number has meant this file system since then */
	bool steady_path; /* the record's path has led into one subvolume since then */

	/* For the routes through a process. */
	bool same_path;    /* its mapping has the record's path */
	bool same_process; /* its pid has not been given out again since the record */
	bool same_exec;    /* nor has it called exec */
	int64_t opened_ns; /* it opened the file no earlier */
};

/* Returns REASON_NONE if the evidence shows that `file` is the mapped version, or else why it does not. */
enum reason rule_judge(const struct evidence *mapped, const struct file_state *file, enum route route);

/* Compares device and inode, and the generation where both sides have one. That alone proves nothing. */
bool file_has_id(const struct file_state *file, const struct file_id *id);

/* File times advance in steps. Could a write at `wall_ns` leave `ctime_ns` as it is? */
bool ctime_is_unsettled(int64_t ctime_ns, int64_t tick_ns, int64_t wall_ns);
