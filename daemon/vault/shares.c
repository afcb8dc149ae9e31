/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/vault/shares.h"

static int exceeds_limit(sqlite3 *db, const struct room_request *request)
{
	return index_run(db,
	                 "SELECT 1 WHERE ?1 + (SELECT total(" SQL_DISK_SIZE ") FROM contents"
	                 " WHERE EXISTS (SELECT 1 FROM files WHERE hash = contents.hash)) > ?2",
	                 SQL_INT(request->size), SQL_INT(request->limit));
}

/* Half of the vault stays root's, since one person may have many user IDs. */
static int find_heaviest(sqlite3 *db, const struct room_request *request, int64_t *ret)
{
	_cleanup_statement_ sqlite3_stmt *row = NULL;
	int r = index_query(db, &row,
	                    "SELECT payer, total(bytes) AS held FROM"
	                    " (SELECT payer, " SQL_DISK_SIZE " AS bytes FROM files WHERE hash IS NOT NULL"
	                    "  GROUP BY hash, payer UNION ALL SELECT ?1, ?2)"
	                    " GROUP BY payer HAVING payer != 0 OR ?1 = 0 OR held > ?3"
	                    " ORDER BY held DESC, payer = ?1 DESC LIMIT 1",
	                    SQL_INT(request->payer), SQL_INT(request->size), SQL_INT(request->limit / 2));

	if (r > 0)
		*ret = sqlite3_column_int64(row, 0);
	return r;
}

/* Returns 1, or 0 if the payer has nothing that may go. */
static int evict_oldest(sqlite3 *db, const struct room_request *request, int64_t payer)
{
	int r = index_run(db,
	                  "UPDATE files SET hash = NULL WHERE payer = ?1 AND hash ="
	                  " (SELECT hash FROM files WHERE payer = ?1 AND hash IS NOT NULL GROUP BY hash"
	                  "  HAVING NOT max(used_usec >= ?3 AND"
	                  "   EXISTS (SELECT 1 FROM ties WHERE recorder = ?2 AND file = files.id))"
	                  "  ORDER BY max(used_usec) LIMIT 1)",
	                  SQL_INT(payer), SQL_INT(payer == request->payer ? request->recorder_row : 0),
	                  SQL_INT(request->recent_usec));

	return r < 0 ? r : sqlite3_changes(db) > 0;
}

int shares_make_room(sqlite3 *db, const struct room_request *request)
{
	for (;;) {
		int64_t payer = 0;
		int r = exceeds_limit(db, request);

		if (r <= 0)
			return r < 0 ? r : 1;
		r = find_heaviest(db, request, &payer);
		if (r <= 0)
			return r;
		r = evict_oldest(db, request, payer);
		if (r <= 0)
			return r;
	}
}

/* Takes an eighth of the files, or of the recorders, of the user whose rows take the most room. */
static int trim_heaviest(sqlite3 *db)
{
	_cleanup_statement_ sqlite3_stmt *row = NULL;
	int64_t uid, count;
	bool recorders;
	int r;

	r = index_query(
		db, &row,
		"SELECT uid, count(*), total(400 + 2 * length(path)) AS bytes, 0 FROM files GROUP BY uid"
		" UNION ALL SELECT uid, count(*), total(100 + 24 * ("
		"  (SELECT count(*) FROM ties WHERE recorder = recorders.id) +"
		"  (SELECT count(*) FROM events WHERE recorder = recorders.id))), 1"
		" FROM recorders GROUP BY uid ORDER BY bytes DESC LIMIT 1");
	if (r <= 0)
		return r;
	uid = sqlite3_column_int64(row, 0);
	count = sqlite3_column_int64(row, 1) / 8 + 1;
	recorders = sqlite3_column_int(row, 3);
	index_release(TAKE_PTR(row));

	r = index_run(db,
	              recorders ? "DELETE FROM recorders WHERE id IN (SELECT id FROM recorders WHERE uid = ?1"
	                          " ORDER BY used_usec LIMIT ?2)"
	                        : "DELETE FROM files WHERE id IN (SELECT id FROM files WHERE uid = ?1"
	                          " ORDER BY hash IS NOT NULL, used_usec LIMIT ?2)",
	              SQL_INT(uid), SQL_INT(count));
	return r < 0 ? r : 1;
}

int shares_trim_index(sqlite3 *db, uint64_t max_bytes)
{
	for (;;) {
		int r = index_run(db,
		                  "SELECT 1 FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
		                  " WHERE (page_count - freelist_count) * page_size > ?1",
		                  SQL_INT(max_bytes));

		if (r <= 0)
			return r;
		r = trim_heaviest(db);
		if (r <= 0)
			return r;
	}
}
