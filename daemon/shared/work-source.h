/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes an event loop the owner of a work queue. */
#pragma once

#include <systemd/sd-event.h>

#include "lib/work-queue.h"

static inline int work_source_collect(sd_event_source *source, int fd, uint32_t events, void *queue)
{
	work_queue_collect(queue, 0);
	return 0;
}

/* The loop then makes the `done` calls. Returns 0 or a negative errno. */
static inline int work_source_new(sd_event *event, struct work_queue *queue, sd_event_source **ret)
{
	return sd_event_add_io(event, ret, work_queue_fd(queue), EPOLLIN, work_source_collect, queue);
}
