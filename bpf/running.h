/* SPDX-License-Identifier: GPL-2.0-only */
/* The iterator over the files that processes have mapped. These return a descriptor or a negative errno. */
#pragma once

#include <stdint.h>

/* Gives the program. It hooks nothing, and runs only while an iterator is read. */
int running_load(void);

/* Reading the descriptor gives a struct running_file for each mapping. Pid 0 stands for every process. */
int running_iterate(int program, uint32_t pid);
