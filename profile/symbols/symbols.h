/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns a frame into the name of its function, or into the reason why it has none. For one thread. */
#pragma once

#include "profile/places/places.h"
#include "profile/recording/replay.h"
#include "profile/symbols/demangle.h"
#include "profile/symbols/sources.h"
#include "profile/symbols/symbol-table.h"

enum naming {
	NAMING_NAMED,
	NAMING_NO_MAPPING,
	NAMING_FILE_LOST, /* no place has the file or the map */
	NAMING_STRIPPED,  /* the file has no full table of symbols, and none of the others covers it */
	NAMING_OUTSIDE,   /* the table or the map is there, and no symbol covers the address */
};

struct symbols;

/* Both must outlive it. Files are read when first needed, and none stays open. NULL: out of memory. */
struct symbols *symbols_new(struct places *places, const struct inventory *inventory);
void symbols_free(struct symbols *symbols);
DEFINE_CLEANUP(struct symbols *, symbols_free)

/* Starts to read the kernel's names in a thread. The first lookup in the kernel waits for that. */
void symbols_read_kernel_ahead(struct symbols *symbols);

/*
 * `time` is the sample's, since a JIT uses addresses again. Sets `ret` only for NAMING_NAMED. The symbol
 * lasts as long as `symbols`.
 */
enum naming symbols_lookup(struct symbols *symbols, const struct frame *frame, uint64_t time,
                           const struct symbol **ret);

struct symbols_sources symbols_sources(struct symbols *symbols, struct needed_file *file);

/*
 * Replays the samples. The sources then say which files have some in a PLT, and whether those need a symbol
 * file. Returns 0, or an error that has been logged.
 */
int symbols_check_stubs(struct symbols *symbols, struct scan *scan);

/*
 * Writes the file's functions as a symbol file into the empty file `fd`. With a NULL `id` it has no note.
 * That of a JIT holds only the functions that lookups have given so far. Returns 0 or a negative errno.
 */
int symbols_write_file(struct symbols *symbols, struct needed_file *file, const struct build_id *id, int fd);

/*
 * The offset of a JIT frame's address in its symbol file, where a symbol's `start` is the offset of its
 * function. It is the address itself, unless a jitdump shows that other code had been there before.
 */
uint64_t symbols_jit_offset(struct symbols *symbols, const struct frame *frame, uint64_t time);
