/* SPDX-License-Identifier: GPL-2.0-only */
/* What perf needs changed in a copy of an ELF file. It goes by the names of sections, for the ID too. */
#pragma once

#include "lib/build-id.h"

/* The size is 0 if perf finds none. */
struct build_id id_note_read(int fd);

/* Whether perf or the kernel would take the file for one with this ID. */
bool id_note_matches(int fd, const struct build_id *id);

/*
 * Appends a note and a new section table to the ELF file, which is open for reading and writing. Of its old
 * bytes only the header changes. Returns 0 or a negative errno.
 */
int id_note_add(int fd, const struct build_id *id);

/* perf reads a symbol file only if the binary shows it no symbol table. */
bool symtab_is_shown(int fd);

/* Renames .symtab. Other tools find it by its type. Returns 0 or a negative errno. */
int symtab_hide(int fd);
