/* SPDX-License-Identifier: GPL-2.0-only */
/* The part of a ledger that concerns one recording. */
#pragma once

#include "lib/ledger/row.h"

struct excerpt {
	uint64_t *event_ids; /* the recording's, sorted */
	size_t n_event_ids;

	struct ledger_row *rows;
	size_t n_rows, rows_room;
	struct ledger_span *spans;
	size_t n_spans, spans_room;
};

void excerpt_done(struct excerpt *excerpt);

/* These pass over what is not the recording's. They return 0, -EBADMSG or -ENOMEM, and log nothing. */
int excerpt_add_row(struct excerpt *excerpt, json_object *object);
int excerpt_add_span(struct excerpt *excerpt, json_object *object);

/* Whether the ledger has every row of this stretch of CLOCK_MONOTONIC. */
bool excerpt_is_complete(const struct excerpt *excerpt, struct id128 boot, uint64_t from_ns, uint64_t to_ns);
