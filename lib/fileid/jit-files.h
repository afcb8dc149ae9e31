/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The files in which a JIT names its code, and the rule for whose they are. A map is /tmp/perf-PID.map, by
 * the process's own /tmp and its own pid. Errors are returned silently.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What must be noted while a process runs, so that its map can still be judged when it has ended. */
struct jit_process {
	uint32_t inner_pid; /* in its own namespace */
	uint32_t uid;
	int64_t start_ns; /* on the wall clock */
	uint64_t start_ticks;
};

/* Returns 0 or a negative errno. */
int jit_process_read(uint32_t pid, struct jit_process *ret);

/* Returns an O_PATH descriptor of the process's /tmp. It outlives the container, and keeps the mount busy. */
int jit_open_tmp(uint32_t pid);

/*
 * Returns a descriptor for reading, or a negative errno: -ENOENT if there is no map, -ESTALE for one that was
 * last written before the process began, -EPERM for one that is neither its user's nor root's.
 */
int jit_open_map(int tmp_fd, const struct jit_process *process);

/* Anyone can put anything under that name. A JIT that runs may not have flushed its first line yet. */
bool jit_looks_like_map(int fd);
bool jit_looks_like_dump(int fd);

/* A JIT maps its jitdump for execution, so that the path gets into the recording. */
bool jit_path_is_dump(const char *path);
