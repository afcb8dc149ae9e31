/* SPDX-License-Identifier: GPL-2.0-only */
/* Opens what names a file's samples. places.c has the table of places, in the order of asking. */
#pragma once

#include "profile/places/artifact.h"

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
