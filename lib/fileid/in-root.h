/* SPDX-License-Identifier: GPL-2.0-only */
/* Follows a path as a process with another root would. The daemon's unit forbids openat2(). */
#pragma once

enum path_links {
	LINKS_FOLLOWED,
	LINKS_REFUSED, /* with -ELOOP */
};

/* Returns an O_PATH descriptor, or a negative errno. Neither ".." nor a link leads out of the root. */
int path_open_in_root(int root_fd, const char *path, enum path_links links);
