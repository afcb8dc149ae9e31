/* SPDX-License-Identifier: GPL-2.0-only */
/* The rows of a ledger, and their JSON form in io.buildid.Ledger and in an export. */
#pragma once

#include "include/file-id.h"
#include "lib/boot.h"
#include "lib/id-result.h"
#include "lib/json.h"

/* One version of one file, as one recorder saw it mapped from one cgroup. Times are CLOCK_MONOTONIC. */
struct ledger_row {
	struct file_id file;
	int64_t ctime_ns;
	struct id128 boot;
	uint64_t event_id; /* the records are of some events from this one to the last */
	uint64_t last_event_id;
	uint64_t records;
	uint64_t first_ns;
	uint64_t last_ns;
	struct first_record {
		uint64_t pid;
		uint64_t start;
		uint64_t time_ns; /* 0 if the daemon missed it */
	} first_record;
	/* What ties the row to records. Rows of schema 1 have none of it. */
	struct record_times {
		uint64_t first; /* as in the records; 0 if none had a time */
		uint64_t last;
		/* These are as in struct sighting_key and struct sighting_counts. */
		uint32_t clock;
		uint32_t path_hash;
		bool untimed;
		bool sole;
	} times;
	struct id_result result;
};

/* The ledger has every row of a time that lies in a complete span and in no incomplete one. */
struct ledger_span {
	uint64_t from_ns;
	uint64_t to_ns;
	bool complete;
	struct id128 boot;
};

json_object *ledger_row_to_json(const struct ledger_row *row);
json_object *ledger_span_to_json(const struct ledger_span *span);

/* These return 0 or -EBADMSG. Members that they do not know are ignored. */
int ledger_row_from_json(json_object *object, struct ledger_row *ret);
int ledger_span_from_json(json_object *object, struct ledger_span *ret);
