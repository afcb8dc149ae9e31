/* SPDX-License-Identifier: GPL-2.0-only */
/* A thread that copies files, so that a large one does not make the watcher miss a short-lived process. */
#pragma once

#include "profile/cache/perf-cache.h"

struct copier;

/* `cache` must outlive it. Returns 0 or a negative errno. */
int copier_start(const char *cache, struct copier **ret);

/* Finishes the copies that are queued. */
void copier_free(struct copier *copier);

/* These two take `fd`. A copy that fails is left for the end of the recording, which reports it. */
void copier_to_cache(struct copier *copier, int fd, const struct build_id *id, enum cache_role role,
                     const char *path);

/* Puts a descriptor of a nameless copy into `*ret`, which may be read after copier_wait(). */
void copier_to_spool(struct copier *copier, int fd, int *ret);

/* Waits for the copies that have been queued so far. */
void copier_wait(struct copier *copier);

/* Makes a nameless copy at once. Returns its descriptor or a negative errno. */
int copy_to_spool(int fd);
