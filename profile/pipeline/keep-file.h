/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes the entries of one needed file in a cache. */
#pragma once

#include "profile/cache/entries.h"
#include "profile/pipeline/analysis.h"
#include "profile/pipeline/keep-options.h"

/* Sets `file->kept`, and gives its mappings a content ID if they need one. */
void keep_file(struct analysis *analysis, const struct keep_options *options, struct needed_file *file);

/* A `key` without an ID gets that of the symbol file's content. Returns whether the entry is there. */
bool keep_symbol_file(struct analysis *analysis, const struct keep_options *options, struct needed_file *file,
                      struct cache_key *key);
