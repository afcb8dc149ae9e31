/* SPDX-License-Identifier: GPL-2.0-only */
/* For large buffers that are filled once: a fault for each small page can cost more than the filling. */
#pragma once

#include <stdlib.h>
#include <sys/mman.h>

#define HUGE_PAGE_SIZE ((size_t)2 << 20)

/* As malloc(). */
static inline void *malloc_in_huge_pages(size_t size)
{
	void *memory;

	if (size < HUGE_PAGE_SIZE)
		return malloc(size);
	if (posix_memalign(&memory, HUGE_PAGE_SIZE, size) != 0)
		return NULL;
	(void)madvise(memory, size, MADV_HUGEPAGE);
	return memory;
}
