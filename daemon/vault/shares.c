/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/vault/shares.h"

#define RECENT_USEC (3600 * USEC_PER_SECOND)
/* If this many of a payer's oldest copies are the recorder's own, no time goes into looking for another. */
#define MAX_PASSED_OVER 64

/* Half of the vault stays root's, since one person may have many user IDs. In a tie the asker gives way. */
static int find_heaviest(struct store *store, const struct room_request *request, int64_t *ret)
{
	int r = database_ask(
		store->index, ret,
		"SELECT payer FROM shares WHERE payer != :payer AND (payer != 0 OR bytes > :half)"
		" AND bytes > :size + ifnull((SELECT bytes FROM shares WHERE payer = :payer), 0)"
		" ORDER BY bytes DESC LIMIT 1",
		SQL_INT(payer, request->payer), SQL_INT(half, store->config.max_bytes / 2),
		SQL_INT(size, request->size));

	if (r == 0)
		*ret = request->payer;
	return r;
}

/* Returns 1, or 0 if the payer has nothing that may go. */
static int evict_oldest(struct store *store, const struct room_request *request, int64_t payer)
{
	int r = database_run(
		store->index,
		"DELETE FROM holdings WHERE payer = :payer AND hash = (SELECT hash FROM"
		" (SELECT hash, used_usec FROM holdings WHERE payer = :payer ORDER BY used_usec LIMIT :count) AS old"
		" WHERE used_usec < :recent OR NOT EXISTS (SELECT 1 FROM files CROSS JOIN ties ON file = id"
		"  WHERE hash = old.hash AND payer = :payer AND recorder = :recorder) LIMIT 1)",
		SQL_INT(payer, payer), SQL_INT(count, MAX_PASSED_OVER),
		SQL_INT(recent, age_clock_now(&store->clock) - RECENT_USEC),
		SQL_INT(recorder, payer == request->payer ? request->recorder_row : 0));

	return r < 0 ? r : database_changes(store->index) > 0;
}

int shares_make_room(struct store *store, const struct room_request *request)
{
	for (;;) {
		int64_t bytes, payer;
		int r = database_ask(store->index, &bytes, "SELECT bytes FROM total");

		if (r < 0)
			return r;
		if ((uint64_t)bytes + request->size <= store->config.max_bytes)
			return 1;
		r = find_heaviest(store, request, &payer);
		if (r >= 0)
			r = evict_oldest(store, request, payer);
		if (r <= 0)
			return r;
	}
}

/* Rows without a copy go first, and recorders that may still run go last. */
static int trim_group(struct store *store, sqlite3_stmt *group, uint64_t *rows)
{
	const uint64_t payer = row_number(group, "payer"), count = row_number(group, "count") / 8 + 1;
	int r;

	*rows += count;
	store->recorder_row = 0;
	if (row_number(group, "are_recorders"))
		return database_run(
			store->index,
			"DELETE FROM recorders WHERE id IN (SELECT id FROM recorders WHERE uid = :uid"
			" ORDER BY boot = :boot AND NOT ended, used_usec LIMIT :count)",
			SQL_INT(uid, payer), SQL_OBJECT(boot, store->config.boot), SQL_INT(count, count));
	r = database_run(store->index,
	                 "INSERT INTO leaving SELECT id FROM files WHERE payer = :payer"
	                 " ORDER BY ifnull(hash IN (SELECT hash FROM contents), 0), used_usec LIMIT :count",
	                 SQL_INT(payer, payer), SQL_INT(count, count));
	return r < 0 ? r : index_drop_leaving(store, UINT64_MAX);
}

/*
 * Each user has two groups of rows: files, and recorders. The ties to a user's files count with those files,
 * unless the recorder is that user's too. The heaviest groups lose an eighth, until a share of the whole has
 * gone that makes the weighing worth its time. Returns 1, or 0 if there is nothing to take.
 */
static int trim_heaviest(struct store *store, uint64_t *rows)
{
	_cleanup_row_ sqlite3_stmt *groups = NULL;
	uint64_t taken = 0;
	int r = database_query(
		store->index, &groups,
		"WITH weights (payer, are_recorders, count, bytes) AS ("
		" SELECT payer, 0, 1, 400 + 2 * length(path) FROM files"
		" UNION ALL SELECT uid, 1, 1, 100 FROM recorders"
		" UNION ALL SELECT uid, 1, 0, 24 FROM events JOIN recorders ON id = recorder"
		" UNION ALL SELECT payer, payer = recorders.uid, 0, 48 FROM ties"
		"  JOIN files ON files.id = file JOIN recorders ON recorders.id = recorder),"
		" sums AS MATERIALIZED (SELECT payer, are_recorders, sum(count) AS count, sum(bytes) AS bytes"
		"  FROM weights GROUP BY payer, are_recorders),"
		" whole AS MATERIALIZED (SELECT sum(bytes) AS everyone, sum(bytes * (payer = 0)) AS root FROM sums)"
		" SELECT * FROM sums, whole WHERE payer != 0 OR 2 * root > everyone ORDER BY bytes DESC");

	for (; r > 0 && taken <= row_number(groups, "everyone") / 32; r = row_next(groups)) {
		taken += row_number(groups, "bytes") / 8 + 1;
		r = trim_group(store, groups, rows);
		if (r < 0)
			return r;
	}
	return r < 0 ? r : taken > 0;
}

int shares_trim_index(struct store *store, uint64_t max_bytes, uint64_t *rows)
{
	for (;;) {
		uint64_t size;
		int r = database_size(store->index, &size);

		if (r < 0 || size <= max_bytes)
			return r;
		r = trim_heaviest(store, rows);
		if (r <= 0)
			return r;
	}
}
