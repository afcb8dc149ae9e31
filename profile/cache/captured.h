/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What `record` captured for one recording, read from the cache. It is all on disk, so `record` itself and a
 * `fix --cache` after a kill ask in the same way. docs/internals/capture.md has the layout and the reasoning.
 *
 * Every function accepts a `captured` of NULL, which knows nothing. Errors are returned silently, unless a
 * function says otherwise.
 */
#pragma once

#include <systemd/sd-id128.h>

#include "lib/content-hash.h"
#include "lib/fileid/elfid.h"
#include "profile/repair/query.h"

/* One version of a file that was mapped. The hashes are those of copies in the content store. */
struct captured_file {
	enum elfid_status status;
	struct build_id id;
	bool has_copy, has_debug_copy;
	struct content_hash hash, debug_hash;
};

enum jit_format {
	JIT_FORMAT_MAP,
	JIT_FORMAT_DUMP,
	JIT_FORMAT_COUNT,
};

/* The process that wrote a map or a jitdump. */
struct jit_owner {
	sd_id128_t boot;
	uint32_t pid;
	uint64_t start_ticks; /* as in /proc/PID/stat; 0 if it had ended before anyone looked */
};

struct captured;

/* The scan has run. It and `cache` must outlive the result, which is NULL if `cache` is. Logs its error. */
int captured_open(const char *cache, struct scan *scan, struct captured **ret);
void captured_free(struct captured *captured);
DEFINE_CLEANUP(struct captured *, captured_free)

/*
 * An origin, as in origins.h. It splits a mapping whose records stand for several versions. It blocks a file
 * that has no ID, and one on a hung mount, so it goes before every origin that opens a file.
 */
int captured_answer(const struct captured *captured, struct id_query *query, enum origin origin);

/*
 * The version that all of the mapping's records stand for, or NULL. For records that came with an ID, it is
 * the one content that was seen with this ID at this path.
 */
const struct captured_file *captured_find_file(const struct captured *captured,
                                               const struct mapping *mapping);

/* Whether the file's mount stopped answering. Whoever touches its path, or its directory, would hang. */
bool captured_is_unreachable(const struct captured *captured, const struct mapping *mapping);

/*
 * Opens the newest stored state of the map or the jitdump of the process that `mapping` belongs to. Returns a
 * descriptor, -ENOENT, -ENOTUNIQ if the pid stood for several processes, or why the copy failed, such as
 * -ENOSPC or -EFBIG. `ret_owner` may be NULL.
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
