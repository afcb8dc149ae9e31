/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <stdint.h>
#include <sys/param.h>

#define DISK_RESERVE_DEFAULT_PERCENT 15
#define DISK_RESERVE_DEFAULT_MAX (UINT64_C(4) << 30)

/* The free space that a new copy must leave. At most one is set. With neither, the default holds. */
struct disk_reserve {
	uint64_t bytes;
	uint64_t percent;
};

static inline uint64_t disk_reserve_bytes(struct disk_reserve reserve, uint64_t disk_bytes)
{
	if (reserve.bytes > 0)
		return reserve.bytes;
	if (reserve.percent > 0)
		return disk_bytes / 100 * reserve.percent;
	return MIN(disk_bytes / 100 * DISK_RESERVE_DEFAULT_PERCENT, DISK_RESERVE_DEFAULT_MAX);
}
