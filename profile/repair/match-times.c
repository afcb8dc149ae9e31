/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A row knows the times of its first and last record, and covers the records of its identity in between.
 *
 *     version a   |--------|                       |
 *     version b                |------|        |-------|
 *     answer      aaaaaaaaaa...bbbbbbbb........bbbb?bbbb
 *
 * Where another file could have had the identity unseen, a row vouches only for its two ends. It still
 * contests the time in between.
 */
#include "profile/repair/match-group.h"

#define MAX_EDGES_PER_ROW 6

struct edge {
	uint64_t time;
	size_t answer; /* the index of the first row that has it */
	int change;    /* 1 where a stretch begins, and -1 just after its end */
	bool vouches;
};

struct sweep {
	const struct ledger_row **rows; /* sorted by answer */
	struct edge *edges;
	size_t n_edges;
	size_t *open_stretches; /* by answer */
};

static void sweep_done(struct sweep *sweep)
{
	free(sweep->rows);
	free(sweep->edges);
	free(sweep->open_stretches);
}

static int compare_rows(const void *a, const void *b)
{
	return compare_answers(*(const struct ledger_row *const *)a, *(const struct ledger_row *const *)b);
}

/* At one time, what begins comes before what ends, so that no count goes below 0. */
static int compare_edges(const void *left, const void *right)
{
	const struct edge *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(b->change, a->change);
}

static void add_stretch(struct sweep *sweep, size_t answer, uint64_t first, uint64_t last, bool vouches)
{
	sweep->edges[sweep->n_edges++] =
		(struct edge){.time = first, .answer = answer, .change = 1, .vouches = vouches};
	sweep->edges[sweep->n_edges++] =
		(struct edge){.time = last + 1, .answer = answer, .change = -1, .vouches = vouches};
}

static void add_row(struct sweep *sweep, const struct excerpt *excerpt, const struct ledger_row *row,
                    size_t answer)
{
	const struct record_times *times = &row->times;

	/* A record with no time may lie inside another version's, unless the identity is sole. */
	if (!times->sole && (times->untimed || times->first == 0))
		add_stretch(sweep, answer, 0, UINT64_MAX - 1, false);
	if (times->first == 0)
		return;
	if (times->sole || excerpt_is_complete(excerpt, row->boot, row->first_ns, row->last_ns)) {
		add_stretch(sweep, answer, times->first, times->last, true);
		return;
	}
	if (!times->untimed)
		add_stretch(sweep, answer, times->first, times->last, false);
	add_stretch(sweep, answer, times->first, times->first, true);
	add_stretch(sweep, answer, times->last, times->last, true);
}

static size_t cut_at_edges(const struct sweep *sweep, struct piece *pieces)
{
	size_t n = 0, answers = 0, sum_of_answers = 0, vouching = 0;

	for (size_t i = 0; i < sweep->n_edges; i++) {
		const struct edge *edge = &sweep->edges[i];
		size_t *open = &sweep->open_stretches[edge->answer];
		struct piece piece = {.time = edge->time};

		*open += edge->change;
		vouching += edge->vouches ? edge->change : 0;
		/* While only one answer is open, the sum says which. */
		if (*open == (edge->change > 0 ? 1 : 0)) {
			answers += edge->change;
			sum_of_answers += edge->answer * edge->change;
		}
		if (i + 1 < sweep->n_edges && sweep->edges[i + 1].time == edge->time)
			continue;

		if (answers == 1 && vouching > 0)
			piece.row = sweep->rows[sum_of_answers];
		else
			piece.ambiguous = answers > 0;
		if (n == 0 || pieces[n - 1].row != piece.row || pieces[n - 1].ambiguous != piece.ambiguous)
			pieces[n++] = piece;
	}
	return n;
}

ssize_t match_by_times(const struct excerpt *excerpt, const struct match_group *group, const char *path,
                       struct piece **ret)
{
	_cleanup_(sweep_done) struct sweep sweep = {
		.rows = calloc(group->n_rows, sizeof(struct ledger_row *)),
		.edges = calloc(group->n_rows, MAX_EDGES_PER_ROW * sizeof(struct edge)),
		.open_stretches = calloc(group->n_rows, sizeof(size_t)),
	};
	uint32_t hash = path_hash(path);
	size_t n = 0;

	*ret = calloc(group->n_rows, MAX_EDGES_PER_ROW * sizeof(**ret));
	if (!sweep.rows || !sweep.edges || !sweep.open_stretches || !*ret)
		return -ENOMEM;

	for (size_t i = 0; i < group->n_rows; i++)
		if (group->rows[i].times.path_hash == 0 || group->rows[i].times.path_hash == hash)
			sweep.rows[n++] = &group->rows[i];
	qsort(sweep.rows, n, sizeof(struct ledger_row *), compare_rows);
	for (size_t i = 0, answer = 0; i < n; i++) {
		if (compare_answers(sweep.rows[answer], sweep.rows[i]) != 0)
			answer = i;
		add_row(&sweep, excerpt, sweep.rows[i], answer);
	}
	qsort(sweep.edges, sweep.n_edges, sizeof(struct edge), compare_edges);
	return (ssize_t)cut_at_edges(&sweep, *ret);
}
