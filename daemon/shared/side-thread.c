/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/shared/side-thread.h"

#include <sys/eventfd.h>

#include "lib/macro.h"
#include "lib/thread.h"

int side_thread_start(struct side_thread *thread, sd_event *event, void *(*run)(void *userdata),
                      sd_event_io_handler_t on_call, void *userdata)
{
	int r;

	thread->calls_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (thread->calls_fd < 0)
		return -errno;
	r = sd_event_add_io(event, &thread->on_call, thread->calls_fd, EPOLLIN, on_call, userdata);
	if (r < 0)
		return r;

	r = thread_start(&thread->handle, run, userdata);
	thread->started = r == 0;
	return -r;
}

void side_thread_call(const struct side_thread *thread)
{
	eventfd_write(thread->calls_fd, 1);
}

bool side_thread_has_called(const struct side_thread *thread)
{
	eventfd_t count;

	return eventfd_read(thread->calls_fd, &count) == 0;
}

void side_thread_stop(struct side_thread *thread)
{
	if (thread->started) {
		pthread_mutex_lock(&thread->lock);
		thread->stopping = true;
		pthread_cond_signal(&thread->has_work);
		pthread_mutex_unlock(&thread->lock);
		pthread_join(thread->handle, NULL);
	}
	sd_event_source_disable_unref(thread->on_call);
	closep(&thread->calls_fd);
}
