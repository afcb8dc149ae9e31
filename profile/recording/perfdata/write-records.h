/* SPDX-License-Identifier: GPL-2.0-only */
/* What the writers of the file and the pipe format share. */
#pragma once

#include "profile/recording/perfdata/sink.h"
#include "profile/recording/perfdata/writer.h"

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
	struct shift *shifts;
	size_t n_shifts, shifts_room;
};

int writer_init(struct writer *writer, struct perfdata *perfdata, const struct rewrite *rewrite, int fd);
void writer_done(struct writer *writer);
#define _cleanup_writer_ _cleanup_(writer_done)

int write_records(struct writer *writer, struct part *part);

/* Copies what follows the last whole record, so that it is not lost. */
void write_remainder(struct writer *writer, const struct part *part);

void write_feature_record(struct writer *writer, uint64_t id, const uint8_t *bytes, size_t size);
int write_cmdline_record(struct writer *writer);
