/* SPDX-License-Identifier: GPL-2.0-only */
/* Starts the iterator over the binaries that are running. */
#pragma once

#include <stdint.h>

/*
 * Returns a descriptor from which a struct running_file can be read for each mapping, or a negative errno.
 * `program` is the loader's FD_LIST_RUNNING. Pid 0 stands for every process.
 */
int running_iterate(int program, uint32_t pid);
