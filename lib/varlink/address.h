/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "lib/macro.h"

static inline int unix_address(const char *path, struct sockaddr_un *ret)
{
	size_t length = strlen(path);

	if (length == 0)
		return -ENOENT;
	if (length >= sizeof(ret->sun_path))
		return -ENAMETOOLONG;
	*ret = (struct sockaddr_un){.sun_family = AF_UNIX};
	memcpy(ret->sun_path, path, length + 1);
	return 0;
}
