/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/capture/lanes.h"

#include <assert.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include "lib/fileid/proc.h"
#include "lib/log.h"

#define HUNG_TICKS 100
#define IDLE_TICKS 10

struct lane {
	struct lanes *lanes;
	struct work_queue *queue; /* NULL if the lane is not in use */
	enum lane_kind kind;
	uint32_t number;
	size_t n_earlier; /* jobs from before the present round */

	atomic_bool moved; /* since the last tick. The lane's thread sets it. */
	unsigned still_ticks;
};

/* The first lane of each kind is always there, and takes the jobs for which no other can be had. */
struct lanes {
	int epoll_fd;
	uint64_t round;
	_Atomic uint64_t bytes_done;
	struct lane lanes[MAX_LANES];
};

static int lane_open(struct lanes *lanes, struct lane *lane, enum lane_kind kind, uint32_t number)
{
	_cleanup_(work_queue_freep) struct work_queue *queue = NULL;
	int r = work_queue_new(&queue);

	if (r < 0)
		return r;
	if (epoll_ctl(lanes->epoll_fd, EPOLL_CTL_ADD, work_queue_fd(queue),
	              &(struct epoll_event){.events = EPOLLIN, .data.ptr = lane}) < 0)
		return -errno;
	*lane = (struct lane){.lanes = lanes, .queue = TAKE_PTR(queue), .kind = kind, .number = number};
	return 0;
}

int lanes_new(struct lanes **ret)
{
	struct lanes *lanes = *ret = calloc(1, sizeof(*lanes));
	int r = 0;

	if (!lanes)
		return -ENOMEM;
	lanes->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (lanes->epoll_fd < 0)
		return -errno;
	for (enum lane_kind kind = 0; kind < LANE_KIND_COUNT && r >= 0; kind++)
		r = lane_open(lanes, &lanes->lanes[kind], kind, 0);
	return r;
}

static struct lane *find_lane(struct lanes *lanes, enum lane_kind kind, uint32_t number)
{
	struct lane *unused = NULL, *idle = NULL;

	for (size_t i = 0; i < MAX_LANES; i++) {
		struct lane *lane = &lanes->lanes[i];

		if (!lane->queue)
			unused = lane;
		else if (lane->kind == kind && lane->number == number)
			return lane;
		else if (i >= LANE_KIND_COUNT && work_queue_backlog(lane->queue) == 0)
			idle = lane;
	}
	if (idle) {
		idle->kind = kind;
		idle->number = number;
		return idle;
	}
	return unused && lane_open(lanes, unused, kind, number) >= 0 ? unused : &lanes->lanes[kind];
}

static void run_job(void *userdata)
{
	struct lane_job *job = userdata;

	job->run(job->userdata);
	job->lane->moved = true;
}

static void finish_job(void *userdata)
{
	struct lane_job *job = userdata;

	job->lane->n_earlier -= job->round < job->lane->lanes->round;
	job->lane->still_ticks = 0;
	job->done(job->userdata);
}

void lanes_add(struct lanes *lanes, enum lane_kind kind, uint32_t number, struct lane_job *job)
{
	struct lane *lane = find_lane(lanes, kind, number);

	assert(job->run && job->done && job->round <= lanes->round);

	if (work_queue_backlog(lane->queue) == 0)
		lane->still_ticks = 0;
	lane->n_earlier += job->round < lanes->round;
	job->lane = lane;
	job->item = (struct work_item){
		.run = run_job, .done = finish_job, .userdata = job, .account = job->background ? 2 : 1};
	work_queue_add(lane->queue, &job->item);
}

int lane_job_advance(uint64_t bytes, void *job)
{
	struct lane *lane = ((struct lane_job *)job)->lane;

	lane->moved = true;
	lane->lanes->bytes_done += bytes;
	return 0;
}

int lanes_fd(const struct lanes *lanes)
{
	return lanes->epoll_fd;
}

void lanes_collect(struct lanes *lanes)
{
	struct epoll_event ready[MAX_LANES];
	int count = epoll_wait(lanes->epoll_fd, ready, ARRAY_SIZE(ready), 0);

	for (int i = 0; i < count; i++)
		work_queue_collect(((struct lane *)ready[i].data.ptr)->queue, 0);
}

void lanes_tick(struct lanes *lanes)
{
	for (size_t i = 0; i < MAX_LANES; i++) {
		struct lane *lane = &lanes->lanes[i];

		if (!lane->queue)
			continue;
		lane->still_ticks =
			atomic_exchange(&lane->moved, false) ? 0 : MIN(lane->still_ticks + 1, HUNG_TICKS);
		if (i < LANE_KIND_COUNT || lane->still_ticks < IDLE_TICKS ||
		    work_queue_backlog(lane->queue) > 0)
			continue;
		(void)epoll_ctl(lanes->epoll_fd, EPOLL_CTL_DEL, work_queue_fd(lane->queue), NULL);
		work_queue_free(TAKE_PTR(lane->queue));
	}
}

static bool lane_hangs(const struct lane *lane)
{
	return lane->queue && lane->still_ticks == HUNG_TICKS && work_queue_backlog(lane->queue) > 0;
}

/* A search can also hang on the mount of a debug file, which says nothing of the device. */
bool lanes_device_hangs(const struct lanes *lanes, uint32_t device)
{
	for (const struct lane *lane = lanes->lanes; lane < lanes->lanes + MAX_LANES; lane++)
		if (lane->number == device && (lane->kind == LANE_LOOK || lane->kind == LANE_COPY) &&
		    lane_hangs(lane))
			return true;
	return false;
}

uint64_t lanes_round(const struct lanes *lanes)
{
	return lanes->round;
}

void lanes_begin_round(struct lanes *lanes)
{
	lanes->round++;
	for (struct lane *lane = lanes->lanes; lane < lanes->lanes + MAX_LANES; lane++)
		lane->n_earlier = lane->queue ? work_queue_backlog(lane->queue) : 0;
}

bool lanes_have_earlier_jobs(const struct lanes *lanes)
{
	for (const struct lane *lane = lanes->lanes; lane < lanes->lanes + MAX_LANES; lane++)
		if (lane->queue && lane->n_earlier > 0 && !lane_hangs(lane))
			return true;
	return false;
}

uint64_t lanes_bytes_done(const struct lanes *lanes)
{
	return lanes->bytes_done;
}

uint32_t mount_namespace_of(uint32_t pid)
{
	char path[PROC_PATH_SIZE];
	struct stat status;

	return stat(proc_path(pid, "ns/mnt", path), &status) < 0 ? 0 : (uint32_t)status.st_ino;
}
