/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/counters/handover.h"

#include <inttypes.h>
#include <systemd/sd-daemon.h>

#include "lib/log.h"
#include "lib/text.h"

#define NAME_SIZE 96
#define NAME_START "bpf-"

static struct counter_config counter_config(const struct settings *settings)
{
	return (struct counter_config){settings->source, (uint32_t)settings->max_events,
	                               (uint32_t)settings->max_files};
}

/* A stored descriptor is named by this and its index. A daemon takes only those with its own prefix. */
static void name_prefix(const struct settings *settings, char prefix[NAME_SIZE])
{
	struct counter_config config = counter_config(settings);

	snprintf(prefix, NAME_SIZE, NAME_START "%016" PRIx64 "-%zu-%zu-%zu-", counter_fingerprint(&config),
	         sizeof(struct saved_state), sizeof(struct saved_event), sizeof(struct saved_sighting));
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

static int take_inherited(struct saved *saved, const char *prefix, int *ret_socket)
{
	_cleanup_free_ char **names = NULL;
	int count = sd_listen_fds_with_names(true, &names), stored = 0;

	if (count < 0)
		return log_error_errno(count, "Cannot take the descriptors from systemd: %m");

	for (int i = 0; i < count; i++) {
		int fd = SD_LISTEN_FDS_START + i;
		uint64_t index;

		stored += strncmp(names[i], NAME_START, strlen(NAME_START)) == 0;
		if (*ret_socket < 0 && sd_is_socket_unix(fd, SOCK_STREAM, true, NULL, 0) > 0)
			*ret_socket = fd;
		else if (strncmp(names[i], prefix, strlen(prefix)) == 0 &&
		         parse_u64(names[i] + strlen(prefix), 0, SAVED_FD_COUNT - 1, &index) == 0 &&
		         saved->fds[index] < 0)
			saved->fds[index] = fd;
		else
			close(fd);
	}

	saved->resumed = is_complete(saved);
	if (!saved->resumed && stored > 0) {
		log_warning(
			"Starting clean: the stored counters are incomplete, or have the map layout of another "
			"version or other settings.");
		handover_done(saved);
	}
	for (int i = 0; i < count; i++) {
		if (!saved->resumed && strncmp(names[i], NAME_START, strlen(NAME_START)) == 0)
			sd_notifyf(false, "FDSTOREREMOVE=1\nFDNAME=%s", names[i]);
		free(names[i]);
	}
	return 0;
}

static void store(const struct saved *saved, const char *prefix)
{
	for (int i = 0; i < SAVED_FD_COUNT; i++) {
		char message[2 * NAME_SIZE];
		int r;

		if (saved->fds[i] < 0)
			continue;
		/* systemd would take a map that it cannot poll for one that has hung up. */
		snprintf(message, sizeof(message), "FDSTORE=1\nFDPOLL=0\nFDNAME=%s%d", prefix, i);
		r = sd_pid_notify_with_fds(0, false, message, &saved->fds[i], 1);
		if (r < 0) {
			log_warning_errno(r, "Cannot store the counters, so a restart will reset them: %m");
			return;
		}
	}
}

static int start_afresh(struct saved *saved, const struct settings *settings, const char *prefix)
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
	store(saved, prefix);
	return 0;
}

int handover_begin(struct saved *saved, const struct settings *settings, int *ret_socket)
{
	char prefix[NAME_SIZE];
	int r;

	for (size_t i = 0; i < SAVED_FD_COUNT; i++)
		saved->fds[i] = -1;
	*ret_socket = -1;

	name_prefix(settings, prefix);
	r = take_inherited(saved, prefix, ret_socket);
	return r < 0 || saved->resumed ? r : start_afresh(saved, settings, prefix);
}

void handover_done(struct saved *saved)
{
	counter_close(saved->fds);
	for (size_t i = COUNTER_FD_COUNT; i < SAVED_FD_COUNT; i++) {
		closep(&saved->fds[i]);
		saved->fds[i] = -1;
	}
}
