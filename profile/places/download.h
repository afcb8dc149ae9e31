/* SPDX-License-Identifier: GPL-2.0-only */
/* Fetches binaries and debug files from the debuginfod servers in $DEBUGINFOD_URLS. */
#pragma once

#include "profile/cache/perf-cache.h"

struct downloader;

/* Returns 0, or logs its error. */
int downloader_new(struct downloader **ret);
void downloader_free(struct downloader *downloader);

/* `role` is CACHE_ELF or CACHE_DEBUG. Returns a descriptor of a file with that ID, or a negative errno. */
int download(struct downloader *downloader, const struct build_id *id, enum cache_role role);
