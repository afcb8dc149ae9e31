/* SPDX-License-Identifier: GPL-2.0-only */
/* A UUID as a value. sd-id128 would do, but buildidctl builds without systemd. */
#pragma once

#include <stdbool.h>
#include <uuid/uuid.h>

#include "lib/macro.h"
#include "lib/text.h"

struct id128 {
	uuid_t bytes;
};

#define ID128_NULL ((struct id128){})
#define ID128_HEX_SIZE (2 * sizeof(uuid_t) + 1)

/* The text lasts until the end of the block. */
#define ID128_TO_HEX(id) id128_format((id), false, (char[UUID_STR_LEN]){})
#define ID128_TO_UUID(id) id128_format((id), true, (char[UUID_STR_LEN]){})

static inline char *id128_format(struct id128 id, bool dashes, char text[static UUID_STR_LEN])
{
	if (!dashes)
		return hex_encode(id.bytes, sizeof(id.bytes), text);
	uuid_unparse_lower(id.bytes, text);
	return text;
}

/* Takes both forms. Returns 0 or -EINVAL. */
static inline int id128_parse(const char *text, struct id128 *ret)
{
	struct id128 id;

	if (uuid_parse(text, id.bytes) < 0 &&
	    hex_decode(text, id.bytes, sizeof(id.bytes)) != sizeof(id.bytes))
		return -EINVAL;
	*ret = id;
	return 0;
}

static inline bool id128_equal(struct id128 a, struct id128 b)
{
	return memcmp(a.bytes, b.bytes, sizeof(a.bytes)) == 0;
}

static inline bool id128_is_null(struct id128 id)
{
	return id128_equal(id, ID128_NULL);
}
