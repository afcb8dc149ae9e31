/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the file of a sighting. This may block for ever, so only the worker calls it. */
#pragma once

#include "include/counters.h"
#include "lib/fileid/rule.h"

struct found_file {
	int fd; /* open for reading, or -1 */
	enum reason why_not;
	enum route route;
	struct file_state state;
	/* If not, only its ctime speaks against it. It may have been unlinked, or written and then unlinked.
	 */
	bool proven;
};

struct found_file find_file(const struct sighting_note *note);
