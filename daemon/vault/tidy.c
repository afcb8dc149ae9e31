/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/vault/tidy.h"

#include "lib/clock.h"
#include "lib/log.h"

#define SOON_USEC (2 * USEC_PER_SECOND)
#define RETRY_USEC (3600 * USEC_PER_SECOND)

static uint64_t wall_usec(void)
{
	return (uint64_t)(now_ns(CLOCK_REALTIME) / NS_PER_USEC);
}

static void tidy_in_thread(void *userdata, struct store *store)
{
	struct tidier *tidier = userdata;

	tidier->has_more = store_tidy(store, wall_usec());
}

static int on_timer(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct tidier *tidier = userdata;

	tidier->soon = sd_event_source_disable_unref(tidier->soon);
	if (tidier->running)
		tidy_soon(tidier);
	tidy_now(tidier);
	return 0;
}

static void plan_expiry(struct tidier *tidier)
{
	uint64_t oldest_usec = vault_thread_usage(tidier->thread).oldest_usec;
	uint64_t due_usec = oldest_usec + tidier->max_age_seconds * USEC_PER_SECOND;
	int r;

	tidier->expiry = sd_event_source_disable_unref(tidier->expiry);
	if (oldest_usec == 0 || tidier->stopped)
		return;
	/* A file that is overdue could not be removed just now. */
	if (due_usec <= wall_usec())
		due_usec = wall_usec() + RETRY_USEC;
	r = sd_event_add_time(tidier->event, &tidier->expiry, CLOCK_REALTIME, due_usec, 0, on_timer, tidier);
	if (r < 0)
		log_debug_errno(r, "Cannot plan the vault's next expiry: %m");
}

static void on_tidied(void *userdata)
{
	struct tidier *tidier = userdata;

	tidier->running = false;
	if (tidier->has_more)
		tidy_now(tidier);
	else
		plan_expiry(tidier);
}

void tidy_now(struct tidier *tidier)
{
	if (TAKE_VALUE(tidier->running, true))
		return;
	tidier->task = (struct vault_task){.run = tidy_in_thread, .done = on_tidied, .userdata = tidier};
	vault_thread_add(tidier->thread, &tidier->task);
}

void tidy_soon(struct tidier *tidier)
{
	int r;

	if (tidier->soon || tidier->stopped)
		return;
	r = sd_event_add_time_relative(tidier->event, &tidier->soon, CLOCK_MONOTONIC, SOON_USEC, 0, on_timer,
	                               tidier);
	if (r < 0)
		log_debug_errno(r, "Cannot plan to tidy the vault: %m");
}

void tidier_stop(struct tidier *tidier)
{
	if (tidier->soon)
		tidy_now(tidier);
	tidier->stopped = true;
	tidier->soon = sd_event_source_disable_unref(tidier->soon);
	tidier->expiry = sd_event_source_disable_unref(tidier->expiry);
}
