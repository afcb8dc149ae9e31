/* SPDX-License-Identifier: GPL-2.0-only */
/* Decides which of a ledger's sightings, if any, a record belongs to. */
#pragma once

#include "lib/ledger/excerpt.h"
#include "profile/repair/query.h"

struct match_options {
	enum origin origin;
	const struct id128 *boot; /* the recording's, if it is known */
	/* Does the file at `path` have this ctime? Then a later source may read what the daemon did not. */
	bool (*is_still_there)(const char *path, int64_t ctime_ns);
	uint32_t clock; /* the recording's, as in struct sighting_key */
};

/* Answers the query. Reorders and thins out the excerpt. Logs its error. */
int match_ledger(struct id_query *query, struct excerpt *excerpt, const struct match_options *options);
