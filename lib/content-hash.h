/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <errno.h>

#include "lib/text.h"

/* BLAKE2b-256 of a file's content. */
struct content_hash {
	uint8_t bytes[32];
};

#define CONTENT_HASH_HEX_SIZE (2 * sizeof(struct content_hash) + 1)

static inline const char *content_hash_format(const struct content_hash *hash,
                                              char hex[static CONTENT_HASH_HEX_SIZE])
{
	return hex_encode(hash->bytes, sizeof(hash->bytes), hex);
}

/* Returns 0 or -EINVAL. */
static inline int content_hash_parse(const char *hex, struct content_hash *ret)
{
	return hex_decode(hex, ret->bytes, sizeof(ret->bytes)) == sizeof(ret->bytes) ? 0 : -EINVAL;
}
