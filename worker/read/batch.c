/* SPDX-License-Identifier: GPL-2.0-only */
#include "worker/read/batch.h"

#include "lib/clock.h"
#include "lib/descriptors.h"
#include "lib/log.h"
#include "worker/read/access.h"
#include "worker/read/companions.h"
#include "worker/read/read.h"

/* The first file's time limit runs meanwhile, and the mounts of the open files are busy. */
#define MAX_OPENING_NS (100 * NS_PER_MS)

struct batch_item {
	struct reading reading;
	struct file_access access;
	int path_fd; /* for the daemon, or -1 */
};

/* Returns 1, or 0 if there is none or the daemon has gone. */
static int receive(struct file_request *request, int fds[MAX_PASSED_FDS], bool wait)
{
	const size_t header = offsetof(struct file_request, note.path);
	ssize_t size = receive_with_fds(STDIN_FILENO, request, header + PATH_SIZE - 1, fds, MAX_PASSED_FDS,
	                                wait ? 0 : MSG_DONTWAIT);

	if (size == 0 || size == -EAGAIN)
		return 0;
	if (size < (ssize_t)header || (size_t)size >= header + PATH_SIZE)
		return size < 0 ? (int)size : -EBADMSG;
	request->note.path[(size_t)size - header] = '\0';
	return 1;
}

static struct batch_item begin(const struct file_request *request)
{
	struct batch_item item = {.reading = reading_begin(&request->note), .path_fd = -1};

	if (request->sought == SOUGHT_BINARY && item.reading.file.fd >= 0) {
		item.access =
			access_judge(item.reading.file.fd, request->note.path, &request->note, TIE_MAPPED);
		item.path_fd = file_reopen_as_path(item.reading.file.fd);
	}
	return item;
}

static int finish(struct batch_item *item)
{
	_cleanup_close_ int path_fd = item->path_fd;
	struct worker_reply reply = {.result = reading_finish(&item->reading), .access = item->access};
	bool is_elf = reply.result.id.size > 0 || reply.result.reason == REASON_NO_ID;

	reply.proven = path_fd >= 0 && item->reading.file.proven;
	reply.state = item->reading.file.state;
	return send_with_fds(STDIN_FILENO, &reply, offsetof(struct worker_reply, path), &path_fd,
	                     is_elf && path_fd >= 0, 0);
}

/* Opens all the files that wait, and then reads them. Returns 0 if the daemon has gone. */
static int serve_batch(void)
{
	struct batch_item items[WORKER_MAX_JOBS];
	struct file_request request;
	int64_t began_ns = 0;
	int n = 0, r;

	do {
		int fds[MAX_PASSED_FDS];

		r = receive(&request, fds, n == 0);
		if (r <= 0)
			break;
		/* The daemon sends another kind of request only once all are answered. */
		if (request.sought != SOUGHT_ID && request.sought != SOUGHT_BINARY)
			return companion_serve(&request, fds);
		began_ns = began_ns ?: now_ns(CLOCK_MONOTONIC);
		items[n++] = begin(&request);
	} while (n < WORKER_MAX_JOBS && now_ns(CLOCK_MONOTONIC) - began_ns < MAX_OPENING_NS);

	for (int i = 0; i < n && r >= 0; i++)
		r = finish(&items[i]);
	return r;
}

int batch_serve(void)
{
	int r;

	do
		r = serve_batch();
	while (r > 0);
	return r == 0 || r == -EPIPE ? 0 : log_error_errno(r, "Cannot serve the daemon: %m");
}
