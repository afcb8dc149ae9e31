/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/counters/collector.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "daemon/counters/tables.h"
#include "daemon/shared/bpf-map.h"
#include "lib/log.h"

/* A flood of notes must leave the clients their turns. A sync takes more than the ring can hold. */
#define NOTES_PER_TURN 128
#define NOTES_PER_SYNC 32768
#define SOON_USEC USEC_PER_SECOND

struct collector {
	struct collector_config config;
	struct ring_buffer *notes;
	sd_event_source *notes_source;
	sd_event_source *sync_timer;
	unsigned int notes_allowance;
	uint64_t synced_ns;
	uint64_t swept_notifications;
};

DEFINE_CLEANUP(struct collector *, collector_free)

static int on_note(void *userdata, void *data, size_t size)
{
	const struct event_note *event = data;
	struct collector *collector = userdata;
	struct sighting_note sighting;
	int r;

	if (event->kind == NOTE_EVENT) {
		r = collect_event(&collector->config, event->id);
	} else {
		size = MIN(size, sizeof(sighting));
		memset(mempcpy(&sighting, data, size), 0, sizeof(sighting) - size);
		r = collect_note(&collector->config, &sighting);
	}
	if (r < 0)
		log_warning_errno(r, "Cannot take in a notification: %m");
	return --collector->notes_allowance > 0 ? 0 : -EAGAIN;
}

static void consume_notes(struct collector *collector, unsigned int allowance)
{
	collector->notes_allowance = allowance;
	ring_buffer__consume(collector->notes);
}

void collector_drain_notes(struct collector *collector)
{
	consume_notes(collector, NOTES_PER_SYNC);
}

static int read_totals(const struct collector *collector, struct totals *ret)
{
	return map_sum_cpus(collector->config.saved->fds[FD_CPUS], sizeof(struct cpu_state), ret,
	                    sizeof(*ret) / sizeof(__u64));
}

static int collect_all_files(struct collector *collector)
{
	int r = collect_file_rows(&collector->config);

	/* A row comes just before the note that names it. */
	collector_drain_notes(collector);
	commit_file_rows(&collector->config);
	return r;
}

static int retire(struct collector *collector)
{
	int r = 0;

	if (retire_events(&collector->config))
		collector_sync_soon(collector);
	if (files_need_room(&collector->config)) {
		r = collect_all_files(collector);
		if (r == 0)
			r = retire_files(&collector->config);
	}
	collector->config.saved->state.tally = collector->config.model->tally;
	saved_put_state(collector->config.saved);
	return r;
}

/* The ledger must not vouch for a time in which some records' files went unseen. */
static void report_blindness(struct collector *collector, const struct totals *totals, uint64_t read_after_ns)
{
	struct saved_state *state = &collector->config.saved->state;

	if (totals->dropped_files != state->checked_dropped_files)
		recovery_blind(collector->config.recovery, state->checked_ns, now_ns(CLOCK_MONOTONIC));
	state->checked_dropped_files = totals->dropped_files;
	state->checked_ns = read_after_ns;
}

/* Brings the slots up to date. They then hold at least what the totals do. */
static int refresh(const struct collector *collector, struct totals *ret)
{
	LIBBPF_OPTS(bpf_test_run_opts, options);
	struct totals after;
	int r;

	r = read_totals(collector, ret);
	if (r == 0)
		r = bpf_prog_test_run_opts(collector->config.saved->fds[FD_REFRESH], &options);
	if (r == 0)
		r = read_totals(collector, &after);
	if (r == 0)
		ret->lost = after.lost;
	return r;
}

static int sync_model(struct collector *collector)
{
	const struct totals *known = &collector->config.model->totals;
	uint64_t started_ns = now_ns(CLOCK_MONOTONIC);
	bool first = collector->synced_ns == 0;
	struct totals totals;
	int r;

	r = refresh(collector, &totals);
	if (r < 0)
		return r;

	collector_drain_notes(collector);
	/* The programs move a total after the row that it sums, so an unmoved total means unmoved rows. */
	if (first || memcmp(&totals, known, sizeof(totals)) != 0)
		r = collect_all_events(&collector->config);
	if (r == 0 && (first || totals.missing != known->missing))
		r = collect_all_files(collector);
	if (r < 0)
		return r;

	report_blindness(collector, &totals, started_ns);
	collector->config.model->totals = totals;
	collector->swept_notifications = totals.dropped_notifications;
	collector->synced_ns = started_ns;
	return retire(collector);
}

int collector_sync(struct collector *collector, uint64_t asked_ns)
{
	int r = collector->synced_ns > asked_ns ? 0 : sync_model(collector);

	return r < 0 ? log_error_errno(r, "Cannot read the counters: %m") : 0;
}

static int on_notes(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	struct collector *collector = userdata;
	struct totals totals;
	int r;

	consume_notes(collector, NOTES_PER_TURN);

	/* A note that was missed may be about an event that now waits to be freed. */
	if (read_totals(collector, &totals) == 0 &&
	    totals.dropped_notifications != collector->swept_notifications) {
		collector_sync(collector, UINT64_MAX);
		return 0;
	}
	r = retire(collector);
	if (r < 0)
		log_warning_errno(r, "Cannot make room in the file table: %m");
	return 0;
}

static int on_sync_timer(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct collector *collector = userdata;

	collector_sync(collector, UINT64_MAX);
	collector->config.synced(collector->config.userdata);
	return 0;
}

void collector_sync_soon(struct collector *collector)
{
	if (sd_event_source_get_enabled(collector->sync_timer, NULL) > 0)
		return;
	sd_event_source_set_time_relative(collector->sync_timer, SOON_USEC);
	sd_event_source_set_enabled(collector->sync_timer, SD_EVENT_ONESHOT);
}

void collector_take_result(struct collector *collector, const struct sighting_key *key,
                           const struct id_result *result)
{
	collect_result(&collector->config, key, result);
}

int collector_new(sd_event *event, const struct collector_config *config, struct collector **ret)
{
	_cleanup_(collector_freep) struct collector *collector = calloc(1, sizeof(*collector));
	int fd = config->saved->fds[FD_NOTES], r;

	if (!collector)
		return log_oom();
	collector->config = *config;
	collector->notes = ring_buffer__new(fd, on_note, collector, NULL);
	if (!collector->notes)
		return log_error_errno(errno, "Cannot map the notification ring: %m");

	r = sd_event_add_io(event, &collector->notes_source, fd, EPOLLIN, on_notes, collector);
	if (r >= 0)
		r = sd_event_add_time(event, &collector->sync_timer, CLOCK_MONOTONIC, UINT64_MAX, 0,
		                      on_sync_timer, collector);
	if (r >= 0)
		r = sd_event_source_set_enabled(collector->sync_timer, SD_EVENT_OFF);
	if (r < 0)
		return log_error_errno(r, "Cannot watch the notification ring: %m");
	*ret = TAKE_PTR(collector);
	return 0;
}

int collector_start(struct collector *collector)
{
	struct collector_config *config = &collector->config;

	config->model->kernel_counter = config->saved->state.info.kernel_counter;
	config->model->tally = config->saved->state.tally;
	if (config->saved->resumed) {
		int r = restore_events(config);

		if (r == 0)
			r = restore_files(config);
		if (r < 0)
			return log_error_errno(r, "Cannot take over the last daemon's rows: %m");
	}
	return collector_sync(collector, UINT64_MAX);
}

void collector_free(struct collector *collector)
{
	if (!collector)
		return;
	sd_event_source_disable_unref(collector->notes_source);
	sd_event_source_disable_unref(collector->sync_timer);
	ring_buffer__free(collector->notes);
	free(collector);
}

uint64_t collector_recursion_misses(const struct collector *collector)
{
	uint64_t misses = 0;

	for (int hook = 0; hook < HOOK_COUNT; hook++) {
		int fd = collector->config.saved->fds[FD_PROGRAMS + hook];
		struct bpf_prog_info info = {};
		uint32_t size = sizeof(info);

		if (fd >= 0 && bpf_obj_get_info_by_fd(fd, &info, &size) == 0)
			misses += info.recursion_misses;
	}
	return misses;
}
