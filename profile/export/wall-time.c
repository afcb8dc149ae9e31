/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/export/wall-time.h"

#include <ctype.h>

#include "lib/clock.h"
#include "lib/macro.h"

/* Later times do not fit into 63 bits of nanoseconds. */
#define MAX_SECONDS (INT64_MAX / NS_PER_SECOND - 1)

/* Leaves both alone unless the text begins with that format. */
static bool take(const char **text, const char *format, struct tm *fields)
{
	struct tm parsed = *fields;
	const char *end = strptime(*text, format, &parsed);

	if (end) {
		*text = end;
		*fields = parsed;
	}
	return end;
}

static int64_t take_fraction(const char **text)
{
	int64_t ns = 0, unit = NS_PER_SECOND;

	if ((**text != '.' && **text != ',') || !isdigit((unsigned char)(*text)[1]))
		return 0;
	while (isdigit((unsigned char)*++*text))
		ns += (**text - '0') * (unit /= 10);
	return ns;
}

static bool parse_epoch(const char *text, struct wall_time *ret)
{
	char *end;
	time_t seconds = (time_t)strtoll(text, &end, 10);
	const char *rest = end;

	ret->has_date = ret->has_zone = true;
	ret->fraction_ns = take_fraction(&rest);
	return isdigit((unsigned char)*text) && !*rest && gmtime_r(&seconds, &ret->fields);
}

/* strptime() takes the 31st of any month. */
static bool day_exists(struct tm fields)
{
	struct tm noon = {
		.tm_year = fields.tm_year, .tm_mon = fields.tm_mon, .tm_mday = fields.tm_mday, .tm_hour = 12};

	(void)timegm(&noon);
	return noon.tm_mday == fields.tm_mday;
}

bool wall_time_parse(const char *text, struct wall_time *ret)
{
	struct tm *fields = &ret->fields;
	bool has_time;

	*ret = (struct wall_time){.is_set = true};
	if (text[0] == '@')
		return parse_epoch(text + 1, ret);

	ret->has_date = take(&text, "%Y-%m-%d", fields);
	has_time = take(&text, ret->has_date && *text == 'T' ? "T%H:%M" : " %H:%M", fields);
	if (has_time && take(&text, ":%S", fields))
		ret->fraction_ns = take_fraction(&text);
	ret->has_zone = take(&text, " UTC", fields) || take(&text, " %z", fields);
	return !*text && (ret->has_date ? day_exists(*fields) : has_time);
}

static int64_t to_ns(const struct wall_time *time, struct tm fields)
{
	int64_t seconds;

	fields.tm_isdst = -1;
	seconds = time->has_zone ? timegm(&fields) - time->fields.tm_gmtoff : mktime(&fields);
	return MIN(MAX(seconds, 0), MAX_SECONDS) * NS_PER_SECOND + time->fraction_ns;
}

int64_t wall_time_resolve(const struct wall_time *time, int64_t near_ns)
{
	time_t near = (time_t)(near_ns / NS_PER_SECOND);
	struct tm fields = time->fields, day;
	int64_t best = 0;

	if (time->has_date || near_ns < 0 || !gmtime_r(&near, &day))
		return to_ns(time, fields);
	fields.tm_year = day.tm_year;
	fields.tm_mon = day.tm_mon;
	for (fields.tm_mday = day.tm_mday - 1; fields.tm_mday <= day.tm_mday + 1; fields.tm_mday++) {
		int64_t candidate = to_ns(time, fields);

		if (llabs(candidate - near_ns) < llabs(best - near_ns))
			best = candidate;
	}
	return best;
}
