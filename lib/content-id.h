/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * IDs that we compute from a file's bytes: the start of its hash, and then a mark. So any reader can tell
 * them from a linker's, and a file that is offered for one can be checked.
 */
#pragma once

#include <stdbool.h>

#include "lib/build-id.h"
#include "lib/content-hash.h"

#define CONTENT_ID_HASH_SIZE 16
#define CONTENT_ID_MARK "\xc0\x17\xe1\x71"

static inline struct build_id content_id_make(const struct content_hash *hash)
{
	struct build_id id = build_id_make(hash->bytes, BUILD_ID_MAX);

	memcpy(id.bytes + CONTENT_ID_HASH_SIZE, CONTENT_ID_MARK, BUILD_ID_MAX - CONTENT_ID_HASH_SIZE);
	return id;
}

static inline bool build_id_is_content_id(const struct build_id *id)
{
	return id->size == BUILD_ID_MAX && memcmp(id->bytes + CONTENT_ID_HASH_SIZE, CONTENT_ID_MARK,
	                                          BUILD_ID_MAX - CONTENT_ID_HASH_SIZE) == 0;
}

static inline bool content_id_matches(const struct build_id *id, const struct content_hash *hash)
{
	return build_id_is_content_id(id) && memcmp(id->bytes, hash->bytes, CONTENT_ID_HASH_SIZE) == 0;
}
