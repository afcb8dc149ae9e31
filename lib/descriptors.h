/* SPDX-License-Identifier: GPL-2.0-only */
/* Messages on a Unix socket that bring descriptors along. */
#pragma once

#include <assert.h>
#include <limits.h>
#include <sys/socket.h>

#include "lib/macro.h"

#define MAX_PASSED_FDS 2

union passed_fds {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(MAX_PASSED_FDS * sizeof(int))];
};

/* The descriptors stay the caller's. Returns the bytes sent, or a negative errno. */
static inline int send_with_fds(int socket, const void *data, size_t size, const int *fds, size_t n_fds,
                                int flags)
{
	union passed_fds control = {};
	struct iovec part = {(void *)data, size};
	struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
	ssize_t sent;

	assert(n_fds <= MAX_PASSED_FDS);
	if (n_fds > 0) {
		control.header.cmsg_len = CMSG_LEN(n_fds * sizeof(int));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(control.bytes + CMSG_LEN(0), fds, n_fds * sizeof(int));
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(n_fds * sizeof(int));
	}
	sent = sendmsg(socket, &message, flags | MSG_NOSIGNAL);
	return sent < 0 ? -errno : (int)MIN(sent, INT_MAX);
}

/*
 * Returns the whole size of the message, 0 if the other side has gone, or a negative errno. Each descriptor
 * that did not come is -1.
 */
static inline ssize_t receive_with_fds(int socket, void *data, size_t size, int *ret_fds, size_t n_fds,
                                       int flags)
{
	union passed_fds control = {};
	struct iovec part = {data, size};
	struct msghdr message = {
		.msg_iov = &part,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = CMSG_LEN(n_fds * sizeof(int)),
	};
	ssize_t received;

	assert(n_fds <= MAX_PASSED_FDS);
	for (size_t i = 0; i < n_fds; i++)
		ret_fds[i] = -1;
	received = recvmsg(socket, &message, flags | MSG_TRUNC | MSG_CMSG_CLOEXEC);
	if (received < 0)
		return errno == ECONNRESET ? 0 : -errno;
	if (control.header.cmsg_level == SOL_SOCKET && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(ret_fds, control.bytes + CMSG_LEN(0), control.header.cmsg_len - CMSG_LEN(0));
	return received;
}
