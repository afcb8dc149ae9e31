/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/work-queue.h"

#include <assert.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "lib/clock.h"
#include "lib/thread.h"

TAILQ_HEAD(work_items, work_item);

/* The items of one account. A lane stays while it has items, or has had more than its turn. */
struct work_lane {
	LIST_ENTRY(work_lane) link;
	uint32_t account;
	int64_t spent_ns;
	struct work_items items;
};

struct work_queue {
	int finished_fd;
	pthread_t thread;
	bool has_thread;
	size_t backlog; /* the owner's */

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t has_work;
	LIST_HEAD(, work_lane) lanes;
	struct work_lane lane_zero;
	int64_t turn_ns; /* what the lane that ran last had spent before. A new lane starts there. */
	uint64_t last_number;
	struct work_items finished;
	bool stopping;
};

static struct work_lane *find_lane(struct work_queue *queue, uint32_t account)
{
	struct work_lane *lane;

	LIST_FOREACH(lane, &queue->lanes, link)
		if (lane->account == account)
			return lane;
	lane = calloc(1, sizeof(*lane));
	if (!lane)
		return &queue->lane_zero;
	lane->account = account;
	TAILQ_INIT(&lane->items);
	LIST_INSERT_HEAD(&queue->lanes, lane, link);
	return lane;
}

/* Also drops the lanes that are of no more use. */
static struct work_lane *choose_lane(struct work_queue *queue)
{
	const struct work_item *barrier = TAILQ_FIRST(&queue->lane_zero.items);
	struct work_lane *best = NULL, *lane, *next;

	LIST_FOREACH(lane, &queue->lanes, link) {
		const struct work_item *first = TAILQ_FIRST(&lane->items);

		if (first && (!barrier || first->number <= barrier->number) &&
		    (!best || lane->spent_ns <= best->spent_ns))
			best = lane;
	}
	for (lane = LIST_FIRST(&queue->lanes); lane; lane = next) {
		next = LIST_NEXT(lane, link);
		if (lane != &queue->lane_zero && TAILQ_EMPTY(&lane->items) &&
		    (!best || lane->spent_ns <= best->spent_ns)) {
			LIST_REMOVE(lane, link);
			free(lane);
		}
	}
	if (!best)
		queue->lane_zero.spent_ns = queue->turn_ns = 0;
	return best;
}

static void leave_lane(struct work_item *item)
{
	TAILQ_REMOVE(&item->lane->items, item, link);
	item->lane = NULL;
}

static void *run_items(void *userdata)
{
	struct work_queue *queue = userdata;

	pthread_mutex_lock(&queue->lock);
	for (;;) {
		struct work_lane *lane = choose_lane(queue);
		struct work_item *item;
		int64_t began_ns;

		if (!lane && queue->stopping)
			break;
		if (!lane) {
			pthread_cond_wait(&queue->has_work, &queue->lock);
			continue;
		}
		item = TAILQ_FIRST(&lane->items);
		leave_lane(item);
		queue->turn_ns = MAX(queue->turn_ns, lane->spent_ns);
		began_ns = now_ns(CLOCK_MONOTONIC);
		pthread_mutex_unlock(&queue->lock);

		item->run(item->userdata);

		pthread_mutex_lock(&queue->lock);
		lane->spent_ns += now_ns(CLOCK_MONOTONIC) - began_ns;
		if (TAILQ_EMPTY(&queue->finished))
			eventfd_write(queue->finished_fd, 1);
		TAILQ_INSERT_TAIL(&queue->finished, item, link);
	}
	pthread_mutex_unlock(&queue->lock);
	return NULL;
}

int work_queue_new(struct work_queue **ret)
{
	_cleanup_(work_queue_freep) struct work_queue *queue = malloc(sizeof(*queue));
	int r;

	if (!queue)
		return -ENOMEM;
	*queue = (struct work_queue){
		.finished_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.has_work = PTHREAD_COND_INITIALIZER,
		.lane_zero.items = TAILQ_HEAD_INITIALIZER(queue->lane_zero.items),
		.finished = TAILQ_HEAD_INITIALIZER(queue->finished),
	};
	if (queue->finished_fd < 0)
		return -errno;
	LIST_INSERT_HEAD(&queue->lanes, &queue->lane_zero, link);

	r = thread_start(&queue->thread, run_items, queue);
	if (r != 0)
		return -r;
	queue->has_thread = true;
	*ret = TAKE_PTR(queue);
	return 0;
}

void work_queue_free(struct work_queue *queue)
{
	if (!queue)
		return;
	while (queue->backlog > 0)
		work_queue_collect(queue, -1);

	pthread_mutex_lock(&queue->lock);
	queue->stopping = true;
	pthread_cond_signal(&queue->has_work);
	pthread_mutex_unlock(&queue->lock);
	if (queue->has_thread)
		pthread_join(queue->thread, NULL);
	closep(&queue->finished_fd);
	free(queue);
}

void work_queue_add(struct work_queue *queue, struct work_item *item)
{
	assert(item->run && item->done);

	queue->backlog++;
	pthread_mutex_lock(&queue->lock);
	item->number = ++queue->last_number;
	item->lane = find_lane(queue, item->account);
	item->lane->spent_ns = MAX(item->lane->spent_ns, queue->turn_ns);
	TAILQ_INSERT_TAIL(&item->lane->items, item, link);
	pthread_cond_signal(&queue->has_work);
	pthread_mutex_unlock(&queue->lock);
}

bool work_queue_cancel(struct work_queue *queue, struct work_item *item)
{
	bool waits;

	pthread_mutex_lock(&queue->lock);
	waits = item->lane;
	if (waits)
		leave_lane(item);
	pthread_mutex_unlock(&queue->lock);
	queue->backlog -= waits;
	return waits;
}

size_t work_queue_backlog(const struct work_queue *queue)
{
	return queue->backlog;
}

int work_queue_fd(const struct work_queue *queue)
{
	return queue->finished_fd;
}

void work_queue_collect(struct work_queue *queue, int timeout_ms)
{
	struct work_items finished = TAILQ_HEAD_INITIALIZER(finished);
	struct work_item *item;
	eventfd_t calls;

	if (timeout_ms != 0)
		(void)poll(&(struct pollfd){.fd = queue->finished_fd, .events = POLLIN}, 1, timeout_ms);
	if (eventfd_read(queue->finished_fd, &calls) < 0)
		return;

	pthread_mutex_lock(&queue->lock);
	TAILQ_CONCAT(&finished, &queue->finished, link);
	pthread_mutex_unlock(&queue->lock);
	while ((item = TAILQ_FIRST(&finished))) {
		TAILQ_REMOVE(&finished, item, link);
		queue->backlog--;
		item->done(item->userdata);
	}
}
