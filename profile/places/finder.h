/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the files of an inventory, wherever they still are. */
#pragma once

#include "lib/vault/client.h"
#include "profile/capture/watcher.h"
#include "profile/places/download.h"
#include "profile/places/inventory.h"
#include "profile/repair/query.h"

struct finder {
	const struct scan *scan;
	const struct start *start;
	const struct resolve_options *options;

	/* Each of these may be NULL. The finder owns only the vault. */
	const char *cache;
	struct watcher *watcher;
	struct downloader *downloader;
	struct vault_client *vault;
};

/* Connects to the vault, if there is one. */
void finder_connect(struct finder *finder);
void finder_done(struct finder *finder);

/* The functions that open return a descriptor or a negative errno. */

/* Looks in perf's cache, in the vault, on this host and on the servers, for a file with the ID. */
int finder_open_by_id(const struct finder *finder, struct needed_file *file);

/* Looks only on this host: at the file's paths, and in the processes that mapped it. */
int finder_open_on_host(const struct finder *finder, const struct needed_file *file);

/* `fd` is the binary itself. */
int finder_open_debug_file(const struct finder *finder, const struct needed_file *file, int fd);

/* For a mapping that has no ID: the very ELF file that was mapped, or the map of a JIT. */
int finder_open_by_path(const struct finder *finder, const struct mapping *mapping);

/* The risk that follows from an error of these. */
enum risk risk_of_failure(const struct needed_file *file, int error);
