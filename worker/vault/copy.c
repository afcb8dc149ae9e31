/* SPDX-License-Identifier: GPL-2.0-only */
#include "worker/vault/copy.h"

#include <linux/ioprio.h>
#include <malloc.h>
#include <sched.h>
#include <sys/syscall.h>

#include "include/vault-worker.h"
#include "lib/clock.h"
#include "lib/descriptors.h"
#include "lib/fileid/copy.h"
#include "lib/fileid/proc.h"
#include "lib/log.h"

/* Well within the time after which the daemon takes the worker for starved. */
#define PROGRESS_NS (100 * NS_PER_MS)
#define BUFFERS_BYTES (1 << 20)

static int show_progress(uint64_t bytes, void *userdata)
{
	int64_t *shown_ns = userdata, now = now_ns(CLOCK_MONOTONIC);

	if (now - *shown_ns < PROGRESS_NS)
		return 0;
	*shown_ns = now;
	(void)send_with_fds(STDIN_FILENO, &(struct copy_reply){}, sizeof(struct copy_reply), NULL, 0,
	                    MSG_DONTWAIT);
	return 0;
}

static enum reason check_id(int copy, const struct build_id *id)
{
	struct elfid found;

	if (elfid_read(copy, &found) < 0)
		return REASON_UNREADABLE;
	if (found.status == ELFID_NOT_ELF)
		return REASON_NOT_ELF;
	return build_id_compare(&found.id, id) == 0 ? REASON_NONE : REASON_WRONG_ID;
}

static enum reason copy_file(int path_fd, int copy, const struct copy_request *request, bool is_idle,
                             struct copy_reply *reply)
{
	_cleanup_close_ int source = file_reopen_regular(path_fd);
	int64_t shown_ns = now_ns(CLOCK_MONOTONIC);
	const struct file_copy_options options = {
		.state = &(struct file_state){.size = request->size,
	                                      .mtime_ns = request->mtime_ns,
	                                      .ctime_ns = request->ctime_ns},
		.ctime_may_move = true,
		.may_grow = request->may_grow,
		.writes_directly = is_idle,
		.advance = show_progress,
		.userdata = &shown_ns,
	};
	struct stat status;
	int r = source;

	if (r >= 0)
		r = request->compares ? file_check_copy(source, copy, &options)
		                      : file_copy(source, copy, &options, &reply->hash);
	if (r == -ENOSPC || r == -EDQUOT)
		return REASON_DISK_FULL;
	if (r < 0 || fstat(source, &status) < 0)
		return r == -ESTALE ? REASON_CHANGED : REASON_UNREADABLE;

	/*
	 * Deleting a file moves its ctime, and so does a write that puts the mtime back. A program that
	 * runs cannot be written. For any other binary, only its ID can show that it is still the same.
	 */
	reply->exact = timespec_ns(&status.st_ctim) == request->ctime_ns ||
	               (request->pid != 0 && proc_executes(request->pid, source));
	if (!request->is_binary)
		return REASON_NONE;
	return reply->exact || request->id.size > 0 ? check_id(copy, &request->id) : REASON_CHANGED;
}

static int serve(bool is_idle)
{
	/* Otherwise each file's buffers go back to the kernel, and are faulted in again for the next. */
	(void)mallopt(M_MMAP_THRESHOLD, BUFFERS_BYTES);
	(void)mallopt(M_TRIM_THRESHOLD, BUFFERS_BYTES);
	for (;;) {
		struct copy_reply reply = {.done = true};
		struct copy_request request;
		int fds[2], r;
		ssize_t size = receive_with_fds(STDIN_FILENO, &request, sizeof(request), fds, 2, 0);

		if (size == 0)
			return 0;
		if (size != sizeof(request) || fds[1] < 0)
			return log_error_errno(size < 0 ? (int)size : EBADMSG,
			                       "Cannot receive a request: %m");
		reply.reason = copy_file(fds[0], fds[1], &request, is_idle, &reply);
		close(fds[0]);
		close(fds[1]);

		r = send_with_fds(STDIN_FILENO, &reply, sizeof(reply), NULL, 0, 0);
		if (r < 0)
			return r == -EPIPE ? 0 : log_error_errno(r, "Cannot send a reply: %m");
	}
}

static void set_priority(int policy, int io_class, int io_level)
{
	if (syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, IOPRIO_PRIO_VALUE(io_class, io_level)) < 0)
		log_debug_errno(errno, "Cannot lower the I/O priority: %m");
	if (sched_setscheduler(0, policy, &(struct sched_param){}) < 0)
		log_debug_errno(errno, "Cannot lower the CPU priority: %m");
}

int copy_serve_idle(void)
{
	set_priority(SCHED_IDLE, IOPRIO_CLASS_IDLE, 0);
	return serve(true);
}

int copy_serve_hurried(void)
{
	set_priority(SCHED_BATCH, IOPRIO_CLASS_BE, IOPRIO_BE_NR - 1);
	return serve(false);
}
