/* SPDX-License-Identifier: GPL-2.0-only */
/* The recording's build ID table. A file has it as a feature, and a pipe has a record for each row. */
#pragma once

#include "profile/recording/perfdata/sink.h"

/* Takes the rows of the feature as far as they are whole. Returns 0, -ENOMEM, or -EBADMSG if some are not. */
int table_absorb(struct perfdata *perfdata, const uint8_t *bytes, size_t size);

/* Returns 0, also for a record that is malformed, or -ENOMEM. */
int table_absorb_record(struct perfdata *perfdata, const struct record *record);

/* Appends a row for the host. Returns 1, 0 if the table cannot take it, or -ENOMEM. */
int table_append(struct perfdata *perfdata, const char *path, const struct build_id *id, uint16_t cpumode);

/* Whether a BUILD_ID record is a row that has been found to be stale. */
bool table_record_is_stale(const struct perfdata *perfdata, const struct record *record);

/* These two leave out stale rows, and those that lie among the records. */
bool table_has_rows(const struct perfdata *perfdata);
void table_write(const struct perfdata *perfdata, struct sink *sink, bool as_records);
