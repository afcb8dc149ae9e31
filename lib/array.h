/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/macro.h"

/* Makes room for `needed` elements. `array` is the address of the pointer. */
static inline bool array_grow(void *array, size_t *room, size_t needed, size_t element_size)
{
	size_t wanted = MAX(needed, MAX(*room * 2, 4));
	void *grown;

	if (needed <= *room)
		return true;
	memcpy(&grown, array, sizeof(grown));
	grown = reallocarray(grown, wanted, element_size);
	if (!grown)
		return false;
	memcpy(array, &grown, sizeof(grown));
	*room = wanted;
	return true;
}

#define ARRAY_RESERVE(array, room, needed) \
	array_grow((void *)&(array), &(room), needed, sizeof(__typeof__(*(array))))

/* For qsort() and bsearch(). */
static inline int compare_u64(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* In a sorted array, the number of elements that are less than `key`. `compare` gets an element first. */
static inline size_t array_count_below(const void *array, size_t count, size_t element_size, const void *key,
                                       int (*compare)(const void *element, const void *key))
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare((const char *)array + middle * element_size, key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

#define ARRAY_COUNT_BELOW(array, count, key, compare) \
	array_count_below(array, count, sizeof(*(array)), key, compare)
