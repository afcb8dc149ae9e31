/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes a recording out again, with changes. Its records must have been read once before. */
#pragma once

#include "profile/recording/perfdata/perfdata.h"

/* Takes an editor's records to the next editor, or after the last one to the file. */
struct record_output {
	const struct part *part; /* that is being read */
	struct writer *writer;
	const struct record_editor *editor;
	const struct record *source;
};

/*
 * Sees the records in the order of the file, unpacked, and only what it puts is written. It does not see
 * attributes, features, rows of the ID table, or records with a payload. Errors are returned silently.
 */
struct record_editor {
	int (*edit)(const struct record *record, const struct record_output *output, void *userdata);
	void *userdata;
	bool wants_samples; /* otherwise they pass it by, which is much faster */
	const struct record_editor *next;
};

/* Puts one whole record, in the recording's byte order. It is compressed if the one being edited was. */
int record_output_put(const struct record_output *output, const uint8_t *bytes);

struct rewrite {
	const struct record_editor *editors; /* the first of the chain; may be NULL */
	/* May be NULL. Gets the bytes of input that have been dealt with since the last call. */
	void (*advance)(uint64_t bytes);
	const char *stats; /* replaces the stored stats, unless NULL */
	bool table;        /* replaces the build ID table by `perfdata->table` as it is now */
	/* Attributes, compressed records and a pipe's features take the form that perf 6.1 reads. */
	bool for_older_perf;
	/* Stored where perf has left them 0. `perf report --time` needs them for shares of the time. */
	uint64_t first_sample_time, last_sample_time;
};

static inline bool rewrite_changes_anything(const struct rewrite *rewrite)
{
	return rewrite->editors || rewrite->stats || rewrite->table || rewrite->for_older_perf;
}

/* Whether the format has a place for `stats`. */
bool perfdata_can_store(const struct perfdata *perfdata, const char *stats);

/*
 * Writes one part in the format it has, or for the first of a series all as one file. The first part of the
 * file format needs an `fd` that can seek.
 */
int perfdata_write_part(struct perfdata *perfdata, struct part *part, const struct rewrite *rewrite, int fd);

/* Writes the whole recording in the pipe format. Warns if something has no place there. */
int perfdata_write_pipe(struct perfdata *perfdata, const struct rewrite *rewrite, int fd);
