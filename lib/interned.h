/* SPDX-License-Identifier: GPL-2.0-only */
/* Numbers distinct keys from 0, in the order in which they come, and keeps a value with each. */
#pragma once

#include <assert.h>
#include <stdint.h>

#include "lib/macro.h"

struct interned_entry {
	int number;
	uint32_t key_size;
	uint64_t bytes[]; /* the value, the key, and a 0 */
};

/* Set `value_size`, and leave the rest 0. Keys and values never move, and are aligned for 64-bit words. */
struct interned {
	size_t value_size;
	size_t count;
	struct interned_entry **entries;
	size_t room;
	struct interned_slot *slots;
	size_t n_slots; /* a power of two, and more than twice `count` */
};

/* Returns the key's number, or -ENOMEM. A new key's value is all 0. A struct with padding is no key. */
int interned_add(struct interned *set, const void *key, size_t key_size);
void interned_done(struct interned *set);

struct interned_query {
	const void *key;
	size_t key_size;
	uint32_t hash;
	int number; /* the result */
};

/* Adds several keys in their order. In a large set that is quicker, since their cache misses overlap. */
int interned_add_all(struct interned *set, struct interned_query *queries, size_t count);

static inline void *interned_value(const struct interned *set, size_t number)
{
	assert(number < set->count);
	return set->entries[number]->bytes;
}

/* A 0 follows it, so text needs no end of its own. */
static inline const void *interned_key(const struct interned *set, size_t number)
{
	return (const char *)interned_value(set, number) + roundup(set->value_size, sizeof(uint64_t));
}

static inline size_t interned_key_size(const struct interned *set, size_t number)
{
	assert(number < set->count);
	return set->entries[number]->key_size;
}
