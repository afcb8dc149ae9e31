/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns a frame into the name of its function, or into the reason why it has none. For one thread. */
#pragma once

#include "profile/places/places.h"
#include "profile/recording/replay.h"

enum naming {
	NAMING_NAMED,
	NAMING_NO_MAPPING,
	NAMING_FILE_LOST, /* no place has the file or the map */
	NAMING_STRIPPED,  /* the file has no full table of symbols, and none of the others covers the address
	                   */
	NAMING_OUTSIDE,   /* the table or the map is there, and no symbol covers the address */
};

/* It lasts as long as the symbols, so its address tells it from others. */
struct symbol {
	uint64_t start, size; /* in the addresses of the file's own headers */
	const char *name;     /* as the file has it */
};

/* What was found for a file. */
struct symbols_sources {
	int error; /* of places_open() for the binary or the map, or 0 */
	bool held; /* so is every file that gave names; see struct found */
	/* Stock perf would miss names, or show wrong ones, with only the binary and its debug file. */
	bool perf_needs_symbol_file;
};

struct symbols;

/* Both must outlive it. Files are read when first needed, and few stay open. Returns NULL when out of memory.
 */
struct symbols *symbols_new(struct places *places, const struct inventory *inventory);
void symbols_free(struct symbols *symbols);
DEFINE_CLEANUP(struct symbols *, symbols_free)

/* `time` is the sample's, since a JIT uses addresses again. Sets `ret` only for NAMING_NAMED. */
enum naming symbols_lookup(struct symbols *symbols, const struct frame *frame, uint64_t time,
                           const struct symbol **ret);

struct symbols_sources symbols_sources(struct symbols *symbols, struct needed_file *file);

/* Writes the file's functions as a symbol file with the ID `id`. Returns 0 or a negative errno. */
int symbols_write_file(struct symbols *symbols, struct needed_file *file, const struct build_id *id, int fd);

/* Gives the C++ or Rust name as its author wrote it, or NULL for any other name. The caller frees it. */
char *symbol_demangle(const char *name);
