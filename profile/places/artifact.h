/* SPDX-License-Identifier: GPL-2.0-only */
/* What can be asked of the places, and where it can be found. */
#pragma once

#include "profile/cache/captured.h"
#include "profile/places/download.h"
#include "profile/places/inventory.h"

enum artifact {
	ARTIFACT_BINARY,    /* a program, library, module or vdso */
	ARTIFACT_DEBUG,     /* its separate debug file or a richer twin; never a symbol file of ours */
	ARTIFACT_DEBUG_ALT, /* the DWARF that dwz has moved out of either */
	ARTIFACT_SYMBOL_FILE,
	ARTIFACT_KALLSYMS,
	ARTIFACT_JIT_MAP,
	ARTIFACT_JITDUMP,
};

enum place {
	PLACE_BUNDLE,
	PLACE_CACHE,
	PLACE_VAULT,
	PLACE_HOST,
	PLACE_PROCESS,
	PLACE_SYMFS,
	PLACE_DEBUGINFOD,
	PLACE_COUNT,
};

struct places_config {
	const struct scan *scan;
	const struct start *start;
	const struct resolve_options *options;
	/* Each of these may be NULL, and must outlive the places. */
	struct cache *cache;
	const struct captured *captured;
	const char *bundle; /* the directory of an unpacked one. No other place is asked then. */
	struct downloader *downloader;
};

struct found {
	int fd;
	enum place place;
	/* It will still be there after a deploy: a copy of its own in a bundle, the cache or the vault. */
	bool held;
	/* For kallsyms that may be of another boot: only the kernel's own text counts, relocated. */
	bool other_boot;
};
