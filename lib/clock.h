/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <stdint.h>
#include <sys/stat.h>
#include <time.h>

#define USEC_PER_SECOND INT64_C(1000000)
#define NS_PER_USEC INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_SECOND INT64_C(1000000000)

/* A file system can claim any time, so this wraps around as the kernel's arithmetic does. */
static inline int64_t timespec_ns(const struct timespec *time)
{
	return (int64_t)((uint64_t)time->tv_sec * NS_PER_SECOND + (uint64_t)time->tv_nsec);
}

static inline int64_t statx_ns(struct statx_timestamp time)
{
	return timespec_ns(&(struct timespec){time.tv_sec, time.tv_nsec});
}

static inline int64_t now_ns(clockid_t clock)
{
	struct timespec time = {};

	clock_gettime(clock, &time);
	return timespec_ns(&time);
}

/* The wall-clock time of the boot, which moves only when the wall clock is set. */
static inline int64_t boot_time_ns(void)
{
	int64_t best = INT64_MIN;

	/* A delay between the two readings makes the result too early. */
	for (int i = 0; i < 3; i++) {
		int64_t time = now_ns(CLOCK_REALTIME);

		time -= now_ns(CLOCK_BOOTTIME);
		best = time > best ? time : best;
	}
	return best;
}
