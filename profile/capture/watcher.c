/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/capture/watcher.h"

#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include "lib/boot.h"
#include "lib/clock.h"
#include "lib/log.h"
#include "profile/capture/processes.h"
#include "profile/repair/host.h"

#define TICK_MS 100
/* This bounds our wake-ups on a busy machine. */
#define BATCH_PAUSE_US 500
#define CLOCK_TICKS 100
#define VISIBLE_TICKS 100
/* perf lists the running processes some time after its start, and nothing tells us when. */
#define LISTING_TICKS 300
/* After `record` was killed, perf has this long to end. */
#define ORPHAN_TICKS 50
/* The next part may still need what is this much older than its first record. */
#define RELEASE_MARGIN_NS ((uint64_t)(3 * NS_PER_SECOND))
/* Nobody knows how large the recording will be, nor yet whether the files that we copy have samples. */
#define ROOM_FOR_PERF_BYTES (UINT64_C(512) << 20)
/* Once only this share of that is left, copies give way. */
#define TIGHT_DIVISOR 4
/* Those that are open only during a job, and the lane's own. */
#define DESCRIPTORS_PER_LANE 4

enum watched_descriptor {
	POLL_SOCKET,
	POLL_SIDEBAND,
	POLL_LANES,
	POLL_SIGNALS,
	POLL_PERF,
	POLL_COUNT,
};

struct watcher {
	const struct watcher_config *config;
	struct capture_context context;
	struct watched_processes processes;
	struct sideband *sideband; /* NULL once perf has ended */
	struct pollfd polled[POLL_COUNT];
	struct index_entry header;
	uint64_t room_for_perf;
	bool shares_disk; /* the cache is on the recording's */
	int64_t boot_ns;  /* when the clock was last read */

	uint64_t ticks, orphaned_tick;
	bool started, catching_up, orphaned;
};

/* A thread that hangs keeps our descriptors open, and whoever reads `record`'s messages would wait for it. */
static _Noreturn void leave(struct watcher *watcher, int status)
{
	index_unlock(&watcher->context.index);
	close(STDERR_FILENO);
	closep(&watcher->polled[POLL_SOCKET].fd);
	_exit(status);
}

static void reply(const struct watcher *watcher, enum watcher_message_type type)
{
	const struct watcher_message message = {
		.type = type,
		.value = watcher->header.header.event,
		.files_left = watcher->context.waiting_files,
		.bytes_left = watcher->context.waiting_bytes,
		.bytes_done = watcher->context.lanes ? lanes_bytes_done(watcher->context.lanes) : 0,
	};

	(void)send(watcher->polled[POLL_SOCKET].fd, &message, sizeof(message),
	           MSG_NOSIGNAL | (type == WATCHER_PROGRESS ? MSG_DONTWAIT : 0));
}

/* A delay makes a reading too early, so the latest of a few is the best. */
static void read_clock(struct watcher *watcher)
{
	int64_t best = INT64_MIN, zero;
	int clock = watcher->config->target.clock;

	for (int i = 0; i < 2; i++) {
		zero = now_ns(CLOCK_REALTIME);
		if (clock >= 0)
			zero -= now_ns(clock);
		else if (host_clock_zero(clock, &zero) < 0)
			zero -= now_ns(CLOCK_MONOTONIC);
		best = MAX(best, zero);
	}
	watcher->context.clock_zero_ns = best;
	watcher->boot_ns = boot_time_ns();
}

static uint64_t recording_now(const struct watcher *watcher)
{
	return (uint64_t)(now_ns(CLOCK_REALTIME) - watcher->context.clock_zero_ns);
}

/* The repair writes the recording once more, beside what perf has written by then. */
static void leave_room(struct watcher *watcher)
{
	struct cache *cache = watcher->context.cache;
	struct stat status = {};
	struct statvfs disk;

	(void)stat(watcher->config->output.path, &status);
	cache_leave_room(cache, watcher->config->output.path,
	                 watcher->room_for_perf + 2 * (uint64_t)status.st_size);
	if (watcher->shares_disk && fstatvfs(watcher->config->run->directory, &disk) == 0)
		versions_free_room(&watcher->processes.seen.versions,
		                   (int64_t)(watcher->room_for_perf / TIGHT_DIVISOR) + status.st_size -
		                           (int64_t)(disk.f_bavail * disk.f_frsize));
}

static void drain(struct watcher *watcher)
{
	if (!watcher->sideband ||
	    !sideband_drain(watcher->sideband, processes_take_record, &watcher->processes))
		return;
	processes_doubt(&watcher->processes);
	watcher->header.header.lossy = true;
	index_put_header(&watcher->context.index, &watcher->header);
}

static void note_event(struct watcher *watcher, uint64_t event)
{
	if (event == 0 || watcher->header.header.event != 0)
		return;
	watcher->header.header.event = event;
	index_put_header(&watcher->context.index, &watcher->header);
}

/* We cannot see the files of a perf that has ended, has more rights than we, or is a script's child. */
static void find_event(struct watcher *watcher)
{
	bool visible = watcher->sideband && watcher->ticks < VISIBLE_TICKS;

	if (watcher->header.header.event == 0 && !watcher->config->output_is_stream)
		note_event(watcher, perf_output_find_event(&watcher->config->output,
		                                           visible ? (pid_t)watcher->processes.perf_pid : 0));
}

static void catch_up(struct watcher *watcher, bool whole_file)
{
	drain(watcher);
	find_event(watcher);
	leave_room(watcher);
	if (whole_file)
		processes_mark(&watcher->processes, true);
	jit_maps_refresh(&watcher->processes.jits, whole_file);
	seen_files_probe(&watcher->processes.seen);
	lanes_begin_round(watcher->context.lanes);
	watcher->catching_up = true;
}

static void caught_up(struct watcher *watcher)
{
	processes_tick(&watcher->processes, recording_now(watcher));
	seen_files_mark_unreachable(&watcher->processes.seen);
	if (watcher->orphaned && !watcher->sideband)
		leave(watcher, EXIT_SUCCESS);
	watcher->catching_up = false;
	index_unlock(&watcher->context.index);
	reply(watcher, WATCHER_DONE);
}

/* The signals so far were meant for perf. A later one means that the user will not wait for the copies. */
static void stop_watching(struct watcher *watcher)
{
	struct signalfd_siginfo info;

	if (!watcher->sideband)
		return;
	drain(watcher);
	sideband_free(TAKE_PTR(watcher->sideband));
	watcher->polled[POLL_SIDEBAND].fd = watcher->polled[POLL_PERF].fd = -1;
	while (read(watcher->polled[POLL_SIGNALS].fd, &info, sizeof(info)) > 0)
		;
	watcher->polled[POLL_SIGNALS].events = POLLIN;
}

static void list_process(uint32_t pid, bool named, void *processes)
{
	processes_list(processes, pid, named);
}

static void start_watching(struct watcher *watcher, pid_t perf)
{
	watcher->started = true;
	watcher->processes.perf_pid = (uint32_t)perf;
	watcher->polled[POLL_SIDEBAND].events = POLLIN;
	watcher->polled[POLL_PERF].fd = (int)syscall(SYS_pidfd_open, perf, 0);
	watcher->polled[POLL_PERF].events = POLLIN;
	perf_target_visit(&watcher->config->target, list_process, &watcher->processes);
}

static void release(struct watcher *watcher, uint64_t time)
{
	time -= MIN(time, RELEASE_MARGIN_NS);
	jit_maps_release(&watcher->processes.jits, time);
	seen_files_release(&watcher->processes.seen, time);
	index_release(&watcher->context.index, time);
}

/* perf ends when `record` is killed. We finish the copies, and a `fix --cache` waits for them at the lock. */
static void become_orphan(struct watcher *watcher)
{
	if (!watcher->started || watcher->config->run->directory < 0)
		leave(watcher, EXIT_SUCCESS);
	close(TAKE_FD(watcher->polled[POLL_SOCKET].fd));
	index_lock(&watcher->context.index);
	watcher->orphaned = true;
	watcher->orphaned_tick = watcher->ticks;
	find_event(watcher);
	if (!watcher->sideband)
		catch_up(watcher, true);
}

static void take_message(struct watcher *watcher)
{
	struct watcher_message message;

	if (recv(watcher->polled[POLL_SOCKET].fd, &message, sizeof(message), 0) != sizeof(message)) {
		become_orphan(watcher);
		return;
	}
	switch (message.type) {
	case WATCHER_PERF_STARTED:
		start_watching(watcher, (pid_t)message.value);
		break;
	case WATCHER_EVENT:
		note_event(watcher, message.value);
		break;
	case WATCHER_PART_ENDED:
		drain(watcher);
		processes_mark(&watcher->processes, true);
		break;
	case WATCHER_PERF_ENDED:
		stop_watching(watcher);
		break;
	case WATCHER_CATCH_UP:
		catch_up(watcher, message.value);
		break;
	case WATCHER_RELEASE:
		release(watcher, message.value);
		break;
	case WATCHER_CACHE_TRIMMED:
		processes_copy_again(&watcher->processes);
		break;
	default:
		leave(watcher, EXIT_SUCCESS);
	}
}

static void tick(struct watcher *watcher)
{
	const struct perf_target *target = &watcher->config->target;

	watcher->ticks++;
	lanes_tick(watcher->context.lanes);
	if (watcher->catching_up && !watcher->orphaned)
		reply(watcher, WATCHER_PROGRESS);
	if (!watcher->started || !watcher->sideband)
		return;

	if (watcher->ticks % CLOCK_TICKS == 0 || llabs(boot_time_ns() - watcher->boot_ns) > NS_PER_MS)
		read_clock(watcher);
	find_event(watcher);
	leave_room(watcher);
	drain(watcher);
	if (watcher->ticks < LISTING_TICKS && (target->everything || target->tasks))
		processes_mark(&watcher->processes, false);
	processes_tick(&watcher->processes, recording_now(watcher));
	jit_maps_refresh(&watcher->processes.jits, false);
}

static void handle_events(struct watcher *watcher)
{
	const struct pollfd *polled = watcher->polled;
	bool perf_ended = polled[POLL_PERF].revents ||
	                  (watcher->orphaned && watcher->ticks > watcher->orphaned_tick + ORPHAN_TICKS);

	if (polled[POLL_SIGNALS].revents)
		leave(watcher, EXIT_FAILURE);
	if (polled[POLL_SIDEBAND].revents)
		drain(watcher);
	if (polled[POLL_LANES].revents)
		lanes_collect(watcher->context.lanes);
	if (polled[POLL_SOCKET].revents)
		take_message(watcher);
	if (perf_ended && watcher->sideband) {
		stop_watching(watcher);
		if (watcher->orphaned)
			catch_up(watcher, true);
	}
	if (watcher->catching_up && !lanes_have_earlier_jobs(watcher->context.lanes))
		caught_up(watcher);
}

static void measure_disk(struct watcher *watcher)
{
	_cleanup_free_ char *copy = strdup(watcher->config->output.path);
	struct statvfs disk, cache_disk;

	if (!copy || statvfs(dirname(copy), &disk) < 0)
		return;
	watcher->room_for_perf = MIN(ROOM_FOR_PERF_BYTES, (uint64_t)disk.f_bavail * disk.f_frsize / 2);
	watcher->shares_disk = fstatvfs(watcher->config->run->directory, &cache_disk) == 0 &&
	                       cache_disk.f_blocks == disk.f_blocks;
}

static int prepare(struct watcher *watcher)
{
	const struct watcher_config *config = watcher->config;
	struct capture_context *context = &watcher->context;
	struct rlimit limit;
	sigset_t endings;
	long spare;
	int r;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		(void)setrlimit(RLIMIT_NOFILE,
		                &(struct rlimit){.rlim_cur = limit.rlim_max, .rlim_max = limit.rlim_max});
	read_clock(watcher);
	r = sideband_open(&config->target, config->recorder, &watcher->sideband);
	if (r >= 0)
		r = lanes_new(&context->lanes);
	if (r >= 0)
		r = processes_init(&watcher->processes, context, recording_now(watcher));
	if (r < 0)
		return r;
	watcher->processes.recorder_pid = (uint32_t)config->recorder;
	spare = MIN(sysconf(_SC_OPEN_MAX), 1 << 16) - (long)sideband_count_descriptors(watcher->sideband);
	context->descriptor_budget = (int)MAX(spare - (long)MAX_LANES * DESCRIPTORS_PER_LANE, spare / 4);
	measure_disk(watcher);
	leave_room(watcher);

	sigemptyset(&endings);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGTERM);
	watcher->polled[POLL_SIGNALS].fd = signalfd(-1, &endings, SFD_CLOEXEC | SFD_NONBLOCK);
	watcher->polled[POLL_SIDEBAND].fd = sideband_fd(watcher->sideband);
	watcher->polled[POLL_LANES] = (struct pollfd){.fd = lanes_fd(context->lanes), .events = POLLIN};

	watcher->header.from = watcher->processes.start;
	watcher->header.header.lossy = !sideband_is_complete(watcher->sideband);
	index_put_header(&context->index, &watcher->header);
	return 0;
}

void watcher_run(const struct watcher_config *config, int socket)
{
	/* The lanes' threads use it until the process is gone. */
	static struct watcher watcher;
	int64_t next_tick_ns = 0;
	int r;

	watcher = (struct watcher){
		.config = config,
		.context = {.cache = config->cache, .run = config->run, .index.fd = config->run->index},
		.polled = {[POLL_SOCKET] = {.fd = socket, .events = POLLIN}, [POLL_PERF].fd = -1},
		.header = {.kind = INDEX_HEADER,
	                   .header = {.format = INDEX_FORMAT,
	                              .clock = config->target.clock,
	                              .boot = boot_id_current()}},
	};
	r = prepare(&watcher);
	if (r < 0) {
		log_warning_errno(r, "Cannot prepare to watch the recording: %m");
		leave(&watcher, EXIT_FAILURE);
	}
	reply(&watcher, WATCHER_DONE);

	for (;;) {
		int64_t now = now_ns(CLOCK_MONOTONIC);

		if (now >= next_tick_ns) {
			tick(&watcher);
			next_tick_ns = now + TICK_MS * NS_PER_MS;
		}
		if (!watcher.orphaned)
			index_unlock(&watcher.context.index);
		if (watcher.polled[POLL_SIDEBAND].revents && !watcher.catching_up)
			usleep(BATCH_PAUSE_US);
		if (poll(watcher.polled, POLL_COUNT, (int)((next_tick_ns - now) / NS_PER_MS) + 1) >= 0)
			handle_events(&watcher);
	}
}
