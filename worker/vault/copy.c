/* SPDX-License-Identifier: GPL-2.0-only */
#include "worker/vault/copy.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/ioprio.h>
#include <sched.h>
#include <sodium.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>

#include "include/vault-worker.h"
#include "lib/clock.h"
#include "lib/descriptors.h"
#include "lib/fileid/file.h"
#include "lib/fileid/proc.h"
#include "lib/log.h"

#define STEP_BYTES (1 << 20)
#define READ_BYTES (64 << 10)

static void show_progress(void)
{
	int r = send_with_fds(STDIN_FILENO, &(struct copy_reply){}, sizeof(struct copy_reply), NULL, 0,
	                      MSG_DONTWAIT);

	if (r < 0)
		log_debug_errno(r, "Cannot report progress: %m");
}

static enum reason copy_bytes(int source, int copy, uint64_t size)
{
	off_t offset = 0;

	/* A clone shares blocks, but unlike a hard link it keeps its content when the original is written. */
	if (ioctl(copy, FICLONE, source) == 0)
		return REASON_NONE;

	(void)posix_fadvise(source, 0, 0, POSIX_FADV_NOREUSE);
	while ((uint64_t)offset < size) {
		ssize_t sent = sendfile(copy, source, &offset, MIN(size - (uint64_t)offset, STEP_BYTES));

		if (sent == 0)
			return REASON_CHANGED;
		if (sent < 0)
			return errno == ENOSPC || errno == EDQUOT ? REASON_DISK_FULL : REASON_UNREADABLE;
		show_progress();
	}
	return REASON_NONE;
}

static enum reason check_unchanged(int source, const struct copy_request *request, bool *ret_exact)
{
	struct stat status;

	if (fstat(source, &status) < 0)
		return REASON_UNREADABLE;
	if ((uint64_t)status.st_size != request->size || timespec_ns(&status.st_mtim) != request->mtime_ns)
		return REASON_CHANGED;

	/*
	 * Deleting a file moves its ctime, and so does a write that puts the mtime back. A program that
	 * runs cannot be written. For any other file, only its ID can show that it is still the same.
	 */
	*ret_exact = timespec_ns(&status.st_ctim) == request->ctime_ns || proc_executes(request->pid, source);
	return *ret_exact || request->id.size > 0 ? REASON_NONE : REASON_CHANGED;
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

static enum reason hash_content(int copy, uint64_t size, struct content_hash *ret)
{
	static unsigned char buffer[READ_BYTES];
	crypto_generichash_state state;
	uint64_t offset = 0;
	ssize_t count;

	crypto_generichash_init(&state, NULL, 0, sizeof(ret->bytes));
	while ((count = pread(copy, buffer, sizeof(buffer), (off_t)offset)) > 0) {
		crypto_generichash_update(&state, buffer, (size_t)count);
		offset += (uint64_t)count;
		if (offset % STEP_BYTES == 0)
			show_progress();
	}
	if (count < 0)
		return REASON_WRITE_FAILED;
	crypto_generichash_final(&state, ret->bytes, sizeof(ret->bytes));
	return offset == size ? REASON_NONE : REASON_CHANGED;
}

static enum reason copy_file(int path_fd, int copy, const struct copy_request *request,
                             struct copy_reply *reply)
{
	_cleanup_close_ int source = file_reopen_regular(path_fd);
	enum reason reason;
	bool exact = false;

	if (source < 0)
		return REASON_UNREADABLE;
	/* The first check keeps a file that has grown from taking more room than it was given. */
	reason = check_unchanged(source, request, &exact);
	if (reason != REASON_NONE)
		return reason;
	reason = copy_bytes(source, copy, request->size);
	if (reason != REASON_NONE)
		return reason;
	reason = check_unchanged(source, request, &exact);
	if (reason != REASON_NONE)
		return reason;
	reply->exact = exact;

	reason = hash_content(copy, request->size, &reply->hash);
	if (reason != REASON_NONE)
		return reason;
	return check_id(copy, &request->id);
}

static int serve(void)
{
	if (sodium_init() < 0)
		return log_error_errno(EIO, "Cannot set up libsodium");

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
		reply.reason = copy_file(fds[0], fds[1], &request, &reply);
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
	return serve();
}

int copy_serve_hurried(void)
{
	set_priority(SCHED_BATCH, IOPRIO_CLASS_BE, IOPRIO_BE_NR - 1);
	return serve();
}
