/* SPDX-License-Identifier: GPL-2.0-only */
/* The rows of a list method, sorted. They are kept as text, since json-c's objects take kilobytes each. */
#pragma once

#include "lib/json.h"

struct listing_row {
	char *json;
	char *recorder;
	uint64_t id;
	uint64_t faults;
	uint64_t missing;
	uint64_t recorder_first_id;
	bool counted;
	bool open;
};

struct listing {
	struct listing_row *rows;
	size_t count;
	size_t capacity;
};

void listing_clear(struct listing *listing);

/* A row_handler for daemon_list(). */
int listing_add(json_object *row, void *listing);

/*
 * Drops the events that counted nothing, and returns how many. A recorder that is still running keeps a row,
 * which shows that it is being followed. Wants the listing sorted by recorder.
 */
size_t listing_drop_idle_events(struct listing *listing);

void listing_sort_worst_first(struct listing *listing);

/* Recorders in the order in which they opened their first event, and each one's events by ID. */
void listing_sort_by_recorder(struct listing *listing);

/* The index after the last row of the recorder of row `first`. */
size_t listing_recorder_end(const struct listing *listing, size_t first);

/* The caller owns the result. Logs its error. */
int listing_get(const struct listing *listing, size_t index, json_object **ret);

/* Prints "KEY":[ROWS], for the caller to put into an object. */
void listing_print_json(const struct listing *listing, const char *key, FILE *out);
