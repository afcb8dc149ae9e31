/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/interned.h"

#include <limits.h>

#include "lib/array.h"

struct interned_probe {
	hashval_t hash;
	const void *key;
	size_t key_size, key_offset;
};

static hashval_t entry_hash(const void *entry)
{
	return ((const struct interned_entry *)entry)->hash;
}

static int entry_matches(const void *a, const void *b)
{
	const struct interned_entry *entry = a;
	const struct interned_probe *probe = b;

	return entry->hash == probe->hash && entry->key_size == probe->key_size &&
	       memcmp((const char *)entry->bytes + probe->key_offset, probe->key, probe->key_size) == 0;
}

int interned_add(struct interned *set, const void *key, size_t key_size)
{
	const struct interned_probe probe = {
		.hash = hash_bytes(key, key_size, 0),
		.key = key,
		.key_size = key_size,
		.key_offset = roundup(set->value_size, sizeof(uint64_t)),
	};
	struct interned_entry *entry;
	void **slot;

	if (!set->table)
		set->table = hash_table_new(entry_hash, entry_matches, NULL);
	slot = set->table ? htab_find_slot_with_hash(set->table, &probe, probe.hash, INSERT) : NULL;
	if (!slot)
		return -ENOMEM;
	if (*slot)
		return ((const struct interned_entry *)*slot)->number;

	if (set->count == INT_MAX || !ARRAY_RESERVE(set->entries, set->room, set->count + 1))
		return -ENOMEM;
	entry = calloc(1, sizeof(*entry) + probe.key_offset + key_size + 1);
	if (!entry)
		return -ENOMEM;
	entry->hash = probe.hash;
	entry->number = (int)set->count;
	entry->key_size = key_size;
	memcpy((char *)entry->bytes + probe.key_offset, key, key_size);
	*slot = set->entries[set->count++] = entry;
	return entry->number;
}

void interned_done(struct interned *set)
{
	for (size_t i = 0; i < set->count; i++)
		free(set->entries[i]);
	free(set->entries);
	htab_deletep(&set->table);
	*set = (struct interned){.value_size = set->value_size};
}
