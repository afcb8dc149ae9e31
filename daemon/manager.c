/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/manager.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>

#include "daemon/counters/collector.h"
#include "daemon/counters/handover.h"
#include "daemon/journal/journal.h"
#include "daemon/ledger/methods.h"
#include "daemon/listen.h"
#include "daemon/stacks-setup.h"
#include "daemon/stats-methods.h"
#include "daemon/vault/feed.h"
#include "daemon/vault/methods.h"
#include "lib/log.h"

#define REQUEST_TIMEOUT_USEC (5 * USEC_PER_SECOND)
#define OWN_DESCRIPTORS 256
#define VAULT_DESCRIPTORS 4096

struct manager {
	struct settings settings;
	sd_event *event;
	sd_event_source *summary_timer;

	struct saved saved;
	struct model model;
	struct recovery *recovery;
	struct vault_feed vault_feed;
	struct collector *collector;
	struct stacks stacks;

	struct journal journal;
	struct stats_service stats;
	struct varlink_server *server;
	unsigned int max_clients;
	bool owns_socket_path;
};

static void update_status_line(void *userdata)
{
	const struct manager *manager = userdata;
	const struct totals *totals = &manager->model.totals;

	sd_notifyf(false, "STATUS=Source %s: mmaps %llu, faults %llu, missing %llu, lost %llu",
	           source_name(manager->saved.state.info.source), totals->mmaps, totals->faults,
	           totals->missing, totals->lost);
}

static int try_sync(void *userdata)
{
	struct manager *manager = userdata;

	return collector_sync(manager->collector, UINT64_MAX);
}

static void sync_now(void *manager)
{
	(void)try_sync(manager);
}

static void on_result(void *manager, const struct sighting_key *key, const struct id_result *result)
{
	collector_take_result(((struct manager *)manager)->collector, key, result);
}

static void summarize(struct manager *manager)
{
	sync_now(manager);
	if (journal_summary(&manager->journal, &manager->model, &manager->saved.state.summarized)) {
		saved_put_state(&manager->saved);
		update_status_line(manager);
		malloc_trim(0);
	}
}

static int on_summary(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct manager *manager = userdata;

	summarize(manager);
	sd_event_source_set_time_relative(source, manager->settings.summary_interval * USEC_PER_SECOND);
	return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

static int on_stop_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *userdata)
{
	struct manager *manager = userdata;

	return vault_feed_finish_and_exit(&manager->vault_feed, manager->event);
}

static int set_up_loop(struct manager *manager)
{
	sigset_t signals;
	int r;

	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	sigprocmask(SIG_BLOCK, &signals, NULL);

	r = sd_event_default(&manager->event);
	if (r >= 0)
		r = sd_event_add_signal(manager->event, NULL, SIGTERM, on_stop_signal, manager);
	if (r >= 0)
		r = sd_event_add_signal(manager->event, NULL, SIGINT, on_stop_signal, manager);
	if (r >= 0)
		r = sd_event_set_watchdog(manager->event, true);
	if (r >= 0)
		r = sd_event_add_time_relative(manager->event, &manager->summary_timer, CLOCK_MONOTONIC,
		                               manager->settings.summary_interval * USEC_PER_SECOND, 0,
		                               on_summary, manager);
	return r < 0 ? log_error_errno(r, "Cannot set up the event loop: %m") : 0;
}

static int set_up_recovery(struct manager *manager)
{
	const struct settings *settings = &manager->settings;
	const struct recovery_hooks hooks = {.done = on_result, .sync = try_sync, .userdata = manager};
	const struct recovery_config config = {
		.state_directory = settings->state_directory,
		.max_bytes = settings->ledger_max_size << 20,
		.max_age_days = settings->ledger_max_age,
		.queue_size = settings->read_queue,
		.read_timeout_seconds = settings->read_timeout,
		.counting_since_ns = manager->saved.state.since_ns,
	};
	int r = recovery_new(manager->event, &config, &hooks, &manager->recovery);

	return r < 0 ? log_error_errno(r, "Cannot set up the recovery of IDs: %m") : 0;
}

static int set_up_vault(struct manager *manager, const struct inherited_fds *inherited)
{
	manager->vault_feed.sync = sync_now;
	manager->vault_feed.userdata = manager;
	return vault_feed_start(&manager->vault_feed, manager->event, &manager->settings, manager->saved.fds,
	                        inherited);
}

static void on_recorder_ended(struct journal *journal, const struct recorder *recorder,
                              const struct counts *counts)
{
	struct manager *manager = (struct manager *)((char *)journal - offsetof(struct manager, journal));

	journal_recorder(journal, recorder, counts);
	vault_feed_recorder_ended(&manager->vault_feed, recorder_key(recorder->start_ns, recorder->pid),
	                          recorder->last_event_id);
}

static int set_up_collector(struct manager *manager)
{
	const struct collector_config config = {
		.saved = &manager->saved,
		.model = &manager->model,
		.recovery = manager->recovery,
		.max_files = manager->settings.max_files,
		.keep_events = manager->settings.keep_events,
		.file_read = journal_file,
		.recorder_ended = on_recorder_ended,
		.kernel_disagrees = journal_mismatch,
		.journal = &manager->journal,
		.synced = update_status_line,
		.userdata = manager,
	};

	return collector_new(manager->event, &config, &manager->collector);
}

/* Clients must never use up the descriptors that the daemon needs itself. */
static void share_out_descriptors(struct manager *manager)
{
	const uint64_t clients = manager->settings.max_clients;
	struct rlimit limit = {};
	uint64_t spare;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur =
		MAX(limit.rlim_cur, MIN(limit.rlim_max, OWN_DESCRIPTORS + VAULT_DESCRIPTORS + clients));
	setrlimit(RLIMIT_NOFILE, &limit);
	spare = MAX(limit.rlim_cur, OWN_DESCRIPTORS + 32) - OWN_DESCRIPTORS;
	manager->max_clients = MIN(clients, spare - MIN(VAULT_DESCRIPTORS, spare / 2));
	manager->vault_feed.descriptors = MIN(VAULT_DESCRIPTORS, spare - manager->max_clients);
}

static int set_up_server(struct manager *manager, int fd)
{
	const struct varlink_limits limits = {
		.connections = manager->max_clients,
		.connections_per_user = manager->settings.max_clients_per_user,
		.timeout_usec = REQUEST_TIMEOUT_USEC,
	};
	struct stats_service *stats = &manager->stats;
	int r;

	uname(&stats->system);
	stats->saved = &manager->saved;
	stats->model = &manager->model;
	stats->collector = manager->collector;
	stats->recovery = manager->recovery;
	stats->vault = manager->vault_feed.vault;
	stats->stacks = &manager->stacks.view;
	watch_init(&stats->watch, manager->event, stats->saved, stats->model, stats->collector);
	fcntl(fd, F_SETFL, O_NONBLOCK);
	r = varlink_server_new(manager->event, fd, &limits, &manager->server);
	if (r == 0)
		r = varlink_server_add(manager->server, &stats_interface, &manager->stats);
	if (r == 0)
		r = varlink_server_add(manager->server, &ledger_interface, manager->recovery);
	if (r == 0)
		r = varlink_server_add(manager->server, &vault_interface, manager->vault_feed.vault);
	return r < 0 ? log_error_errno(r, "Cannot serve the socket: %m") : 0;
}

int manager_new(const struct settings *settings, struct manager **ret)
{
	_cleanup_(manager_freep) struct manager *manager = calloc(1, sizeof(*manager));
	_cleanup_(inherited_fds_done) struct inherited_fds inherited = inherited_fds_get();
	_cleanup_close_ int socket_fd = -1;
	int r;

	if (!manager)
		return log_oom();
	manager->settings = *settings;
	manager->journal.burst = settings->journal_burst;
	model_init(&manager->model);
	share_out_descriptors(manager);

	stacks_attach(&manager->stacks, settings, &inherited);
	r = handover_begin(&manager->saved, settings, &inherited);
	if (r < 0)
		return r;

	socket_fd = inherited_fds_take_socket(&inherited);
	if (socket_fd < 0) {
		socket_fd = listen_at(settings->socket);
		if (socket_fd < 0)
			return socket_fd;
		manager->owns_socket_path = true;
	}

	r = set_up_loop(manager);
	if (r == 0)
		r = set_up_recovery(manager);
	if (r == 0)
		r = set_up_vault(manager, &inherited);
	if (r == 0)
		r = set_up_collector(manager);

	if (r == 0)
		r = set_up_server(manager, TAKE_FD(socket_fd));
	if (r < 0)
		return r;
	*ret = TAKE_PTR(manager);
	return 0;
}

int manager_run(struct manager *manager)
{
	int r;

	journal_start(&manager->saved.state.info, manager->stats.system.release, manager->saved.resumed);
	r = collector_start(manager->collector);
	if (r < 0)
		return r;
	r = stacks_start(&manager->stacks, manager->event, &manager->settings, &manager->journal,
	                 &manager->stats.watch);
	if (r < 0)
		return r;
	/* Loading went through the kernel's whole BTF. */
	malloc_trim(0);
	update_status_line(manager);
	sd_notify(false, "READY=1");

	r = sd_event_loop(manager->event);
	sd_notify(false, "STOPPING=1");
	summarize(manager);
	recovery_flush(manager->recovery);
	return r < 0 ? log_error_errno(r, "The event loop failed: %m") : 0;
}

void manager_free(struct manager *manager)
{
	if (!manager)
		return;
	if (manager->owns_socket_path)
		unlink(manager->settings.socket);
	varlink_server_free(manager->server);
	vault_feed_done(&manager->vault_feed);
	recovery_free(manager->recovery);

	stacks_done(&manager->stacks);
	collector_free(manager->collector);
	model_done(&manager->model);
	handover_done(&manager->saved);
	sd_event_source_disable_unref(manager->summary_timer);
	sd_event_unref(manager->event);
	free(manager);
}
