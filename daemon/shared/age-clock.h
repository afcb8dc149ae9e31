/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The clock by which stored rows age. The wall clock may be wrong by years, either way, and nothing shows
 * when. So this one goes by the time since boot, and after a reboot it goes on from where its database last
 * saw it. It never goes back. The time for which the machine was off does not count.
 */
#pragma once

#include "lib/id128.h"

#include "daemon/shared/database.h"
#include "lib/clock.h"

/*
 * A step of a migration, for rows whose `column` held the wall clock in units of `usec`. The clock starts at
 * the latest of those times that is not in the future, so the rows keep their order and their distances.
 */
#define AGE_CLOCK_CREATE(table, column, usec) \
	"CREATE TABLE clock (boot BLOB, offset_usec INTEGER NOT NULL, last_usec INTEGER NOT NULL);" \
	"INSERT INTO clock SELECT NULL, 0, " usec " * coalesce(max(" column ") FILTER" \
	" (WHERE " column " * " usec " <= (unixepoch() + 1) * 1000000), max(" column "), 0) FROM " table ";"

struct age_clock {
	struct id128 boot;
	int64_t offset_usec; /* from CLOCK_BOOTTIME */
};

static inline int64_t age_clock_now(const struct age_clock *clock)
{
	return now_ns(CLOCK_BOOTTIME) / NS_PER_USEC + clock->offset_usec;
}

static inline int age_clock_load(struct database *database, struct id128 boot, struct age_clock *ret)
{
	*ret = (struct age_clock){.boot = boot};
	return database_ask(
		database, &ret->offset_usec,
		"SELECT iif(boot = :boot, max(offset_usec, last_usec - :uptime), last_usec - :uptime)"
		" FROM clock",
		SQL_OBJECT(boot, boot), SQL_INT(uptime, age_clock_now(ret)));
}

/* Belongs in each transaction that stores a time. */
static inline int age_clock_save(struct database *database, const struct age_clock *clock)
{
	return database_run(database,
	                    "UPDATE clock SET boot = :boot, offset_usec = :offset, last_usec = :now",
	                    SQL_OBJECT(boot, clock->boot), SQL_INT(offset, clock->offset_usec),
	                    SQL_INT(now, age_clock_now(clock)));
}
