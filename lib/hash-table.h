/* SPDX-License-Identifier: GPL-2.0-only */
/* libiberty's hash table, with a hash that untrusted input cannot aim at. */
#pragma once

#include "lib/macro.h"

/* It includes nothing that it needs. */
#include <libiberty/hashtab.h>

/* `previous` is 0, or the hash of the key's other parts. It differs from run to run. */
hashval_t hash_bytes(const void *bytes, size_t size, hashval_t previous);

/* `destroy` may be NULL. This and htab_find_slot() return NULL when out of memory. */
static inline htab_t hash_table_new(htab_hash hash, htab_eq equal, htab_del destroy)
{
	return htab_create_alloc(0, hash, equal, destroy, calloc, free);
}

DEFINE_CLEANUP(htab_t, htab_delete)
