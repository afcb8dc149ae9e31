/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * libiberty's table has only pointers in its slots, so each probe and each growth fetches entries from all
 * over memory. That took a quarter of an export. Here the hash lies beside the pointer.
 */
#include "lib/interned.h"

#include <limits.h>

#include "lib/array.h"
#include "lib/hash-table.h"

#define CACHE_LINE 64

struct interned_slot {
	hashval_t hash;
	struct interned_entry *entry;
};

static bool grow(struct interned *set)
{
	size_t n_slots = MAX(2 * set->n_slots, 64);
	struct interned_slot *slots = calloc(n_slots, sizeof(*slots));

	if (!slots)
		return false;
	for (size_t i = 0; i < set->n_slots; i++) {
		size_t at = set->slots[i].hash;

		if (!set->slots[i].entry)
			continue;
		while (slots[at & (n_slots - 1)].entry)
			at++;
		slots[at & (n_slots - 1)] = set->slots[i];
	}
	free(set->slots);
	set->slots = slots;
	set->n_slots = n_slots;
	return true;
}

static int add_hashed(struct interned *set, const void *key, size_t key_size, hashval_t hash)
{
	size_t key_offset = roundup(set->value_size, sizeof(uint64_t));
	struct interned_entry *entry;
	struct interned_slot *slot;

	if (2 * (set->count + 1) >= set->n_slots && !grow(set))
		return -ENOMEM;
	for (size_t at = hash; (slot = &set->slots[at & (set->n_slots - 1)])->entry; at++)
		if (slot->hash == hash && slot->entry->key_size == key_size &&
		    memcmp((char *)slot->entry->bytes + key_offset, key, key_size) == 0)
			return slot->entry->number;

	if (set->count == INT_MAX || key_size > INT_MAX ||
	    !ARRAY_RESERVE(set->entries, set->room, set->count + 1))
		return -ENOMEM;
	entry = calloc(1, sizeof(*entry) + key_offset + key_size + 1);
	if (!entry)
		return -ENOMEM;
	entry->number = (int)set->count;
	entry->key_size = (uint32_t)key_size;
	memcpy((char *)entry->bytes + key_offset, key, key_size);
	*slot = (struct interned_slot){.hash = hash, .entry = entry};
	set->entries[set->count++] = entry;
	return entry->number;
}

int interned_add(struct interned *set, const void *key, size_t key_size)
{
	return add_hashed(set, key, key_size, hash_bytes(key, key_size, 0));
}

static void prefetch_entry(const struct interned *set, const struct interned_query *query)
{
	size_t size = sizeof(struct interned_entry) + set->value_size + query->key_size, at = query->hash;
	const struct interned_slot *slot;

	while ((slot = &set->slots[at & (set->n_slots - 1)])->entry && slot->hash != query->hash)
		at++;
	for (size_t offset = 0; slot->entry && offset < size + CACHE_LINE; offset += CACHE_LINE)
		__builtin_prefetch((const char *)slot->entry + offset);
}

int interned_add_all(struct interned *set, struct interned_query *queries, size_t count)
{
	if (set->n_slots == 0 && !grow(set))
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		queries[i].hash = hash_bytes(queries[i].key, queries[i].key_size, 0);
		__builtin_prefetch(&set->slots[queries[i].hash & (set->n_slots - 1)]);
	}
	for (size_t i = 0; i < count; i++)
		prefetch_entry(set, &queries[i]);
	for (size_t i = 0; i < count; i++) {
		queries[i].number = add_hashed(set, queries[i].key, queries[i].key_size, queries[i].hash);
		if (queries[i].number < 0)
			return -ENOMEM;
	}
	return 0;
}

void interned_done(struct interned *set)
{
	for (size_t i = 0; i < set->count; i++)
		free(set->entries[i]);
	free(set->entries);
	free(set->slots);
	*set = (struct interned){.value_size = set->value_size};
}
