/* SPDX-License-Identifier: GPL-2.0-only */
#include "lib/ledger/excerpt.h"

#include "lib/array.h"

void excerpt_done(struct excerpt *excerpt)
{
	free(excerpt->event_ids);
	free(excerpt->rows);
	free(excerpt->spans);
}

static bool has_event(const struct excerpt *excerpt, uint64_t first, uint64_t last)
{
	size_t low = ARRAY_COUNT_BELOW(excerpt->event_ids, excerpt->n_event_ids, &first, compare_u64);

	return low < excerpt->n_event_ids && excerpt->event_ids[low] <= last;
}

int excerpt_add_row(struct excerpt *excerpt, json_object *object)
{
	struct ledger_row row;
	int r = ledger_row_from_json(object, &row);

	if (r < 0 || !has_event(excerpt, row.event_id, row.last_event_id))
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

bool excerpt_is_complete(const struct excerpt *excerpt, struct id128 boot, uint64_t from_ns, uint64_t to_ns)
{
	bool complete = false;

	for (size_t i = 0; i < excerpt->n_spans; i++) {
		const struct ledger_span *span = &excerpt->spans[i];

		if (!id128_equal(span->boot, boot))
			continue;
		if (span->complete)
			complete |= span->from_ns <= from_ns && to_ns <= span->to_ns;
		else if (span->from_ns <= to_ns && from_ns <= span->to_ns)
			return false;
	}
	return complete;
}
