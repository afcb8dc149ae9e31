/* SPDX-License-Identifier: GPL-2.0-only */
/* Copies or hashes a file, and proves that it did not change meanwhile. Errors are returned silently. */
#pragma once

#include "lib/content-hash.h"
#include "lib/fileid/file.h"

struct file_copy_options {
	/* What the file was like when it was judged. NULL stands for how it is at the start of the copy. */
	const struct file_state *state;
	/* The caller has other proof against a write that puts the mtime back, so an unlink does no harm. */
	bool ctime_may_move;
	/* Its writer only appends, as to a JIT's map. What it held at the start is copied. */
	bool may_grow;
	/* Writing past the page cache takes a tenth of the CPU time, but waits for the disk at each piece. */
	bool writes_directly;
	/* The most bytes to take, holes included; 0 for no limit. */
	uint64_t max_size;
	/*
	 * May be NULL. Is called before each piece of the file is dealt with, and with 0 bytes for a piece
	 * that is read a second time. A negative return ends the copy with it.
	 */
	int (*advance)(uint64_t bytes, void *userdata);
	void *userdata;
};

/*
 * Reads the regular file `from` up to the size that stat() tells, whatever its offset, into the empty file
 * `to`. With a `to` of -1 it only hashes. Holes stay holes. What was not in the page cache is read past it,
 * and at most 8 MiB of the copy stay there. `options` and `ret_hash` may be NULL.
 *
 * Returns 0, -ESTALE if the content changed, -EFBIG beyond the limit, or another negative errno.
 */
int file_copy(int from, int to, const struct file_copy_options *options, struct content_hash *ret_hash);

/* The same for a `copy` that exists. Returns 0 if it equals the unchanged file, and -ESTALE if not. */
int file_check_copy(int from, int copy, const struct file_copy_options *options);
