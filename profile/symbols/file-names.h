/* SPDX-License-Identifier: GPL-2.0-only */
/* Gathers the names of one needed file from its sources. It is the only part here that asks the places. */
#pragma once

#include <sys/stat.h>

#include "lib/hash-table.h"
#include "profile/places/places.h"
#include "profile/symbols/elf-parts.h"
#include "profile/symbols/from-kallsyms.h"
#include "profile/symbols/jit-history.h"
#include "profile/symbols/sources.h"
#include "profile/symbols/symbol-table.h"

struct file_names {
	/* Another needed file has the same binary, as in containers of one image. All else is unset. */
	struct file_names *same_as;

	struct symbols_sources sources;
	struct symbol_table table;
	bool complete;  /* the table is meant to have every function */
	bool has_dwarf; /* the file with the .symtab does */
	uint64_t stub_samples;

	struct stat status;         /* of a binary */
	struct elf_layout layout;   /* of a binary */
	GElf_Shdr plt;              /* of a binary, or zeros */
	struct kallsyms kallsyms;   /* of the kernel */
	struct jit_history history; /* of a JIT */
	bool *returned;             /* for each symbol of a JIT, whether a lookup has given it */
};

/* For the names of the binaries that have been read. Returns NULL when out of memory. */
htab_t file_names_index_new(void);

/* These fill `names`, which starts as zeros. A failure goes into `sources`, and leaves the table empty. */
void file_names_read_binary(struct file_names *names, struct places *places, struct needed_file *file,
                            htab_t index);

/* Unless the first gives NULL, the second must follow. It asks no place, and so may run in another thread. */
FILE *file_names_open_kernel(struct file_names *names, struct places *places, struct needed_file *file);
void file_names_read_kernel(struct file_names *names, FILE *kallsyms, const struct needed_file *file);

/* `monotonic` says whether the recording's clock is CLOCK_MONOTONIC. */
void file_names_read_jit(struct file_names *names, struct places *places, struct needed_file *file,
                         bool monotonic);

void file_names_done(struct file_names *names);
