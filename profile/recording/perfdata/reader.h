/* SPDX-License-Identifier: GPL-2.0-only */
/* Walks the records of one part of a recording in a fixed amount of memory. */
#pragma once

#include "profile/recording/perfdata/perfdata.h"

struct reader;

/* With `unpack`, gives the records inside compressed chunks instead of the chunks. NULL: out of memory. */
struct reader *reader_new(struct perfdata *perfdata, struct part *part, bool unpack);
void reader_free(struct reader *reader);
DEFINE_CLEANUP(struct reader *, reader_free)
#define _cleanup_reader_ _cleanup_(reader_freep)

/* Lets a second thread read a large part ahead, if one can be had. Call it before the first record. */
void reader_read_ahead(struct reader *reader);

/* In place of that: a sample may then have only its fixed fields, since the rest is not read. */
void reader_skim(struct reader *reader);

/* Returns 1, or 0 at the end. An end that is ragged for a harmless cause gives a warning. */
int reader_next(struct reader *reader, struct record *ret);

/* Samples that follow each other. */
struct sample_run {
	const uint8_t *bytes;
	size_t size, count;
	uint64_t first_time, last_time; /* the lowest and the highest; 0 if the samples have none */
	uint32_t packed_in;
};

/* A fast way past the samples that come next and are in the buffer already. There may be none. */
void reader_take_samples(struct reader *reader, struct sample_run *ret);

/* After the end, gives the start of a record in which the compressed stream stops. Most often empty. */
void reader_get_fragment(const struct reader *reader, struct record *ret);
