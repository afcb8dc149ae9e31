/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/cache/captured.h"

int captured_open(const char *cache, struct scan *scan, struct captured **ret)
{
	*ret = NULL;
	return 0;
}

void captured_free(struct captured *captured)
{
	free(captured);
}

int captured_answer(const struct captured *captured, struct id_query *query, enum origin origin)
{
	return 0;
}

const struct captured_file *captured_find_file(const struct captured *captured, const struct mapping *mapping)
{
	return NULL;
}

bool captured_is_unreachable(const struct captured *captured, const struct mapping *mapping)
{
	return false;
}

int captured_open_jit(const struct captured *captured, const struct mapping *mapping, enum jit_format format,
                      struct jit_owner *ret_owner)
{
	return -ENOENT;
}

int captured_keep_jit(const struct captured *captured, const struct mapping *mapping, enum jit_format format,
                      const struct jit_owner *owner, int fd)
{
	return -EOPNOTSUPP;
}
