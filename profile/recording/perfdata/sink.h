/* SPDX-License-Identifier: GPL-2.0-only */
/* Buffered output that can pack records into zstd chunks. The first error sticks, so only the end checks. */
#pragma once

#include "profile/recording/perfdata/perfdata.h"

struct sink;

/* Returns NULL when out of memory. */
struct sink *sink_new(struct perfdata *perfdata, int fd);
void sink_free(struct sink *sink);

void sink_write(struct sink *sink, const void *bytes, size_t size);
void sink_copy(struct sink *sink, const struct part *from, struct section section);

/* Adds records to a chunk of the type `chunk_type`. Any other write ends the chunk. */
void sink_pack(struct sink *sink, uint32_t chunk_type, const uint8_t *records, size_t size);

/* Replaces what has been written at `offset`. */
void sink_patch(struct sink *sink, uint64_t offset, const void *bytes, size_t size);

uint64_t sink_offset(struct sink *sink);
int sink_error(const struct sink *sink);
int sink_flush(struct sink *sink);
