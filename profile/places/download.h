/* SPDX-License-Identifier: GPL-2.0-only */
/* Fetches binaries and debug files from the debuginfod servers in $DEBUGINFOD_URLS. */
#pragma once

#include "profile/cache/entries.h"

struct downloader;

/* Returns 0, or logs its error. */
int downloader_new(struct downloader **ret);
void downloader_free(struct downloader *downloader);
DEFINE_CLEANUP(struct downloader *, downloader_free)

/*
 * `role` is CACHE_ELF or CACHE_DEBUG. Returns a descriptor of a file with that ID, or -ENOENT. It warns of a
 * server that fails.
 */
int download(struct downloader *downloader, const struct build_id *id, enum cache_role role);
