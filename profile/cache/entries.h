/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The entries by which perf finds a file that is gone from its path. Each is a hard link to a content.
 *
 *     CACHE/usr/bin/app/ID/elf          the binary, and beside it `debug`
 *     CACHE/usr/bin/app/ID/elf.hash     a symbolic link whose text is the hash of `elf`
 *     CACHE/[vdso]/ID/vdso
 *     CACHE/[kernel.kallsyms]/ID/kallsyms
 *     CACHE/.build-id/I/D               a symbolic link to the directory of ID
 *
 * Errors are returned silently.
 */
#pragma once

#include "lib/boot.h"
#include "lib/build-id.h"
#include "profile/cache/cache.h"

enum cache_role {
	CACHE_ELF, /* also the symbol file of a JIT, which has no other */
	CACHE_DEBUG,
	CACHE_SYMBOL_FILE, /* perf reads it in place of the debug file, which stays for us */
	CACHE_VDSO,
	CACHE_KALLSYMS,
};

struct cache_key {
	struct build_id id;
	enum cache_role role;
	const char *path;  /* where the binary was, which may be anything. Only a new entry needs it. */
	struct id128 boot; /* of kallsyms. ID128_NULL opens the one that perf reads, of whichever boot. */
};

struct cache_entry {
	int fd;
	bool hard_link; /* perf made it, and it changes when the binary is overwritten */
};

/* Returns 0, -ENOENT, -EBADMSG for a damaged entry, or another negative errno. The caller closes the file. */
int cache_entry_open(struct cache *cache, const struct cache_key *key, struct cache_entry *ret);

/*
 * Stores `fd` and makes it the entry, unless that has a twin with symbols as rich. A damaged entry or a hard
 * link is replaced. If perf would not read the key's ID from the file, as with a content ID, the entry is a
 * copy with a note that has it. So the caller must know that the file belongs to the ID.
 *
 * Returns 0 if the entry names the file's code afterwards, -EEXIST if another program holds the ID, -EINVAL
 * for an ID that is too short for perf, or as cache_store() does.
 */
int cache_entry_put(struct cache *cache, const struct cache_key *key, int fd);

/*
 * Replaces the ID's binary and debug file with mended copies, if perf 6.1 would give their stubs wrong names.
 * That can double the room that they take. Returns as cache_store() does.
 */
int cache_entry_mend_stubs(struct cache *cache, const struct build_id *id);
