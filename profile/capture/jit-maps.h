/* SPDX-License-Identifier: GPL-2.0-only */
/* The symbol maps that JITs write to /tmp/perf-PID.map. In a container, that is its own /tmp and its own pid.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Opens the map of a process that may have ended. Returns a descriptor or a negative errno. */
int jit_map_open(uint32_t pid);

/* The maps of the processes that were seen to have code in anonymous memory. Zero it to begin. */
struct jit_maps {
	struct jit *jits;
	size_t n_jits, jits_room;
};

void jit_maps_follow(struct jit_maps *maps, uint32_t pid);

/* Opens the maps that have appeared. Copies and closes those of ended processes, to let go of their mounts.
 */
void jit_maps_update(struct jit_maps *maps);

/* Returns a new descriptor or a negative errno. */
int jit_maps_open(const struct jit_maps *maps, uint32_t pid);
void jit_maps_done(struct jit_maps *maps);
