/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <poll.h>

#include "lib/macro.h"

/* Also waits for a pipe that another process has made non-blocking. Returns 0 or a negative errno. */
static inline int write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = write(fd, (const char *)bytes + done, size - done);

		if (count > 0)
			done += (size_t)count;
		else if (count < 0 && errno == EAGAIN)
			(void)poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
		else if (count == 0 || errno != EINTR)
			return count == 0 ? -EIO : -errno;
	}
	return 0;
}
