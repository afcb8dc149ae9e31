/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <stdint.h>

#include "lib/macro.h"
#include "lib/text.h"

#define BUILD_ID_MAX 20
#define BUILD_ID_HEX_SIZE (2 * BUILD_ID_MAX + 1)

struct build_id {
	uint8_t size;                /* 0 if there is none */
	uint8_t bytes[BUILD_ID_MAX]; /* 0 beyond `size` */
};

/* Keeps the start of a longer ID, as perf does. */
static inline struct build_id build_id_make(const void *bytes, size_t size)
{
	struct build_id id = {.size = (uint8_t)MIN(size, BUILD_ID_MAX)};

	memcpy(id.bytes, bytes, id.size);
	return id;
}

static inline int build_id_compare(const struct build_id *a, const struct build_id *b)
{
	return memcmp(a, b, sizeof(*a));
}

/* Returns `hex`, or NULL if there is no ID. */
static inline const char *build_id_format(const struct build_id *id, char hex[static BUILD_ID_HEX_SIZE])
{
	return id->size > 0 ? hex_encode(id->bytes, id->size, hex) : NULL;
}

/* Returns 0, or -EINVAL unless `hex` spells 1 to BUILD_ID_MAX bytes. */
static inline int build_id_parse(const char *hex, struct build_id *ret)
{
	struct build_id id = {};
	int size = hex_decode(hex, id.bytes, sizeof(id.bytes));

	if (size <= 0)
		return -EINVAL;
	id.size = (uint8_t)size;
	*ret = id;
	return 0;
}
