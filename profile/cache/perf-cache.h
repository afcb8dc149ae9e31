/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * perf's build ID cache, the only place where `perf report` finds a binary that is gone from its path.
 *
 *     CACHE/usr/bin/app/ID/elf          the binary, and beside it `debug`
 *     CACHE/[vdso]/ID/vdso
 *     CACHE/[kernel.kallsyms]/ID/kallsyms
 *     CACHE/.build-id/I/D               a symbolic link to the directory of ID
 *
 * Errors are returned silently.
 */
#pragma once

#include "profile/cache/entries.h"
#include "profile/cache/paths.h"

/* Where one file goes. The first two are relative to the cache, and neither leads out of it. */
struct cache_layout {
	char file[PATH_MAX];
	char link[PATH_MAX];
	char link_target[PATH_MAX];
};

/* `path` is where the binary was, and may be anything. Returns 0, or -EINVAL for an ID that is too short. */
int cache_entry_make(const struct build_id *id, enum cache_role role, const char *path,
                     struct cache_layout *ret);

/* Returns a descriptor. A file that has another ID than its name says gives -ESTALE. */
int perf_cache_open(const char *cache, const struct build_id *id, enum cache_role role);

/* Whether the cached file is one of perf's hard links, which changes when the binary is overwritten. */
bool perf_cache_is_hard_link(int fd);

/* Whether the cache has the file as a copy of its own. */
bool perf_cache_has_copy(const char *cache, const struct build_id *id, enum cache_role role);

/* Copies `fd` in, whole or not at all. Returns 0, or -ESTALE if it changed meanwhile, or another errno. */
int perf_cache_add(const char *cache, const struct build_id *id, enum cache_role role, const char *path,
                   int fd);
