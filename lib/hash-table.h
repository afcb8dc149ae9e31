/* SPDX-License-Identifier: GPL-2.0-only */
/* libiberty's hash table, with a hash that untrusted input cannot aim at. */
#pragma once

#include <stdint.h>

#include "lib/macro.h"

/* This header includes nothing that it needs, so it comes last. */
#include <libiberty/hashtab.h>

/* `previous` is 0, or the hash of the key's other parts. It differs from run to run. */
hashval_t hash_bytes(const void *bytes, size_t size, hashval_t previous);

/* `destroy` may be NULL. This and htab_find_slot() return NULL when out of memory. */
static inline htab_t hash_table_new(htab_hash hash, htab_eq equal, htab_del destroy)
{
	return htab_create_alloc(0, hash, equal, destroy, calloc, free);
}

/* For entries that begin with their key, a uint32_t such as a pid. */
htab_t hash_table_new_by_number(htab_del destroy);

/* Gives the entry of such a table, which is all 0 but for the number if it is new. NULL: out of memory. */
void *hash_table_get_number(htab_t table, uint32_t number, size_t entry_size);

DEFINE_CLEANUP(htab_t, htab_delete)
