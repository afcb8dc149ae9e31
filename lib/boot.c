/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/boot.h"

#include <fcntl.h>

struct id128 boot_id_current(void)
{
	static _Thread_local struct id128 boot;

	if (id128_is_null(boot)) {
		_cleanup_close_ int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
		char text[UUID_STR_LEN] = {};

		if (fd >= 0 && read(fd, text, sizeof(text) - 1) > 0)
			(void)id128_parse(text, &boot);
	}
	return boot;
}
