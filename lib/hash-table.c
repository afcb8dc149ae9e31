/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/hash-table.h"

#include <sys/auxv.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

static uint64_t seed;

/* The kernel gives each process 16 random bytes. */
__attribute__((constructor)) static void draw_seed(void)
{
	seed = XXH3_64bits((const void *)getauxval(AT_RANDOM), 16);
}

hashval_t hash_bytes(const void *bytes, size_t size, hashval_t previous)
{
	return (hashval_t)XXH3_64bits_withSeed(bytes, size, seed + previous);
}
