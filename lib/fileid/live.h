/* SPDX-License-Identifier: GPL-2.0-only */
/* Opens the file that a record names, if the rule accepts it. Nothing here logs. */
#pragma once

#include "lib/fileid/file.h"
#include "lib/fileid/proc.h"

struct live_record {
	uint32_t pid;
	uint64_t address;
	uint64_t length; /* 0 if not known; it saves reading the process's list of mappings */
	struct file_id file;
	const char *path;
	int64_t mapped_ns; /* on the wall clock, no later than the record; 0 if not known */

	bool synthesized;      /* the mapping may be as old as the process */
	uint64_t vdso_address; /* that the process had then; 0 if not known */
};

/* What has been read about the last process. It starts as zeros. Give it one pid's records in a row. */
struct live_process {
	uint32_t pid;
	int64_t read_ns;
	struct proc_maps maps;
};

void live_process_done(struct live_process *process);

/*
 * Goes through the process. Returns REASON_NONE, REASON_FILE_GONE if the process or its mapping is gone, or
 * another reason. `ret` must be closed either way.
 */
enum reason live_open(struct live_process *process, const struct live_record *record, struct open_file *ret);

/*
 * These go by the path, for a record that is no older than `since_ns`, and return as live_open() does. The
 * second is for a caller who knows that the mapping process had our mounts, and that they have not changed.
 */
enum reason open_file_by_name(const char *path, const struct file_id *id, int64_t since_ns,
                              struct open_file *ret);
enum reason open_file_in_view(const char *path, const struct file_id *id, int64_t since_ns,
                              struct open_file *ret);
