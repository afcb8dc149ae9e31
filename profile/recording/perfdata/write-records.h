/* SPDX-License-Identifier: GPL-2.0-only */
/* What the writers of the file and the pipe format share. */
#pragma once

#include "profile/recording/perfdata/sink.h"
#include "profile/recording/perfdata/writer.h"

/* What perf 6.1 knows. It refuses a larger attribute, and in a pipe a feature from this number on. */
#define OLDER_ATTR_SIZE 128
#define OLDER_FEATURE_COUNT 32

#define FEATURE_SAMPLE_TIME 21
#define SAMPLE_TIME_SIZE 16

/* From the AUXTRACE record at `offset` of the input on, such records lie `by` bytes further in the output. */
struct shift {
	uint64_t offset;
	uint64_t by;
};

struct writer {
	struct perfdata *perfdata;
	const struct rewrite *rewrite;
	struct sink *sink;
	bool flatten;   /* write what was compressed uncompressed */
	bool merge;     /* the parts go into one stream, where their rounds would mean nothing */
	bool table_due; /* a pipe's new rows are still to be written */
	bool edits_samples;
	struct shift *shifts;
	size_t n_shifts, shifts_room;
};

int writer_init(struct writer *writer, struct perfdata *perfdata, const struct rewrite *rewrite, int fd);
void writer_done(struct writer *writer);
#define _cleanup_writer_ _cleanup_(writer_done)

int write_records(struct writer *writer, struct part *part);

/* Copies what follows the last whole record, so that it is not lost. */
void write_remainder(struct writer *writer, const struct part *part);

/* The size that an attribute of `size` bytes is written with. */
static inline size_t written_attr_size(const struct writer *writer, size_t size)
{
	return writer->rewrite->for_older_perf ? MIN(size, OLDER_ATTR_SIZE) : size;
}

/* Writes the content of the feature with the times of the first and the last sample. */
void write_sample_times(struct writer *writer, const uint8_t stored[static SAMPLE_TIME_SIZE]);

/* For the pipe format. `bytes` is the feature as the recording has it. */
int write_feature_record(struct writer *writer, uint64_t id, const uint8_t *bytes, size_t size);

/* For the pipe format: all of the record but the event's IDs, which are to follow. */
void write_attr_record(struct writer *writer, const uint8_t *attr, size_t attr_size, size_t ids_size);
