/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/vault/worker.h"

#include <sched.h>
#include <signal.h>
#include <sys/wait.h>

#include "lib/clock.h"
#include "lib/descriptors.h"
#include "lib/log.h"

/* A file system that hangs can keep a killed worker from ending. */
#define MAX_UNDEAD 16
#define TIMER_ACCURACY_USEC 50000

static unsigned int undead;

static int reap(sd_event_source *source, int pidfd, uint32_t events, void *userdata)
{
	siginfo_t info;

	if (waitid(P_PIDFD, (id_t)pidfd, &info, WEXITED | WNOHANG) < 0)
		log_debug_errno(errno, "Cannot reap a worker: %m");
	sd_event_source_set_floating(source, false);
	return 0;
}

static void on_reaped(void *userdata)
{
	undead--;
}

static void reap_later(sd_event *event, int pidfd)
{
	sd_event_source *source = NULL;
	int r = sd_event_add_io(event, &source, pidfd, EPOLLIN, reap, NULL);

	if (r < 0) {
		log_debug_errno(r, "Cannot wait for a worker's end: %m");
		close(pidfd);
		return;
	}
	undead++;
	sd_event_source_set_destroy_callback(source, on_reaped);
	sd_event_source_set_io_fd_own(source, true);
	sd_event_source_set_floating(source, true);
	sd_event_source_unref(source);
}

static void end_process(struct vault_worker *worker)
{
	worker->on_readable = sd_event_source_disable_unref(worker->on_readable);
	worker->timer = sd_event_source_disable_unref(worker->timer);
	kill(worker->process.pid, SIGKILL);
	/* At idle priority it may get no time even to die, and would keep its file open. */
	if (sched_setscheduler(worker->process.pid, SCHED_BATCH, &(struct sched_param){}) < 0)
		log_debug_errno(errno, "Cannot speed up a worker's end: %m");
	close(worker->process.socket);
	reap_later(worker->event, worker->process.pidfd);
}

void vault_worker_stop(struct vault_worker *worker)
{
	if (vault_worker_runs(worker))
		end_process(worker);
}

static int watch(struct vault_worker *worker)
{
	int r = sd_event_add_io(worker->event, &worker->on_readable, worker->process.socket, EPOLLIN,
	                        worker->readable, worker->userdata);

	if (r < 0)
		return r;
	r = sd_event_add_time(worker->event, &worker->timer, CLOCK_MONOTONIC, UINT64_MAX, TIMER_ACCURACY_USEC,
	                      worker->timed_out, worker->userdata);
	if (r < 0)
		return r;
	/* If the daemon was held up, the message that came meanwhile counts. */
	return sd_event_source_set_priority(worker->timer, SD_EVENT_PRIORITY_NORMAL + 1);
}

static int start(struct vault_worker *worker, const char *protocol)
{
	int r;

	if (undead >= MAX_UNDEAD)
		return log_debug_errno(EBUSY, "Too many of the vault's workers are stuck");
	r = worker_process_start(worker->path, protocol, &worker->process);
	if (r < 0)
		return r;
	r = watch(worker);
	if (r < 0) {
		end_process(worker);
		return log_warning_errno(r, "Cannot watch the worker: %m");
	}
	return 0;
}

int vault_worker_send(struct vault_worker *worker, const char *protocol, const void *request, size_t size,
                      const int *fds, size_t n_fds)
{
	int r = vault_worker_runs(worker) ? 0 : start(worker, protocol);

	if (r < 0)
		return r;
	r = send_with_fds(worker->process.socket, request, size, fds, n_fds, MSG_DONTWAIT);
	if (r < 0) {
		end_process(worker);
		return log_warning_errno(r, "Cannot reach the worker: %m");
	}
	return 0;
}

void vault_worker_allow(struct vault_worker *worker, uint64_t usec)
{
	if (!vault_worker_runs(worker))
		return;
	sd_event_source_set_time(worker->timer, (uint64_t)now_ns(CLOCK_MONOTONIC) / NS_PER_USEC + usec);
	sd_event_source_set_enabled(worker->timer, SD_EVENT_ONESHOT);
}

void vault_worker_pause(struct vault_worker *worker, bool paused)
{
	if (!vault_worker_runs(worker))
		return;
	sd_event_source_set_enabled(worker->on_readable, paused ? SD_EVENT_OFF : SD_EVENT_ON);
	sd_event_source_set_enabled(worker->timer, paused ? SD_EVENT_OFF : SD_EVENT_ONESHOT);
}
