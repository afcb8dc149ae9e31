/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * libiberty's table has only pointers in its slots, so each probe and each growth fetches entries from all
 * over memory. That took a quarter of an export. Here the hash lies beside the pointer.
 */
#include "lib/interned.h"

#include <limits.h>

#include "lib/array.h"
#include "lib/hash-table.h"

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

int interned_add(struct interned *set, const void *key, size_t key_size)
{
	size_t key_offset = roundup(set->value_size, sizeof(uint64_t));
	hashval_t hash = hash_bytes(key, key_size, 0);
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

void interned_done(struct interned *set)
{
	for (size_t i = 0; i < set->count; i++)
		free(set->entries[i]);
	free(set->entries);
	free(set->slots);
	*set = (struct interned){.value_size = set->value_size};
}
