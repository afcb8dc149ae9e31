/* SPDX-License-Identifier: GPL-2.0-only */
#include "worker/hold/hold.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "lib/clock.h"
#include "lib/log.h"
#include "worker/hold/jobs.h"
#include "worker/hold/places.h"
#include "worker/hold/search.h"

struct holder {
	struct hold_places places;
	struct hold_files files;
	struct hold_search search;
	struct hold_frame waiting[HOLD_MAX_TICKETS];
	size_t waiting_count;
	int64_t next_tick_ns;
};

static void reply(const struct hold_files *files, uint32_t ticket, const struct hold_finding *finding)
{
	const struct hold_reply message = {.ticket = ticket, .held_files = files->held, .finding = *finding};

	/* If the daemon is gone, the next read says so. */
	if (send(STDIN_FILENO, &message, sizeof(message), MSG_NOSIGNAL) < 0)
		log_debug_errno(errno, "Cannot send a reply: %m");
}

static void on_changed(const struct hold_files *files, const struct hold_finding *finding)
{
	reply(files, HOLD_NO_TICKET, finding);
}

/* Returns NULL while the frame waits for a job. */
static const struct hold_finding *explain(struct holder *holder, const struct hold_frame *frame)
{
	static const struct hold_finding other = {.cause = CAUSE_OTHER},
					 anonymous = {.cause = CAUSE_ANONYMOUS};
	const struct place *place = places_find(&holder->places, frame);
	const struct hold_finding *finding = NULL;

	if (place && place->kind != REGION_FILE)
		return place->kind == REGION_ANONYMOUS ? &anonymous : &other;
	if (place)
		finding = files_explain(&holder->files, &place->file, &place->region, frame->time_ns);
	if (finding)
		return finding;

	/* Frames that may wait for long must not use up the daemon's tickets. */
	if (lane_is_stuck(LANE_OF_PROCESS(frame->pid)) ||
	    (place && lane_is_stuck(LANE_OF_DEVICE(place->file.device))) || !jobs_have_credit(CREDIT_ANY))
		return &other;
	return NULL;
}

static void answer_frames(struct holder *holder)
{
	size_t kept = 0;

	for (size_t i = 0; i < holder->waiting_count; i++) {
		const struct hold_finding *finding = explain(holder, &holder->waiting[i]);

		if (finding)
			reply(&holder->files, holder->waiting[i].ticket, finding);
		else
			holder->waiting[kept++] = holder->waiting[i];
	}
	holder->waiting_count = kept;
}

/* Returns 1, 0 if the daemon has hung up, or an error that it has logged. */
static int take_requests(struct holder *holder)
{
	for (;;) {
		struct hold_request request;
		ssize_t size = recv(STDIN_FILENO, &request, sizeof(request), MSG_DONTWAIT);

		if (size < 0 && errno == EAGAIN)
			return 1;
		if (size == 0 || (size < 0 && errno == ECONNRESET))
			return 0;
		if (size != sizeof(request))
			return log_error_errno(size < 0 ? errno : EBADMSG, "Cannot receive a request: %m");

		if (request.kind == HOLD_CONFIGURE)
			holder->files.settings = request.settings;
		else if (request.kind == HOLD_RESUME)
			files_resume(&holder->files, &request.file);
		else if (request.kind == HOLD_EXPLAIN && holder->waiting_count < HOLD_MAX_TICKETS)
			holder->waiting[holder->waiting_count++] = request.frame;
		else
			return log_error_errno(EPROTO, "The daemon sent a request that we cannot take.");
	}
}

/* Does all that can be done now. Returns the milliseconds until there is more, or -1. */
static int take_turn(struct holder *holder)
{
	int64_t now = now_ns(CLOCK_MONOTONIC);
	int until_tick, until_dispatch;

	jobs_dispatch();
	answer_frames(holder);
	if (now >= holder->next_tick_ns) {
		holder->next_tick_ns = now + FILES_TICK_MS * NS_PER_MS;
		files_tick(&holder->files);
	}
	search_advance(&holder->search);

	until_dispatch = jobs_start();
	if (RB_EMPTY(&holder->files.tree) && holder->waiting_count == 0)
		return until_dispatch;
	until_tick = (int)((holder->next_tick_ns - now) / NS_PER_MS) + 1;
	return until_dispatch < 0 ? until_tick : MIN(until_tick, until_dispatch);
}

static void raise_memlock_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit) < 0)
		return;
	limit.rlim_cur = limit.rlim_max;
	if (setrlimit(RLIMIT_MEMLOCK, &limit) < 0)
		log_debug_errno(errno, "Cannot raise RLIMIT_MEMLOCK: %m");
}

int hold_serve(void)
{
	static struct holder holder;
	struct pollfd sources[] = {{STDIN_FILENO, POLLIN}, {jobs_init(), POLLIN}};
	int r;

	if (sources[1].fd < 0)
		return log_error_errno(sources[1].fd, "Cannot set up the jobs: %m");
	holder.files.changed = on_changed;
	holder.search.files = &holder.files;
	raise_memlock_limit();
	/* A thread that hangs would keep all our mappings alive. So we end only when we have let go. */
	prctl(PR_SET_PDEATHSIG, 0);

	while ((r = take_requests(&holder)) > 0)
		if (poll(sources, ARRAY_SIZE(sources), take_turn(&holder)) < 0)
			log_debug_errno(errno, "Cannot wait: %m");
	files_release_all(&holder.files);
	return r;
}
