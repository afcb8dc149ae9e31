/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The cache's copies of JIT maps and jitdumps. A copy has the mtime of its original, which tells the newer of
 * two states. Errors are returned silently.
 *
 *     CACHE/[captured]/runs/RUN/SERIAL.map                 while `record` may still need it
 *     CACHE/[captured]/jits/BOOT-PID-START.map             the newest state that a recording has needed
 *     CACHE/[captured]/recordings/FIRST-LAST/PID-BEGAN.map a link whose text is that name, or the copy
 */
#pragma once

#include "profile/cache/capture-index.h"
#include "profile/recording/scan.h"

#define CACHE_JITS CACHE_CAPTURED "/jits"
#define CACHE_RECORDINGS CACHE_CAPTURED "/recordings"
#define JIT_NAME_SIZE 96

/* The process that wrote a map or a jitdump. */
struct jit_owner {
	struct id128 boot;
	uint32_t pid;
	uint64_t start_ticks; /* as in /proc/PID/stat; 0 if it had ended before anyone looked */
};

/* The name of a copy in the directory of its run. */
const char *jit_name_in_run(uint64_t serial, enum jit_format format, char name[static JIT_NAME_SIZE]);

/* Replaces `name` by a copy of `fd`, unless that is too large or would take the cache's reserve. */
int jit_store_copy(struct cache *cache, int fd, enum jit_format format, struct file_copy_options options,
                   int directory, const char *name);

/* Takes both descriptors, of which either may be an error. Returns that of the newer state. */
int jit_choose_newer(int a, int b);

/* These return a descriptor. The second gives what jit_store_keep() got for this recording's process. */
int jit_store_open(struct cache *cache, const struct jit_owner *owner, enum jit_format format);
int jit_store_open_kept(struct cache *cache, const struct scan *scan, const struct mapping *mapping,
                        enum jit_format format, struct jit_owner *ret_owner);

/* With `is_copy`, `fd` is a copy in the cache already, and gets a second name. `owner` may be NULL. */
int jit_store_keep(struct cache *cache, const struct scan *scan, const struct mapping *mapping,
                   enum jit_format format, const struct jit_owner *owner, int fd, bool is_copy);

/* The name of the recording's directory. */
const char *jit_store_name_recording(const struct scan *scan, char name[static JIT_NAME_SIZE]);

/* Removes that directory, and the copies that no other recording needs. Returns the bytes freed. */
uint64_t jit_store_forget(struct cache *cache, const char *recording);
