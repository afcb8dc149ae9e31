/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/repair/faults.h"

#include "include/protocol.h"
#include "lib/varlink/query.h"

#define CLOSE_TRIES 20
#define CLOSE_PAUSE_US 50000

struct sums {
	struct events *events;
	uint64_t mmaps, faults, missing, lost;
	bool partial, open;
};

static int add_event(json_object *row, void *userdata)
{
	uint64_t id, mmaps, faults, missing, lost;
	struct sums *sums = userdata;
	bool partial, open;

	if (json_get_u64(row, "id", &id) < 0 || !events_have_id(sums->events, id))
		return 0;
	if (json_get_u64(row, "mmaps", &mmaps) < 0 || json_get_u64(row, "faults", &faults) < 0 ||
	    json_get_u64(row, "missing", &missing) < 0 || json_get_u64(row, "lost", &lost) < 0 ||
	    json_get_bool(row, "partial", &partial) < 0 || json_get_bool(row, "open", &open) < 0) {
		sums->partial = true;
		return 0;
	}
	sums->mmaps += mmaps;
	sums->faults += faults;
	sums->missing += missing;
	sums->lost += lost;
	sums->partial |= partial;
	sums->open |= open;
	return 0;
}

static const char *ask_daemon(const struct scan *scan, const char *socket, int tries, struct sums *sums)
{
	_cleanup_client_ struct varlink_client *client = NULL;

	if (varlink_connect(socket, &client) < 0)
		return "no daemon is running";
	for (;;) {
		*sums = (struct sums){.events = &scan->recording->perfdata->events};
		if (daemon_list(client, STATS_INTERFACE ".ListEvents", NULL, "events", add_event, sums) < 0)
			return "the daemon did not answer";
		if (!sums->open || --tries == 0)
			break;
		usleep(CLOSE_PAUSE_US);
	}

	/* This notices a daemon that came late, was restarted or has forgotten. */
	if (sums->partial || sums->mmaps < scan->counts.eligible_from_kernel)
		return "the daemon has not seen the whole recording";
	return NULL;
}

/* The daemon counts an event's whole life, of which a rotated or overwritten recording holds only a part. */
static const char *take_own_share(const struct record_counts *counts, struct sums *sums)
{
	if (sums->mmaps == counts->eligible_from_kernel)
		return NULL;
	sums->lost = 0;
	if (sums->missing == counts->missing_from_kernel || sums->faults == 0)
		return NULL;
	if (counts->missing_from_kernel > 0 && sums->faults != sums->missing)
		return "the recording holds only a part of its events' records";
	sums->faults = counts->missing_from_kernel;
	return NULL;
}

const char *faults_find(const struct scan *scan, const char *socket, bool wait_for_close, struct stats *stats)
{
	const struct perfdata *perfdata = scan->recording->perfdata;
	uint64_t lost = record_counts_lost(&scan->counts);
	const char *reason = NULL;

	/* From each event's own count, perf ends a file with the exact number. Otherwise 0 proves nothing. */
	bool lost_known =
		lost > 0 || (perfdata->events.count_lost && !perfdata->is_pipe && !perfdata->unfinished);

	if (!stats->has_faults) {
		struct sums sums = {};

		if (!perfdata->events.want_build_id)
			reason = "perf did not ask the kernel for build IDs";
		else if (!socket)
			reason = "no daemon of the same boot can be asked";
		else
			reason = ask_daemon(scan, socket, wait_for_close ? CLOSE_TRIES : 1, &sums);
		if (!reason) {
			/* With no loss at all, none falls to this part either. */
			lost_known |= sums.lost == 0 || sums.mmaps == scan->counts.eligible_from_kernel;
			reason = take_own_share(&scan->counts, &sums);
		}
		if (!reason) {
			stats->has_faults = true;
			stats->faults = sums.faults;
			lost = MAX(lost, sums.lost);
		}
	}
	if (!stats->has_lost) {
		stats->has_lost = lost_known;
		stats->lost = lost;
	}
	return reason;
}
