/* SPDX-License-Identifier: GPL-2.0-only */
/* What an origin is asked, and what it may use to answer. */
#pragma once

#include "profile/repair/start.h"

struct id_query;

struct resolve_options {
	const char *socket;
	const char *ledger; /* these two may be NULL */
	const char *symfs;
	bool trust_path;
	bool table_only; /* with that, believe the ID table and open no file */
	bool plain;      /* MMAP records too */

	struct cache *cache; /* perf's, for the steps after the repair too; may be NULL */

	/* The index of what `record` captured, which lies in a folder below this one. It may be NULL. */
	const struct captured *captured;
	int (*ask_captured)(const struct captured *captured, struct id_query *query, enum origin origin);
};

struct id_query {
	/* The open mappings that concern this origin. They have `in_query` set. */
	struct mapping **mappings;
	size_t n_mappings;

	struct scan *scan;
	const struct perfdata *perfdata;
	const struct start *start;
	const struct resolve_options *options;
};

/*
 * Hands on every record of the query's mappings, in the order of the file. Records are not kept in
 * memory, so each call reads the recording again. A negative return ends the walk. Logs its own errors.
 */
typedef int (*mapping_record_handler)(struct mapping *mapping, const struct mmap *record, void *userdata);
int id_query_walk(struct id_query *query, mapping_record_handler handler, void *userdata);
