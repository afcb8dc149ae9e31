/* SPDX-License-Identifier: GPL-2.0-only */
/* Reading whole BPF maps. These return their errors silently. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* `visit` may delete entries. Its first negative result ends the walk. */
int map_walk(int fd, size_t key_size, size_t value_size,
             int (*visit)(const void *key, const void *value, void *userdata), void *userdata);

/* Sums the first `count` words of a per-CPU array's only value over all CPUs. */
int map_sum_cpus(int fd, size_t value_size, void *ret, size_t count);
