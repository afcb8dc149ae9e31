/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/stacks/holder.h"

#include "daemon/shared/worker-process.h"
#include "lib/array.h"
#include "lib/clock.h"
#include "lib/log.h"

/* A holder that cannot start, or keeps dying, is tried no more often than this. */
#define RESTART_NS (5 * NS_PER_SECOND)

struct hold_ticket {
	bool is_out;
	uint64_t frames;
	struct stack_sample sample;
};

struct stack_holder {
	struct hold_settings settings;
	struct stack_holder_hooks hooks;

	struct worker_client worker;
	int64_t no_start_before_ns;
	int64_t started_ns;
	uint32_t held_files;

	struct hold_key *to_resume;
	size_t resume_count, resume_room;
	struct hold_ticket tickets[HOLD_MAX_TICKETS];
};

static const struct hold_finding unexplained = {.cause = CAUSE_OTHER};

static int send_request(struct stack_holder *holder, const struct hold_request *request)
{
	return worker_client_send(&holder->worker, request, sizeof(*request), NULL, 0);
}

static void close_ticket(struct stack_holder *holder, struct hold_ticket *ticket,
                         const struct hold_finding *finding)
{
	ticket->is_out = false;
	holder->hooks.explained(holder->hooks.userdata, &ticket->sample, ticket->frames, finding);
}

void stack_holder_stop(struct stack_holder *holder)
{
	worker_client_stop(&holder->worker);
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

static int on_reply(void *userdata, const void *message, size_t size, int fds[MAX_PASSED_FDS])
{
	const struct hold_reply *reply = message;
	struct stack_holder *holder = userdata;

	if (size != sizeof(*reply) || !is_valid(holder, reply))
		return -EBADMSG;
	holder->held_files = reply->held_files;
	if (reply->ticket == HOLD_NO_TICKET)
		holder->hooks.held(holder->hooks.userdata, &reply->finding.file, reply->finding.held);
	else
		close_ticket(holder, &holder->tickets[reply->ticket], &reply->finding);
	return 0;
}

static int send_resumes(void *userdata)
{
	struct stack_holder *holder = userdata;

	for (; holder->resume_count > 0; holder->resume_count--) {
		const struct hold_request request = {.kind = HOLD_RESUME,
		                                     .file = holder->to_resume[holder->resume_count - 1]};
		int r = send_request(holder, &request);

		if (r < 0)
			return r == -EAGAIN ? 0 : r;
	}
	worker_client_want_room(&holder->worker, false);
	return 0;
}

static void on_lost(void *userdata, int error)
{
	struct stack_holder *holder = userdata;

	log_warning_errno(error, "Lost the worker that holds headers in memory: %m");
	holder->no_start_before_ns = holder->started_ns + RESTART_NS;
	stack_holder_stop(holder);
	holder->hooks.died(holder->hooks.userdata);
}

static int start(struct stack_holder *holder)
{
	int r;

	if (worker_client_runs(&holder->worker))
		return 0;
	if (now_ns(CLOCK_MONOTONIC) < holder->no_start_before_ns)
		return -EAGAIN;
	holder->started_ns = now_ns(CLOCK_MONOTONIC);
	r = send_request(holder,
	                 &(struct hold_request){.kind = HOLD_CONFIGURE, .settings = holder->settings});
	if (r < 0)
		holder->no_start_before_ns = holder->started_ns + RESTART_NS;
	return r;
}

static int send_frame(struct stack_holder *holder, const struct stack_sample *sample, uint64_t frames)
{
	struct hold_request request = {
		.kind = HOLD_EXPLAIN,
		.frame = {.pid = sample->pid,
	                  .program = sample->program,
	                  .address = sample->address,
	                  .time_ns = (int64_t)sample->time_ns},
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
	holder->tickets[request.frame.ticket] =
		(struct hold_ticket){.is_out = true, .frames = frames, .sample = *sample};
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
	worker_client_want_room(&holder->worker, true);
	return 0;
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
	holder->worker = (struct worker_client){
		.event = event,
		.protocol = HOLD_PROTOCOL,
		.received = on_reply,
		.lost = on_lost,
		.writable = send_resumes,
		.userdata = holder,
	};
	holder->settings = *settings;
	holder->hooks = *hooks;
	return holder;
}

void stack_holder_free(struct stack_holder *holder)
{
	if (!holder)
		return;
	worker_client_done(&holder->worker);
	free(holder->to_resume);
	free(holder);
}
