/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/shared/worker-process.h"

#include <assert.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "include/worker.h"
#include "lib/clock.h"
#include "lib/log.h"

#define MAX_KILLED 16
#define MESSAGES_PER_TURN 64
#define TIMER_ACCURACY_USEC 25000

struct killed_worker {
	LIST_ENTRY(killed_worker) link;
	struct worker_client *client;
	sd_event_source *child;
};

/* The child gets `socket` and the standard outputs, and no other descriptor. */
static int spawn(const char *path, const char *protocol, int socket, pid_t *ret)
{
	char *arguments[] = {WORKER_NAME, (char *)protocol, NULL};
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t stop_signals;
	int r;

	/* systemd and a terminal signal us all at once, but the daemon needs its workers to the last. */
	sigemptyset(&stop_signals);
	sigaddset(&stop_signals, SIGTERM);
	sigaddset(&stop_signals, SIGINT);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &stop_signals);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);

	r = posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
	if (r == 0)
		r = posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
	if (r == 0)
		r = posix_spawn(ret, path, &actions, &attributes, arguments, environ);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return -r;
}

int worker_spawn(const char *path, const char *protocol, pid_t *ret_pid)
{
	_cleanup_close_ int ours = -1, theirs = -1;
	int pair[2], r;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return log_warning_errno(errno, "Cannot make a socket for the worker: %m");
	ours = pair[0];
	theirs = pair[1];

	path = path ?: LIBEXECDIR "/" WORKER_NAME;
	r = spawn(path, protocol, theirs, ret_pid);
	return r < 0 ? log_warning_errno(r, "Cannot start %s: %m", path) : TAKE_FD(ours);
}

static void killed_worker_free(struct killed_worker *killed)
{
	LIST_REMOVE(killed, link);
	killed->client->n_killed--;
	sd_event_source_disable_unref(killed->child);
	free(killed);
}

static int on_child_ended(sd_event_source *source, const siginfo_t *info, void *userdata)
{
	struct worker_client *client = ((struct killed_worker *)userdata)->client;

	/* sd-event would reap it only through a source that is still there afterwards. */
	(void)waitpid(info->si_pid, NULL, WNOHANG);
	killed_worker_free(userdata);
	if (client->reaped)
		client->reaped(client->userdata);
	return 0;
}

static int reap_later(struct worker_client *client)
{
	_cleanup_free_ struct killed_worker *killed = calloc(1, sizeof(*killed));
	sigset_t child;
	int r;

	if (!killed)
		return -ENOMEM;
	/* sd-event insists on this, although it waits on a pidfd. */
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	pthread_sigmask(SIG_BLOCK, &child, NULL);
	r = sd_event_add_child(client->event, &killed->child, client->pid, WEXITED, on_child_ended, killed);
	if (r < 0)
		return r;
	killed->client = client;
	client->n_killed++;
	LIST_INSERT_HEAD(&client->killed, killed, link);
	TAKE_PTR(killed);
	return 0;
}

void worker_client_stop(struct worker_client *client)
{
	int r;

	if (client->pid == 0)
		return;
	client->socket = sd_event_source_disable_unref(client->socket);
	client->timer = sd_event_source_disable_unref(client->timer);
	client->paused = false;
	kill(client->pid, SIGKILL);
	/* At idle priority it may get no time even to die, and would keep its file open. */
	(void)sched_setscheduler(client->pid, SCHED_BATCH, &(struct sched_param){});
	r = reap_later(client);
	if (r < 0)
		log_debug_errno(r, "Cannot wait for a worker's end: %m");
	client->pid = 0;
}

void worker_client_done(struct worker_client *client)
{
	worker_client_stop(client);
	for (struct killed_worker *killed = LIST_FIRST(&client->killed), *next; killed; killed = next) {
		next = LIST_NEXT(killed, link);
		killed_worker_free(killed);
	}
}

/* Returns 0, -EAGAIN if there is none, or why the worker is lost. */
static int take_message(struct worker_client *client, int socket)
{
	_Alignas(8) char message[WORKER_MAX_MESSAGE + 1];
	int fds[MAX_PASSED_FDS], r;
	ssize_t size =
		receive_with_fds(socket, message, WORKER_MAX_MESSAGE, fds, MAX_PASSED_FDS, MSG_DONTWAIT);

	if (size > 0 && size <= WORKER_MAX_MESSAGE) {
		message[size] = '\0';
		r = client->received(client->userdata, message, (size_t)size, fds);
	} else {
		r = size < 0 ? (int)size : size == 0 ? -EPIPE : -EBADMSG;
	}
	for (size_t i = 0; i < MAX_PASSED_FDS; i++)
		closep(&fds[i]);
	return r;
}

/* The end of a process shows here too, after all that it has sent. */
static int on_socket(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	struct worker_client *client = userdata;
	int r = events & EPOLLOUT ? client->writable(client->userdata) : 0;

	for (int i = 0; r == 0 && i < MESSAGES_PER_TURN && client->socket == source && !client->paused; i++)
		r = take_message(client, fd);
	if (r < 0 && r != -EAGAIN) {
		worker_client_stop(client);
		client->lost(client->userdata, r);
	}
	return 0;
}

static int on_timer(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct worker_client *client = userdata;

	client->timed_out(client->userdata);
	return 0;
}

static int watch(struct worker_client *client, int socket)
{
	int r = sd_event_add_io(client->event, &client->socket, socket, EPOLLIN, on_socket, client);

	if (r < 0) {
		close(socket);
		return r;
	}
	sd_event_source_set_io_fd_own(client->socket, true);
	r = sd_event_add_time(client->event, &client->timer, CLOCK_MONOTONIC, UINT64_MAX, TIMER_ACCURACY_USEC,
	                      on_timer, client);
	/* If the daemon was held up, the message that came meanwhile counts. */
	return r < 0 ? r : sd_event_source_set_priority(client->timer, SD_EVENT_PRIORITY_NORMAL + 1);
}

static int start(struct worker_client *client)
{
	int r;

	assert(client->received && client->lost);
	if (worker_client_runs(client))
		return 0;
	if (client->n_killed >= MAX_KILLED)
		return log_debug_errno(EBUSY, "Too many workers are stuck");
	r = worker_spawn(client->path, client->protocol, &client->pid);
	if (r < 0)
		return r;
	r = watch(client, r);
	if (r < 0) {
		worker_client_stop(client);
		return log_warning_errno(r, "Cannot watch the worker: %m");
	}
	return 0;
}

int worker_client_send(struct worker_client *client, const void *message, size_t size, const int *fds,
                       size_t n_fds)
{
	int r = start(client);

	if (r < 0)
		return r;
	r = send_with_fds(sd_event_source_get_io_fd(client->socket), message, size, fds, n_fds, MSG_DONTWAIT);
	/* A worker that has died is about to be lost, like one that dies a moment later. */
	return r >= 0 || r == -EPIPE || r == -ECONNRESET ? 0 : r;
}

void worker_client_allow(struct worker_client *client, uint64_t usec)
{
	if (!worker_client_runs(client))
		return;
	sd_event_source_set_time(client->timer, (uint64_t)now_ns(CLOCK_MONOTONIC) / NS_PER_USEC + usec);
	sd_event_source_set_enabled(client->timer, client->paused ? SD_EVENT_OFF : SD_EVENT_ONESHOT);
}

void worker_client_pause(struct worker_client *client, bool paused)
{
	if (!worker_client_runs(client))
		return;
	client->paused = paused;
	sd_event_source_set_enabled(client->socket, paused ? SD_EVENT_OFF : SD_EVENT_ON);
	sd_event_source_set_enabled(client->timer, paused ? SD_EVENT_OFF : SD_EVENT_ONESHOT);
}

void worker_client_want_room(struct worker_client *client, bool wanted)
{
	if (worker_client_runs(client))
		sd_event_source_set_io_events(client->socket, wanted ? EPOLLIN | EPOLLOUT : EPOLLIN);
}
