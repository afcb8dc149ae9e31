/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/recording/progress.h"

#include <inttypes.h>

#include "lib/clock.h"
#include "lib/macro.h"

#define QUIET_NS (300 * NS_PER_MS)
#define INTERVAL_NS (100 * NS_PER_MS)

static struct progress {
	const char *activity; /* NULL if nothing is to be shown */
	uint64_t done, total;
	int64_t due_ns;
	int width; /* of what has been shown */
} progress;

void progress_begin(const char *activity, uint64_t total)
{
	progress = (struct progress){
		.activity = total > 0 && isatty(STDERR_FILENO) ? activity : NULL,
		.total = total,
		.due_ns = now_ns(CLOCK_MONOTONIC) + QUIET_NS,
	};
}

void progress_advance(uint64_t amount)
{
	int64_t now = now_ns(CLOCK_MONOTONIC);

	progress.done = MIN(progress.done + amount, progress.total);
	if (!progress.activity || now < progress.due_ns)
		return;
	if (progress.total == PROGRESS_OPEN_ENDED)
		progress.width =
			fprintf(stderr, "\r%s: %" PRIu64 " MiB", progress.activity, progress.done >> 20);
	else
		progress.width = fprintf(stderr, "\r%s: %3.0f%%", progress.activity,
		                         100.0 * (double)progress.done / (double)progress.total);
	progress.due_ns = now + INTERVAL_NS;
}

void progress_end(void)
{
	if (progress.width > 0)
		fprintf(stderr, "\r%*s\r", progress.width - 1, "");
	progress = (struct progress){};
}
