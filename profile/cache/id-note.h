/* SPDX-License-Identifier: GPL-2.0-only */
/* The ID of an ELF file as perf finds it, which is by the names of sections. */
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
