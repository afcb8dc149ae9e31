/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes MMAP2 records. Each function returns the size of the record. */
#pragma once

#include "profile/recording/perfdata/mmap-layout.h"
#include "profile/recording/perfdata/mmap.h"

/*
 * The record that `mmap` was parsed from, with `id` unless that is empty, and with `path` unless that is
 * NULL. An MMAP record becomes an MMAP2. An MMAP2 that keeps its path keeps its size.
 */
size_t mmap_write_changed(enum byte_order order, const struct record *record, const struct mmap *mmap,
                          const struct build_id *id, const char *path, uint8_t out[static RECORD_MAX]);

/* A new record for user code, from the pid, range, offset, path, ID or file, and time of `mmap`. */
size_t mmap_write_new(const struct perfdata *perfdata, const struct mmap *mmap,
                      uint8_t out[static RECORD_MAX]);
