/* SPDX-License-Identifier: GPL-2.0-only */
/* Opens what names a file's samples. places.c has the table of places, in the order of asking. */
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

struct places;

/* Returns 0, or an error that it has logged. */
int places_new(const struct places_config *config, struct places **ret);
void places_free(struct places *places);
DEFINE_CLEANUP(struct places *, places_free)

/* The recording's boot, or ID128_NULL if nothing shows it. */
struct id128 places_boot(const struct places *places);

/* Whether perf has made a hard link to the binary in its cache, in place of a copy. */
bool places_have_hard_link(const struct places *places, const struct needed_file *file);

/*
 * Gives a descriptor that has been checked to belong to the very code that ran. The caller closes it. Its
 * offset may be shared, and a binary with a content ID may lack the note.
 *
 * Returns -ENOENT if every place says "not here". If one failed and no later one has the file, it returns
 * that failure: -EACCES, -ENOTUNIQ for rivals that cannot be told apart, or another negative errno.
 * `file->reason` may then say more.
 */
int places_open(struct places *places, struct needed_file *file, enum artifact artifact, struct found *ret);
