/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/repair/vault-view.h"

#include "lib/clock.h"
#include "lib/log.h"
#include "profile/repair/host.h"
#include "profile/repair/start.h"

/* The hook reads its clock a moment after the kernel has read the record's. */
#define SLACK_NS (50 * NS_PER_MS)

static void compare_clocks(struct vault_view *view, const struct events *events)
{
	int64_t zero, monotonic_zero;

	if (host_clock_zero(events->use_clock_id ? events->clock_id : -1, &zero) < 0 ||
	    host_clock_zero(CLOCK_MONOTONIC, &monotonic_zero) < 0)
		return;
	view->has_clock = true;
	view->offset_ns = zero - monotonic_zero;
	view->now_ns = now_ns(CLOCK_MONOTONIC);
	view->suspended_ns = MAX(now_ns(CLOCK_BOOTTIME) - view->now_ns, 0);
}

/* Gives a lower (-1) or upper (1) bound of the time on CLOCK_MONOTONIC, or 0 if none is known. */
static uint64_t bound(const struct vault_view *view, uint64_t time, int direction)
{
	int64_t monotonic, margin;

	if (!view->has_clock || time == 0 || time > INT64_MAX / 2)
		return 0;
	monotonic = (int64_t)time + view->offset_ns;
	margin = SLACK_NS + view->suspended_ns + llabs(view->now_ns - monotonic) / CLOCK_DRIFT_DIVISOR;
	if (monotonic - margin > view->now_ns)
		return 0;
	return (uint64_t)MAX(monotonic + direction * margin, 0);
}

void vault_view_open(struct vault_view *view, const char *socket_path, const struct scan *scan,
                     struct id128 boot)
{
	const struct events *events = &scan->recording->perfdata->events;
	_cleanup_free_ uint64_t *ids = calloc(events->n_ids + 1, sizeof(*ids));
	struct vault_recording recording = {.boot = boot, .event_ids = ids};

	*view = (struct vault_view){.scan = scan};
	if (!ids) {
		log_oom();
		return;
	}
	/* Events are numbered anew in each boot, so without the boot their IDs may be another recorder's. */
	for (size_t i = 0; i < events->n_ids && !id128_is_null(boot); i++)
		ids[recording.n_event_ids++] = events->ids[i].id;
	/* Reading perf's clock can take long, and most hosts have no daemon. */
	if (boot_id_is_current(boot) && access(socket_path, F_OK) == 0)
		compare_clocks(view, events);
	recording.from_ns = bound(view, scan->counts.first_time, -1);
	(void)vault_client_new(socket_path, &recording, &view->client);
}

void vault_view_done(struct vault_view *view)
{
	vault_client_free(TAKE_PTR(view->client));
}

/* A record that perf synthesized has no time. It matters for as long as the recording has samples. */
struct vault_record vault_view_record(const struct vault_view *view, const struct mapping *mapping)
{
	const struct record_counts *counts = &view->scan->counts;
	const bool has_times = !mapping->synthesized && mapping->first_time != 0;

	return (struct vault_record){
		.file = mapping->file,
		.path = mapping->path,
		.synthesized = mapping->synthesized,
		.is_single = mapping->records == 1,
		.pid = mapping->pid,
		.address = mapping->start,
		.from_ns = bound(view, has_times ? mapping->first_time : counts->first_time, -1),
		.until_ns = bound(view, has_times ? mapping->last_time : counts->last_time, 1),
	};
}
