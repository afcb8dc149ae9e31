/* SPDX-License-Identifier: GPL-2.0-only */
/* The two ways to a ledger: the daemon, and a file that it exported. */
#include "profile/repair/origins.h"

#include <sys/stat.h>

#include "include/protocol.h"
#include "lib/array.h"
#include "lib/clock.h"
#include "lib/ledger/export.h"
#include "lib/log.h"
#include "lib/varlink/query.h"
#include "profile/repair/match.h"

static bool is_still_there(const char *path, int64_t ctime_ns)
{
	struct stat status;

	return stat(path, &status) == 0 && timespec_ns(&status.st_ctim) == ctime_ns;
}

static int excerpt_init(struct excerpt *excerpt, const struct id_query *query)
{
	const struct events *events = &query->perfdata->events;

	excerpt->event_ids = calloc(events->n_ids + 1, sizeof(uint64_t));
	if (!excerpt->event_ids)
		return log_oom();
	for (size_t i = 0; i < events->n_ids; i++)
		excerpt->event_ids[excerpt->n_event_ids++] = events->ids[i].id;
	qsort(excerpt->event_ids, excerpt->n_event_ids, sizeof(uint64_t), compare_u64);
	return 0;
}

static int match(struct id_query *query, struct excerpt *excerpt, enum origin origin)
{
	const struct events *events = &query->perfdata->events;
	struct id128 boot = query->perfdata->stats.boot;
	struct match_options options = {
		.origin = origin,
		.is_still_there = is_still_there,
		.clock = events->use_clock_id ? (uint32_t)events->clock_id + 1 : 0,
	};

	if (id128_is_null(boot) && query->start->this_boot)
		boot = boot_id_current();
	options.boot = id128_is_null(boot) ? NULL : &boot;
	for (size_t i = 0; i < query->n_mappings; i++)
		query->mappings[i]->reason = REASON_NOT_RECORDED;
	return match_ledger(query, excerpt, &options);
}

static int log_bad_row(int r)
{
	return r < 0 ? log_error_errno(r, "Cannot take in the daemon's ledger: %m") : 0;
}

static int on_sighting(json_object *row, void *excerpt)
{
	return log_bad_row(excerpt_add_row(excerpt, row));
}

static int on_span(json_object *row, void *excerpt)
{
	return log_bad_row(excerpt_add_span(excerpt, row));
}

/* What the daemon completed for this very question is complete for all of the recording, which is older. */
static void extend_present_span(struct excerpt *excerpt, uint64_t asked_ns)
{
	for (struct ledger_span *span = excerpt->spans; span < excerpt->spans + excerpt->n_spans; span++)
		if (span->complete && span->to_ns >= asked_ns && boot_id_is_current(span->boot))
			span->to_ns = INT64_MAX;
}

static int fetch(struct varlink_client *daemon, struct excerpt *excerpt)
{
	_cleanup_json_ json_object *range = json_new_object();

	uint64_t asked_ns = (uint64_t)now_ns(CLOCK_MONOTONIC);
	int r;

	json_set_u64(range, "first_event", MIN(excerpt->event_ids[0], INT64_MAX));
	json_set_u64(range, "last_event", MIN(excerpt->event_ids[excerpt->n_event_ids - 1], INT64_MAX));
	r = daemon_list(daemon, LEDGER_INTERFACE ".ListSightings", range, "sightings", on_sighting, excerpt);
	if (r < 0 || excerpt->n_rows == 0)
		return r;
	r = daemon_list(daemon, LEDGER_INTERFACE ".ListSpans", NULL, "spans", on_span, excerpt);
	if (r >= 0 && excerpt->n_spans > 0)
		extend_present_span(excerpt, asked_ns);
	return r;
}

int from_daemon(struct id_query *query)
{
	_cleanup_(excerpt_done) struct excerpt excerpt = {};
	_cleanup_client_ struct varlink_client *daemon = NULL;
	const char *socket = query->options->socket;
	int r;

	r = excerpt_init(&excerpt, query);
	if (r < 0)
		return r;
	if (excerpt.n_event_ids == 0) {
		log_debug("Origin 'daemon' declined: the recording names no event IDs");
		return 0;
	}
	r = varlink_connect(socket, &daemon);
	if (r < 0) {
		log_debug_errno(r, "Origin 'daemon' declined: cannot connect to %s: %m", socket);
		return 0;
	}
	if (fetch(daemon, &excerpt) < 0) {
		log_warning("Going on without the daemon's ledger");
		return 0;
	}
	return match(query, &excerpt, ORIGIN_DAEMON);
}

int from_ledger(struct id_query *query)
{
	_cleanup_(excerpt_done) struct excerpt excerpt = {};
	const char *path = query->options->ledger;
	_cleanup_fclose_ FILE *file = NULL;
	int r;

	if (!path) {
		log_debug("Origin 'ledger' declined: no --ledger was given");
		return 0;
	}
	file = fopen(path, "re");
	if (!file)
		return log_error_errno(errno, "Cannot open %s: %m", path);
	r = excerpt_init(&excerpt, query);
	if (r >= 0)
		r = export_read(file, path, &excerpt);
	return r < 0 ? r : match(query, &excerpt, ORIGIN_LEDGER);
}
