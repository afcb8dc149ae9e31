/* SPDX-License-Identifier: GPL-2.0-only */
/* The members of a reply as text. One that is absent or null prints as "-". */
#pragma once

#include <time.h>

#include "cli/show/table.h"
#include "lib/clock.h"
#include "lib/member.h"

static inline void add_text(struct table *table, json_object *row, const char *key)
{
	table_add(table, member_string(row, key));
}

static inline void add_count(struct table *table, json_object *row, const char *key, bool alarming)
{
	uint64_t value;

	if (json_get_u64(row, key, &value) < 0)
		table_add(table, NULL);
	else if (alarming)
		table_add_alarm(table, value);
	else
		table_add_u64(table, value);
}

static inline const char *format_time(uint64_t usec, bool with_date, char *out, size_t size)
{
	time_t seconds = (time_t)(usec / USEC_PER_SECOND);
	struct tm local;

	if (!localtime_r(&seconds, &local) || strftime(out, size, with_date ? "%F %T %Z" : "%T", &local) == 0)
		return "-";
	return out;
}
