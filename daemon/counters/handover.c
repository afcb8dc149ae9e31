/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/counters/handover.h"

#include <inttypes.h>

#include "lib/log.h"

static struct counter_config counter_config(const struct settings *settings)
{
	return (struct counter_config){
		.source = settings->source,
		.max_events = (uint32_t)settings->max_events,
		.max_files = (uint32_t)settings->max_files,
	};
}

static bool is_complete(struct saved *saved)
{
	if (saved_get_state(saved) < 0)
		return false;
	for (int i = 0; i < SAVED_FD_COUNT; i++) {
		bool only_for_parse = i >= FD_PROGRAMS && i < COUNTER_FD_COUNT &&
		                      (i - FD_PROGRAMS) % HOOK_COUNT >= HOOK_MAPPING;

		if (saved->fds[i] < 0 && (!only_for_parse || saved->state.info.source == SOURCE_PARSE))
			return false;
	}
	return true;
}

static int start_afresh(struct saved *saved, const struct settings *settings)
{
	struct counter_config config = counter_config(settings);
	struct saved_state *state = &saved->state;
	struct problem problem;
	int r;

	*state = (struct saved_state){};
	r = counter_attach(&config, saved->fds, &state->info, &problem);
	if (r < 0)
		return log_error_errno(r, "%s", problem.text);
	state->since_ns = state->checked_ns = now_ns(CLOCK_MONOTONIC);
	state->since_usec = now_ns(CLOCK_REALTIME) / NS_PER_USEC;

	r = saved_create(saved, settings->keep_events + settings->max_events, settings->max_files);
	if (r < 0)
		return r;
	saved_put_state(saved);
	return 0;
}

int handover_begin(struct saved *saved, const struct settings *settings, struct inherited_fds *inherited)
{
	const struct counter_config config = counter_config(settings);
	struct descriptor_set set = {.family = "bpf", .fds = saved->fds, .count = SAVED_FD_COUNT};
	size_t stored;
	int r;

	snprintf(set.layout, sizeof(set.layout), "%016" PRIx64 "-%zu-%zu-%zu", counter_fingerprint(&config),
	         sizeof(struct saved_state), sizeof(struct saved_event), sizeof(struct saved_sighting));
	stored = descriptor_store_take(inherited, &set);
	saved->resumed = is_complete(saved);
	if (saved->resumed)
		return 0;
	if (stored > 0)
		log_warning(
			"Starting clean: the stored counters are incomplete, or have the map layout of another "
			"version or other settings.");
	descriptor_store_clear(inherited, &set);

	r = start_afresh(saved, settings);
	if (r < 0)
		return r;
	r = descriptor_store_put(&set);
	if (r < 0)
		log_warning_errno(r, "Cannot store the counters, so a restart will reset them: %m");
	return 0;
}

void handover_done(struct saved *saved)
{
	counter_close(saved->fds);
	for (size_t i = COUNTER_FD_COUNT; i < SAVED_FD_COUNT; i++) {
		closep(&saved->fds[i]);
		saved->fds[i] = -1;
	}
}
