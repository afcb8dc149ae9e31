/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/ledger/result-cache.h"

static size_t slot_of(const struct file_version *version)
{
	return (version->backing.inode ^ version->backing.generation) % CACHE_SLOTS;
}

void result_cache_put(struct result_cache *cache, const struct sighting_note *note,
                      const struct id_result *reply, uint64_t read_ns)
{
	const struct file_version *version = &note->key.version;

	/* Without a disk under it, another mount may show the same version with other content. */
	if (version->disk_sequence != 0 && (reply->proven || reason_is_lack_of_id(reply->reason)))
		cache->slots[slot_of(version)] = (struct cache_slot){*version, read_ns, *reply};
}

const struct id_result *result_cache_get(const struct result_cache *cache, const struct sighting_note *note)
{
	const struct cache_slot *slot = &cache->slots[slot_of(&note->key.version)];

	/* An earlier mapping may be from before the ctime had settled. */
	if (slot->read_ns == 0 || note->time_ns < slot->read_ns ||
	    memcmp(&slot->version, &note->key.version, sizeof(slot->version)) != 0)
		return NULL;
	return &slot->reply;
}
