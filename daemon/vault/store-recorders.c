/* SPDX-License-Identifier: GPL-2.0-only */
/* The part of store.h that concerns recorders. */
#include <assert.h>

#include "daemon/vault/index.h"
#include "daemon/vault/store.h"

static void change_recorder(struct store *store, struct recorder_id recorder, struct store_change change)
{
	change.entry.recorder = recorder.key;
	change.entry.payer = change.entry.binary.uid = recorder.uid;
	store_change(store, &change);
}

/* A process that had closed all its events may open others. */
static int apply_events(struct store *store, struct store_change *change)
{
	int64_t row = 0;
	int r = index_put_recorder(store, store_entry_recorder(&change->entry), &row);

	if (r >= 0)
		r = database_run(store->index, "UPDATE recorders SET ended = 0 WHERE id = :row AND ended",
		                 SQL_INT(row, row));
	if (r < 0)
		return r;
	return database_run(store->index,
	                    "INSERT INTO events VALUES (:row, :first, :last)"
	                    " ON CONFLICT DO UPDATE SET last = max(last, :last)",
	                    SQL_INT(row, row), SQL_INT(first, change->first), SQL_INT(last, change->last));
}

void store_add_events(struct store *store, struct recorder_id recorder, uint64_t first, uint64_t last)
{
	assert(first <= last && last - first < STORE_MAX_RUN);

	change_recorder(store, recorder,
	                (struct store_change){.apply = apply_events, .first = first, .last = last});
}

/* A recorder is told of each file only now and then, so all that it has seen counts as seen at its end. */
static int refresh_files(struct store *store, int64_t recorder_row)
{
	const int64_t now_usec = age_clock_now(&store->clock);
	int r = database_run(store->index,
	                     "UPDATE files SET used_usec = :now, seen_usec = :seen WHERE used_usec < :fresh"
	                     " AND id IN (SELECT file FROM ties WHERE recorder = :row)",
	                     SQL_INT(now, now_usec), SQL_INT(seen, now_ns(CLOCK_REALTIME) / NS_PER_USEC),
	                     SQL_INT(fresh, now_usec - INDEX_FRESH_USEC), SQL_INT(row, recorder_row));

	if (r < 0 || database_changes(store->index) == 0)
		return r;
	return database_run(
		store->index,
		"UPDATE holdings SET used_usec = :now WHERE (hash, payer) IN (SELECT hash, payer FROM ties"
		" CROSS JOIN files ON id = file WHERE recorder = :row AND used_usec = :now)",
		SQL_INT(now, now_usec), SQL_INT(row, recorder_row));
}

static int apply_vouch(struct store *store, struct store_change *change)
{
	int64_t row = 0;
	int r = index_put_recorder(store, store_entry_recorder(&change->entry), &row);

	if (r >= 0)
		r = database_run(store->index,
		                 "UPDATE recorders SET vouched_ns = max(vouched_ns, :until), ended = :ended"
		                 " WHERE id = :row",
		                 SQL_INT(until, MIN(change->until_ns, INT64_MAX)),
		                 SQL_INT(ended, change->has_ended), SQL_INT(row, row));
	return r >= 0 && change->has_ended ? refresh_files(store, row) : r;
}

void store_vouch(struct store *store, struct recorder_id recorder, uint64_t until_ns, bool has_ended)
{
	change_recorder(
		store, recorder,
		(struct store_change){.apply = apply_vouch, .until_ns = until_ns, .has_ended = has_ended});
}

static int apply_gap(struct store *store, struct store_change *change)
{
	int64_t row = 0;
	int r = index_put_recorder(store, store_entry_recorder(&change->entry), &row);

	return r < 0 ? r : index_put_gap(store, row, change->payer, change->until_ns);
}

void store_add_gap(struct store *store, struct recorder_id recorder, int64_t payer, uint64_t until_ns)
{
	change_recorder(store, recorder,
	                (struct store_change){.apply = apply_gap, .payer = payer, .until_ns = until_ns});
}
