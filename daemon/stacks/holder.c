/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/stacks/holder.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include "daemon/shared/worker-process.h"
#include "lib/array.h"
#include "lib/clock.h"
#include "lib/log.h"

#define REPLIES_PER_TURN 64
/* A holder that cannot start, or keeps dying, is tried no more often than this. */
#define RESTART_NS (5 * NS_PER_SECOND)

struct ticket {
	bool is_out;
	uint64_t frames;
	struct stack_sample sample;
};

struct stack_holder {
	sd_event *event;
	struct hold_settings settings;
	struct stack_holder_hooks hooks;

	sd_event_source *socket; /* NULL while there is no process */
	int64_t no_start_before_ns;
	int64_t started_ns;
	uint32_t held_files;

	struct hold_key *to_resume;
	size_t resume_count, resume_room;
	struct ticket tickets[HOLD_MAX_TICKETS];
};

static const struct hold_finding unexplained = {.cause = CAUSE_OTHER};

static int send_request(const struct stack_holder *holder, const struct hold_request *request)
{
	int fd = sd_event_source_get_io_fd(holder->socket);

	return send(fd, request, sizeof(*request), MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

static void close_ticket(struct stack_holder *holder, struct ticket *ticket,
                         const struct hold_finding *finding)
{
	ticket->is_out = false;
	holder->hooks.explained(holder->hooks.userdata, &ticket->sample, ticket->frames, finding);
}

void stack_holder_stop(struct stack_holder *holder)
{
	holder->socket = sd_event_source_disable_unref(holder->socket);
	holder->held_files = 0;
	holder->resume_count = 0;
	for (size_t i = 0; i < HOLD_MAX_TICKETS; i++)
		if (holder->tickets[i].is_out)
			close_ticket(holder, &holder->tickets[i], &unexplained);
}

/* The holder reads untrusted files, so what it says is checked too. */
static bool is_valid(const struct stack_holder *holder, const struct hold_reply *reply)
{
	const struct hold_finding *finding = &reply->finding;

	if (reply->ticket != HOLD_NO_TICKET &&
	    (reply->ticket >= HOLD_MAX_TICKETS || !holder->tickets[reply->ticket].is_out))
		return false;
	return (unsigned int)finding->cause < CAUSE_COUNT && (unsigned int)finding->reason < REASON_COUNT &&
	       finding->id.size <= BUILD_ID_MAX && finding->path[HOLD_PATH_SIZE - 1] == '\0';
}

/* Returns 0, or a negative errno if the process is of no more use. */
static int take_replies(struct stack_holder *holder, int fd)
{
	for (int i = 0; i < REPLIES_PER_TURN; i++) {
		struct hold_reply reply;
		ssize_t size = recv(fd, &reply, sizeof(reply), MSG_DONTWAIT);

		if (size < 0)
			return errno == EAGAIN ? 0 : -errno;
		if (size == 0)
			return -EPIPE;
		if (size != sizeof(reply) || !is_valid(holder, &reply))
			return -EBADMSG;

		holder->held_files = reply.held_files;
		if (reply.ticket == HOLD_NO_TICKET)
			holder->hooks.held(holder->hooks.userdata, &reply.finding.file, reply.finding.held);
		else
			close_ticket(holder, &holder->tickets[reply.ticket], &reply.finding);
	}
	return 0;
}

static int send_resumes(struct stack_holder *holder)
{
	for (; holder->resume_count > 0; holder->resume_count--) {
		struct hold_request request = {HOLD_RESUME,
		                               .file = holder->to_resume[holder->resume_count - 1]};
		int r = send_request(holder, &request);

		if (r < 0)
			return r == -EAGAIN ? 0 : r;
	}
	return sd_event_source_set_io_events(holder->socket, EPOLLIN);
}

static int on_socket(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	struct stack_holder *holder = userdata;
	int r = take_replies(holder, fd);

	if (r >= 0 && (events & EPOLLOUT))
		r = send_resumes(holder);
	if (r >= 0)
		return 0;
	log_warning_errno(r, "Lost the worker that holds headers in memory: %m");
	holder->no_start_before_ns = holder->started_ns + RESTART_NS;
	stack_holder_stop(holder);
	holder->hooks.died(holder->hooks.userdata);
	return 0;
}

static int on_exit_of_process(sd_event_source *source, int pidfd, uint32_t events, void *userdata)
{
	siginfo_t info;

	if (waitid(P_PIDFD, (id_t)pidfd, &info, WEXITED | WNOHANG) < 0)
		log_debug_errno(errno, "Cannot reap the holder: %m");
	/* The loop has the only reference, and this drops it. */
	sd_event_source_set_floating(source, false);
	return 0;
}

/* The source takes over `fd`, also if this fails. */
static int watch_fd(struct stack_holder *holder, int fd, sd_event_io_handler_t handler, sd_event_source **ret)
{
	int r = sd_event_add_io(holder->event, ret, fd, EPOLLIN, handler, holder);

	if (r < 0) {
		close(fd);
		return log_warning_errno(r, "Cannot watch the worker that holds headers in memory: %m");
	}
	return sd_event_source_set_io_fd_own(*ret, true);
}

/* A process on a hung file system may take any time to end, so the loop reaps it whenever it does. */
static void reap_later(struct stack_holder *holder, int pidfd)
{
	sd_event_source *source;

	if (watch_fd(holder, pidfd, on_exit_of_process, &source) < 0)
		return;
	sd_event_source_set_floating(source, true);
	sd_event_source_unref(source);
}

static int start(struct stack_holder *holder)
{
	struct worker_process process;
	int r;

	if (holder->socket)
		return 0;
	if (now_ns(CLOCK_MONOTONIC) < holder->no_start_before_ns)
		return -EAGAIN;
	holder->started_ns = now_ns(CLOCK_MONOTONIC);
	r = worker_process_start(NULL, HOLD_PROTOCOL, &process);
	if (r < 0) {
		holder->no_start_before_ns = holder->started_ns + RESTART_NS;
		return r;
	}
	reap_later(holder, process.pidfd);
	r = watch_fd(holder, process.socket, on_socket, &holder->socket);
	if (r < 0)
		return r;
	return send_request(holder, &(struct hold_request){HOLD_CONFIGURE, .settings = holder->settings});
}

static int send_frame(struct stack_holder *holder, const struct stack_sample *sample, uint64_t frames)
{
	struct hold_request request = {
		HOLD_EXPLAIN,
		.frame = {0, sample->pid, sample->program, sample->address, (int64_t)sample->time_ns},
	};
	int r = start(holder);

	if (r < 0)
		return r;
	while (holder->tickets[request.frame.ticket].is_out)
		if (++request.frame.ticket == HOLD_MAX_TICKETS)
			return -ENOBUFS;
	r = send_request(holder, &request);
	if (r < 0)
		return r;
	holder->tickets[request.frame.ticket] = (struct ticket){true, frames, *sample};
	return 0;
}

void stack_holder_explain(struct stack_holder *holder, const struct stack_sample *sample, uint64_t frames)
{
	int r = send_frame(holder, sample, frames);

	if (r < 0) {
		log_debug_errno(r, "Cannot ask why a frame had no build ID: %m");
		holder->hooks.explained(holder->hooks.userdata, sample, frames, &unexplained);
	}
}

static int queue_resume(struct stack_holder *holder, const struct hold_key *file)
{
	int r = start(holder);

	if (r < 0)
		return r;
	if (!ARRAY_RESERVE(holder->to_resume, holder->resume_room, holder->resume_count + 1))
		return -ENOMEM;
	holder->to_resume[holder->resume_count++] = *file;
	return sd_event_source_set_io_events(holder->socket, EPOLLIN | EPOLLOUT);
}

void stack_holder_resume(struct stack_holder *holder, const struct hold_key *file)
{
	int r = queue_resume(holder, file);

	if (r < 0)
		log_debug_errno(r, "Cannot hold a header again before its frames fail: %m");
}

uint32_t stack_holder_count(const struct stack_holder *holder)
{
	return holder->held_files;
}

struct stack_holder *stack_holder_new(sd_event *event, const struct hold_settings *settings,
                                      const struct stack_holder_hooks *hooks)
{
	struct stack_holder *holder = calloc(1, sizeof(*holder));

	if (!holder)
		return NULL;
	holder->event = event;
	holder->settings = *settings;
	holder->hooks = *hooks;
	return holder;
}

void stack_holder_free(struct stack_holder *holder)
{
	if (!holder)
		return;
	sd_event_source_disable_unref(holder->socket);
	free(holder->to_resume);
	free(holder);
}
