/* SPDX-License-Identifier: GPL-2.0-only */
#include <ctype.h>

#include "lib/macro.h"
#include "lib/text.h"
#include "profile/symbols/from-jit.h"

/* In hex, with or without "0x", and followed by a blank. Returns what comes after the blanks, or NULL. */
static const char *read_number(const char *text, uint64_t *ret)
{
	char *rest;

	if (!text || !isxdigit((unsigned char)text[0]))
		return NULL;
	errno = 0;
	*ret = strtoull(text, &rest, 16);
	return errno == 0 && isblank((unsigned char)rest[0]) ? rest + strspn(rest, " \t") : NULL;
}

int symbols_from_jit_map(FILE *file, struct symbol_table *table)
{
	_cleanup_free_ char *line = NULL;
	bool perf_misreads = false;
	size_t room = 0;

	while (getline(&line, &room, file) > 0) {
		size_t mark = byte_order_mark_length(line);
		struct symbol_claim claim = {};
		const char *first = line + mark + strspn(line + mark, " \t");
		const char *name = read_number(read_number(first, &claim.start), &claim.size);
		size_t length;
		int r;

		/* Such as the rest of a name that has a line break in it. */
		if (!name)
			continue;
		length = strcspn(name, "\r\n");
		perf_misreads |= mark > 0 || name[length] != '\n';
		r = symbol_table_add_strings(table, name, MIN(length, JIT_MAX_NAME));
		if (r < 0)
			return r;
		claim.name = (uint32_t)r;
		r = symbol_table_claim(table, claim);
		if (r < 0)
			return r;
	}
	return feof(file) ? perf_misreads : -EIO;
}
