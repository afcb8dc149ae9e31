/* SPDX-License-Identifier: GPL-2.0-only */
/* What names the samples in the running kernel. The functions that open return a descriptor or an errno. */
#pragma once

#include "lib/build-id.h"

/* /proc/kallsyms. Gives -ESTALE for another kernel, and -EACCES if it hides the addresses. */
int kallsyms_open(const struct build_id *kernel);

/* A copy of that, which unlike the original has a size and stays as it is. */
int kallsyms_snapshot(int from);

int vdso_open(void);

/* That of 32-bit processes, where the kernel runs those. */
int vdso32_open(void);

/* The size is 0 if it cannot be read. */
struct build_id vdso_build_id(void);

/* Opens the module's file below `prefix`, and unpacks it if it is compressed. */
int module_open(const char *prefix, const char *path);
