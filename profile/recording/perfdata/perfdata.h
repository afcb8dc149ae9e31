/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An open recording: a file, a capture of a pipe, or a directory. Nothing in profile/recording/perfdata logs.
 * A function that fails on the input leaves the offset and the cause in `error`, and one that can go on adds
 * a line to `warnings`.
 */
#pragma once

#include "profile/recording/perfdata/events.h"
#include "profile/recording/perfdata/stats.h"

/* For a section that we have to hold in memory. All others may have any size. */
#define PERFDATA_MAX_SECTION (64 << 20)
#define PERFDATA_MAX_PARTS 8192
#define PERFDATA_MAX_WARNINGS 16

/* The first part has the header. The others are the data.N files of a directory, or the files of a series. */
struct part {
	char *name; /* in the directory, or the path of a later file of a series; else NULL */
	int fd;     /* -1 inside a series, while the file is not being read */
	ino_t inode;
	uint64_t size;
	uint64_t begin, end; /* of the records. Reading moves `end` back to where they stop being whole. */
	uint64_t first_time, last_time; /* of a file of a series, once that has been scanned */
};

/* An entry of the recording's own build ID table. */
struct table_entry {
	char *path;
	struct build_id id;
	uint32_t machine; /* a guest's pid, or -1 */
	uint16_t cpumode;
	bool size_guessed;      /* the row does not say how long the ID is */
	bool stale;             /* the records contradict it, so a new table leaves it out */
	uint64_t record_offset; /* 0 unless the row is a BUILD_ID record */
};

struct perfdata {
	enum byte_order order;
	bool is_pipe;
	bool is_directory;
	bool is_series;
	bool unfinished;
	struct part *parts;
	size_t n_parts, parts_room;

	/* The file format only. */
	uint8_t header[HEADER_END];
	uint64_t header_size, attr_size;
	struct section attrs;
	bool has_feature[FEATURE_COUNT];
	struct section features[FEATURE_COUNT];
	unsigned bitmap_word_size;

	/* A pipe has what follows among its records, so it is complete once they have been read. */
	uint64_t absorbed_until;
	struct events events;
	char *hostname, *release, *arch; /* as uname(2) gave them; NULL if absent */

	/* With `perf record -k`, one moment on the wall clock and on the records' clock. Otherwise all 0. */
	int64_t clock_start_ns;
	uint64_t clock_reference_ns;

	uint32_t compression_level, chunk_limit;
	/* May be NULL. The caller's, with the stream as the last file left it. Good for one reading. */
	struct unpacker *unpacker;

	struct table_entry *table;
	size_t n_table, table_room;
	size_t n_table_read; /* up to here, the rows are in the order of their `record_offset` */
	bool table_opaque;   /* not all of it could be read, so it is never changed */
	bool table_changed;  /* writing `table` would not give what the recording has */

	uint8_t *cmdline; /* the feature, without our string */
	size_t cmdline_size;
	uint32_t cmdline_strings;
	bool cmdline_opaque; /* it could not be read, so it cannot take our string */
	bool has_stats;
	bool foreign_stats; /* of a later version, or malformed */
	struct stats stats;

	char error[512];
	char warnings[2048];
	const char *warned[PERFDATA_MAX_WARNINGS]; /* their formats */
};

/* Returns NULL when out of memory. */
struct perfdata *perfdata_new(void);
void perfdata_free(struct perfdata *perfdata);

uint64_t perfdata_size(const struct perfdata *perfdata);

/* For the other files of this library. */

/* Returns -EBADMSG. */
int perfdata_fail(struct perfdata *perfdata, const struct part *part, uint64_t offset, const char *format,
                  ...) _printf_(4, 5);

/* Each `format` is given once for a recording. With a NULL `part`, the line names no place. */
void perfdata_warn(struct perfdata *perfdata, const struct part *part, uint64_t offset, const char *format,
                   ...) _printf_(4, 5);
void perfdata_warn_malformed(struct perfdata *perfdata, const struct part *part, const struct record *record);

int perfdata_read(struct perfdata *perfdata, const struct part *part, uint64_t offset, void *to, size_t size);
int perfdata_check_section(struct perfdata *perfdata, struct section section, const char *what);
int perfdata_load(struct perfdata *perfdata, struct section section, const char *what, uint8_t **ret);
int perfdata_add_event(struct perfdata *perfdata, uint64_t offset, const uint8_t *attr, size_t attr_size,
                       const uint8_t *ids, size_t n_ids);

static inline bool perfdata_holds(const struct perfdata *perfdata, struct section section)
{
	return section.offset <= perfdata->parts->size &&
	       section.size <= perfdata->parts->size - section.offset;
}

/* Where feature `id` has its bit in the header's bitmap. */
static inline size_t feature_byte(const struct perfdata *perfdata, unsigned id)
{
	return HEADER_FEATURES +
	       (perfdata->order == ORDER_BIG ? id / 8 ^ (perfdata->bitmap_word_size - 1) : id / 8);
}
