/* SPDX-License-Identifier: GPL-2.0-only */
/* For a process that runs for days, works now and then, and calls malloc_trim() afterwards. */
#pragma once

#include <malloc.h>
#include <sys/prctl.h>

#define LARGE_ALLOCATION (128 << 10)

/* Call it after starting a program that is not ours, which would inherit the lack of huge pages. */
static inline void prepare_memory_for_long_run(void)
{
	/* glibc would raise this once a large block is freed, and from then on keep what is freed. */
	mallopt(M_MMAP_THRESHOLD, LARGE_ALLOCATION);
	/* khugepaged would fill the holes in the heap again, 2 MiB at a time. */
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
}
