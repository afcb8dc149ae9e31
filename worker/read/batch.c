/* SPDX-License-Identifier: GPL-2.0-only */
#include "worker/read/batch.h"

#include <fcntl.h>

#include "lib/clock.h"
#include "lib/descriptors.h"
#include "lib/log.h"
#include "worker/read/access.h"
#include "worker/read/read.h"

/* The first file's time limit runs meanwhile, and the mounts of the open files are busy. */
#define MAX_OPENING_NS (100 * NS_PER_MS)

struct item {
	struct reading reading;
	struct file_access access;
	int path_fd; /* for the daemon, or -1 */
};

/* Returns 1, or 0 if there is none or the daemon has gone. */
static int receive(struct sighting_note *note, bool wait)
{
	ssize_t size =
		recv(STDIN_FILENO, note, NOTE_HEADER_SIZE + sizeof(note->path) - 1, wait ? 0 : MSG_DONTWAIT);

	if (size == 0 || (size < 0 && (errno == ECONNRESET || errno == EAGAIN)))
		return 0;
	if (size < (ssize_t)NOTE_HEADER_SIZE)
		return log_error_errno(size < 0 ? errno : EBADMSG, "Cannot receive a request: %m");
	note->path[size - (ssize_t)NOTE_HEADER_SIZE] = '\0';
	return 1;
}

static struct item begin(const struct sighting_note *note, bool wants_file)
{
	struct item item = {.reading = reading_begin(note), .path_fd = -1};
	char link[32];

	if (!wants_file || item.reading.file.fd < 0)
		return item;
	item.access = access_judge(item.reading.file.fd, note);
	/* Closing any other kind of descriptor would make the daemon wait for a FUSE server. */
	snprintf(link, sizeof(link), "/proc/self/fd/%d", item.reading.file.fd);
	item.path_fd = open(link, O_PATH | O_CLOEXEC);
	return item;
}

static int finish(struct item *item)
{
	_cleanup_close_ int path_fd = item->path_fd;
	struct worker_reply reply = {.result = reading_finish(&item->reading), .access = item->access};
	bool is_elf = reply.result.id.size > 0 || reply.result.reason == REASON_NO_ID;

	reply.proven = path_fd >= 0 && item->reading.file.proven;
	reply.ctime_ns = item->reading.file.state.ctime_ns;
	return send_with_fds(STDIN_FILENO, &reply, sizeof(reply), &path_fd, is_elf && path_fd >= 0, 0);
}

/* Opens all the files that wait, and then reads them. Returns how many. */
static int serve_batch(bool wants_files)
{
	struct item items[WORKER_MAX_JOBS];
	struct sighting_note note;
	int64_t began_ns = 0;
	int n = 0;

	do {
		int r = receive(&note, n == 0);

		if (r < 0)
			return r;
		if (r == 0)
			break;
		began_ns = began_ns ?: now_ns(CLOCK_MONOTONIC);
		items[n++] = begin(&note, wants_files);
	} while (n < WORKER_MAX_JOBS && now_ns(CLOCK_MONOTONIC) - began_ns < MAX_OPENING_NS);

	for (int i = 0; i < n; i++) {
		int r = finish(&items[i]);

		if (r < 0)
			return r == -EPIPE ? 0 : log_error_errno(r, "Cannot send a reply: %m");
	}
	return n;
}

static int serve(bool wants_files)
{
	int r;

	do
		r = serve_batch(wants_files);
	while (r > 0);
	return r;
}

int batch_serve_ids(void)
{
	return serve(false);
}

int batch_serve_files(void)
{
	return serve(true);
}
