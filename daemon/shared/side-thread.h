/* SPDX-License-Identifier: GPL-2.0-only */
/* A thread that does the event loop's waiting for the disk, and can call the loop back. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <systemd/sd-event.h>

/* It starts as SIDE_THREAD_INIT. The owner guards its own shared data with `lock` too. */
struct side_thread {
	pthread_mutex_t lock;
	pthread_cond_t has_work;
	bool stopping;

	int calls_fd; /* readable while the thread has called and the loop has not listened */
	sd_event_source *on_call;
	pthread_t handle;
	bool started;
};

#define SIDE_THREAD_INIT \
	{ \
		.lock = PTHREAD_MUTEX_INITIALIZER, .has_work = PTHREAD_COND_INITIALIZER, .calls_fd = -1 \
	}

/* `run` must return once `stopping` is set. Returns 0 or a negative errno. */
int side_thread_start(struct side_thread *thread, sd_event *event, void *(*run)(void *userdata),
                      sd_event_io_handler_t on_call, void *userdata);

/* For the thread. The loop then runs `on_call`, perhaps once for several calls. */
void side_thread_call(const struct side_thread *thread);

/* For the loop. Returns whether the thread has called since the last time. */
bool side_thread_has_called(const struct side_thread *thread);

/* Waits for the thread's end. It need not have started. */
void side_thread_stop(struct side_thread *thread);
