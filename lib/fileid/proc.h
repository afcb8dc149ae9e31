/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What /proc tells of a process, also of one whose first thread has ended. Pid 0 is this process. Errors are
 * returned silently.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "include/file-id.h"

#define PROC_PATH_SIZE 96

struct proc_mapping {
	uint64_t start;
	uint64_t end;
	struct file_id file; /* without a generation */
};

/* All mappings of a process, in the order of their addresses. */
struct proc_maps {
	struct proc_mapping *mappings;
	size_t n_mappings, room;
	uint64_t vdso; /* its address, or 0 */
};

/* Goes through /proc/PID/maps line by line. One that is all zeros, or failed to open, has no lines. */
struct maps_reader {
	FILE *file;
	char *line;
	size_t line_size;

	/* The current line. */
	struct proc_mapping mapping;
	uint64_t offset;
	char rights[5]; /* such as "r-xp" */
	bool executable;
	const char *path;
};

struct proc_status {
	uint32_t parent;
	int64_t start_ns;     /* on the wall clock, rounded down */
	uint64_t start_ticks; /* since the boot. With the pid, it tells the process from all others. */
	bool randomized;      /* its addresses are drawn anew at each exec */
	bool only_forked;     /* it has not called exec */
	bool busy;            /* this thread runs, or waits for a CPU or a disk */
};

/*
 * Once the first thread has ended, /proc/PID shows no mappings, root or descriptors. /proc/TID of any other
 * thread still does, and this returns such a TID. For every other process it returns `pid`.
 */
uint32_t proc_live_thread(uint32_t pid);

/* Whether any of its threads is `busy`. */
bool proc_is_busy(uint32_t pid);

/* /proc/TID/NAME of a live thread: its path, and a descriptor or a negative errno. */
const char *proc_path(uint32_t pid, const char *name, char buffer[static PROC_PATH_SIZE]);
int proc_open(uint32_t pid, const char *name, int flags);

/* The path of a mapping's link in map_files. */
const char *proc_mapping_link(uint32_t pid, uint64_t start, uint64_t end, char buffer[static PROC_PATH_SIZE]);

/* Gives the numbers in a line of the status file, such as "Groups". Returns how many, or a negative errno. */
int proc_read_numbers(uint32_t pid, const char *key, uint32_t **ret);

/* Opening returns 0 or a negative errno. Reading returns false at the end. */
int maps_reader_open(uint32_t pid, struct maps_reader *ret);
bool maps_reader_next(struct maps_reader *reader);
void maps_reader_close(struct maps_reader *reader);
#define _cleanup_maps_reader_ _cleanup_(maps_reader_close)

/* These return 0 or a negative errno. `ret` of the first starts as zeros, and must be freed either way. */
int proc_maps_read(uint32_t pid, struct proc_maps *ret);
int proc_read_status(uint32_t pid, struct proc_status *ret);

void proc_maps_done(struct proc_maps *maps);

/* Returns the mapping that holds `address`, or NULL. */
const struct proc_mapping *proc_maps_find(const struct proc_maps *maps, uint64_t address);

/* Whether the mapping's file has this path, or had it when it was deleted. */
bool proc_mapping_has_path(uint32_t pid, const struct proc_mapping *mapping, const char *path);

/* Gives the mapping that holds `address`, or -ENOENT. */
int proc_find_address(uint32_t pid, uint64_t address, struct proc_mapping *ret);

/* Fills in the range of the first mapping with this device and inode, or this path, or gives -ENOENT. */
int proc_find_file(uint32_t pid, const char *path, struct proc_mapping *mapping);

/* These return an O_PATH descriptor. The first needs CAP_CHECKPOINT_RESTORE, or gives -EPERM. */
int proc_open_mapping(uint32_t pid, uint64_t start, uint64_t end);
int proc_open_executable(uint32_t pid);

/* Is `fd` the program that the process runs, on a kernel that then lets nobody write it? */
bool proc_executes(uint32_t pid, int fd);

/* Whether the kernel with this `uname -r` refuses to open a running program for writing. */
bool release_protects_programs(const char *release);
