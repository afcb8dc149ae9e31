/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/ledger/excerpt.h"

#include "lib/array.h"

void excerpt_done(struct excerpt *excerpt)
{
	free(excerpt->event_ids);
	free(excerpt->rows);
	free(excerpt->spans);
}

int excerpt_add_row(struct excerpt *excerpt, json_object *object)
{
	struct ledger_row row;
	int r = ledger_row_from_json(object, &row);

	if (r < 0 || excerpt->n_event_ids == 0 ||
	    !bsearch(&row.event_id, excerpt->event_ids, excerpt->n_event_ids, sizeof(uint64_t), compare_u64))
		return r;
	if (!ARRAY_RESERVE(excerpt->rows, excerpt->rows_room, excerpt->n_rows + 1))
		return -ENOMEM;
	excerpt->rows[excerpt->n_rows++] = row;
	return 0;
}

int excerpt_add_span(struct excerpt *excerpt, json_object *object)
{
	struct ledger_span span;
	int r = ledger_span_from_json(object, &span);

	if (r < 0)
		return r;
	if (!ARRAY_RESERVE(excerpt->spans, excerpt->spans_room, excerpt->n_spans + 1))
		return -ENOMEM;
	excerpt->spans[excerpt->n_spans++] = span;
	return 0;
}
