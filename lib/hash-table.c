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

static hashval_t hash_number(const void *entry)
{
	return hash_bytes(entry, sizeof(uint32_t), 0);
}

static int same_number(const void *a, const void *b)
{
	return *(const uint32_t *)a == *(const uint32_t *)b;
}

htab_t hash_table_new_by_number(htab_del destroy)
{
	return hash_table_new(hash_number, same_number, destroy);
}

void *hash_table_get_number(htab_t table, uint32_t number, size_t entry_size)
{
	void **slot = htab_find_slot(table, &number, INSERT);

	if (slot && !*slot && (*slot = calloc(1, entry_size)))
		*(uint32_t *)*slot = number;
	return slot ? *slot : NULL;
}
