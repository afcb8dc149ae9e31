/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the separate debug file of a binary, in every place where perf or gdb looks. Nothing here logs. */
#pragma once

#include "lib/build-id.h"

struct debug_search {
	int binary;
	const char *path; /* of the binary, as its process saw it */
	/*
	 * Opens an absolute path in the root that is searched, with the rights that apply there. Returns a
	 * descriptor of a regular file, or a negative errno.
	 */
	int (*open)(const char *path, void *userdata);
	void *userdata;
};

/*
 * Returns a descriptor of the richest file that belongs to the binary and has symbols or DWARF that it lacks.
 * That may be an unstripped twin. A binary with no ID is tied to it by the CRC in its debug link, or by the
 * loaded bytes. Returns -ENOENT if there is none, or the error of a candidate that could not be read.
 */
int debug_file_find(const struct debug_search *search);

/* dwz moves shared DWARF into an alternate file. Gives its ID, of size 0 if `fd` links to none. */
struct build_id debug_alt_file_id(int fd);

/* Finds that file, and returns as debug_file_find() does. `binary` is the file that has the link. */
int debug_alt_file_find(const struct debug_search *search);
