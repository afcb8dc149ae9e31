/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What `record` captured for one recording. It is all on disk, so `record` itself and a `fix --cache` after a
 * kill ask in the same way. docs/internals/capture.md has the reasoning.
 *
 * Every function accepts a `captured` of NULL, which knows nothing. Errors are returned silently, unless a
 * function says otherwise.
 */
#pragma once

#include "profile/cache/jit-store.h"
#include "profile/repair/query.h"

/* One version of a file that was mapped. The hashes are those of copies in the content store. */
struct captured_file {
	enum elfid_status status;
	struct build_id id;
	bool has_copy, has_debug_copy;
	struct content_hash hash, debug_hash;
	bool contested; /* several contents had the records' ID and path at once, and nothing else is set */
};

struct captured;

/*
 * The scan has run. A mapping whose records stand for several contents is split, and the scan runs again.
 * `run` is NULL, or that of the `record` which calls. `cache` may be NULL. All three must outlive the result.
 * Logs its error.
 */
int captured_open(struct cache *cache, const struct capture_run *run, struct scan *scan,
                  struct captured **ret);
void captured_free(struct captured *captured);
DEFINE_CLEANUP(struct captured *, captured_free)

/*
 * An origin, as in origins.h. It splits a mapping whose records stand for several IDs. It blocks a file that
 * has no ID, and one on a hung mount, so it goes before every origin that opens a file.
 */
int captured_answer(const struct captured *captured, struct id_query *query, enum origin origin);

/*
 * The version that all of the mapping's records stand for, or NULL. For records that came with an ID, it is
 * the content that was seen with this ID at this path.
 */
const struct captured_file *captured_find_file(const struct captured *captured,
                                               const struct mapping *mapping);

/* Whether the file's mount stopped answering. Whoever touches its path, or its directory, would hang. */
bool captured_is_unreachable(const struct captured *captured, const struct mapping *mapping);

/*
 * Opens the newest stored state of the map or the jitdump of the process that `mapping` stands for. It has
 * the mtime of the original. Returns a descriptor, -ENOENT, or why the copy failed, such as -ENOSPC or
 * -EFBIG. `ret_owner` may be NULL.
 */
int captured_open_jit(const struct captured *captured, const struct mapping *mapping, enum jit_format format,
                      struct jit_owner *ret_owner);

/*
 * Stores `fd` for good as the newest state of that map or jitdump, for a recording of plain perf too. Each
 * process has one copy, however many recordings need it. What nobody keeps goes when `record` is done with
 * it, so keep also what captured_open_jit() gave. `owner` is NULL if it is not known.
 */
int captured_keep_jit(const struct captured *captured, const struct mapping *mapping, enum jit_format format,
                      const struct jit_owner *owner, int fd);

/*
 * Whether `record` saw the process from its start to its end, and found no map or jitdump that was its own.
 */
bool captured_followed_jit(const struct captured *captured, const struct mapping *mapping);
