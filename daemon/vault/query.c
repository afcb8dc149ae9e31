/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/vault/query.h"

#include "daemon/vault/disk.h"
#include "lib/clock.h"

/* A page ends early once its paths are this long. */
#define PAGE_PATH_BYTES 8192

#define FILE_COLUMNS \
	"id, path, device, inode, generation, ctime_ns, size, build_id, uid, owner, public, used_usec, hash," \
	" reason, readable"

void vault_page_done(struct vault_page *page)
{
	for (size_t i = 0; i < page->count; i++)
		free(page->binaries[i].path);
}

static enum reason read_reason(sqlite3_stmt *row, uint32_t caller, struct content_hash *ret_hash)
{
	const char *reason = (const char *)sqlite3_column_text(row, 13);

	if (sqlite3_column_type(row, 12) == SQLITE_NULL)
		return reason ? reason_from_name(reason) : REASON_EVICTED;
	if (caller != 0 && !sqlite3_column_int(row, 14))
		return REASON_NOT_PERMITTED;
	return index_column_bytes(row, 12, ret_hash, sizeof(*ret_hash)) ? REASON_NONE : REASON_UNREADABLE;
}

static int read_binary(sqlite3_stmt *row, uint32_t caller, struct vault_binary *ret)
{
	const char *path = (const char *)sqlite3_column_text(row, 1);
	const void *id = sqlite3_column_blob(row, 7);

	*ret = (struct vault_binary){
		.path = strdup(path ?: ""),
		.file.device = (uint32_t)sqlite3_column_int64(row, 2),
		.file.inode = (uint64_t)sqlite3_column_int64(row, 3),
		.file.generation = (uint32_t)sqlite3_column_int64(row, 4),
		.ctime_ns = sqlite3_column_int64(row, 5),
		.size = (uint64_t)sqlite3_column_int64(row, 6),
		.uid = (uint32_t)sqlite3_column_int64(row, 8),
		.owner = (uint32_t)sqlite3_column_int64(row, 9),
		.public = sqlite3_column_int(row, 10),
		.last_seen = (uint64_t)(sqlite3_column_int64(row, 11) / USEC_PER_SECOND),
		.mapped = sqlite3_column_int(row, 15),
		.running = sqlite3_column_int(row, 16),
		.pid = (uint32_t)sqlite3_column_int64(row, 17),
		.address = (uint64_t)sqlite3_column_int64(row, 18),
	};
	if (id)
		ret->id = build_id_make(id, (size_t)sqlite3_column_bytes(row, 7));
	ret->reason = read_reason(row, caller, &ret->hash);
	return ret->path ? 0 : -ENOMEM;
}

/* Nothing is proven by a recorder whose ties may lack a version, nor where several recorders match. */
static int select_by_events(struct store *store, const struct vault_listing *listing, const char *events,
                            sqlite3_stmt **ret)
{
	return index_query(
		store->db, ret,
		"WITH found AS MATERIALIZED (SELECT DISTINCT recorder, ended AND reported IS stored AS complete"
		"  FROM json_each(?3) AS wanted CROSS JOIN events CROSS JOIN recorders ON recorder = recorders.id"
		"  WHERE first > wanted.value - ?5 AND first <= wanted.value AND last >= wanted.value"
		"  AND (?2 = 0 OR uid = ?2) AND (?4 IS NULL OR boot = ?4)),"
		" best AS (SELECT iif(count(*) = 1 AND min(complete) AND ?4 IS NOT NULL, ?6, ?7) AS proof FROM found)"
		" SELECT " FILE_COLUMNS ", min(max(mapped), proof), min(max(running), proof), pid, address"
		" FROM best CROSS JOIN found CROSS JOIN ties USING (recorder) CROSS JOIN files ON id = file"
		" WHERE file > ?1 GROUP BY file ORDER BY file",
		SQL_INT(listing->after), SQL_INT(listing->uid), SQL_TEXT(events),
		SQL_BYTES(sd_id128_is_null(listing->boot) ? NULL : &listing->boot, sizeof(listing->boot)),
		SQL_INT(STORE_MAX_RUN), SQL_INT(PROOF_GIVEN), SQL_INT(PROOF_LACKING));
}

static int list(struct store *store, const struct vault_listing *listing, struct vault_page *page)
{
	_cleanup_json_ json_object *events = json_new_array();
	_cleanup_statement_ sqlite3_stmt *rows = NULL;
	size_t path_bytes = 0;
	int r;

	for (size_t i = 0; i < listing->n_events; i++)
		json_append(events, json_object_new_uint64(listing->events[i]));
	if (listing->by_events)
		r = select_by_events(store, listing, json_format(events), &rows);
	else
		r = index_query(store->db, &rows,
		                "SELECT " FILE_COLUMNS
		                ", 0, 0, 0, 0 FROM files WHERE id > ?1 AND (?2 = 0 OR uid = ?2)"
		                " ORDER BY id",
		                SQL_INT(listing->after), SQL_INT(listing->uid));

	for (; r > 0; r = index_next(rows)) {
		if (page->count == VAULT_PAGE_ROWS || path_bytes >= PAGE_PATH_BYTES)
			return 0;
		r = read_binary(rows, listing->uid, &page->binaries[page->count]);
		if (r < 0)
			return r;
		path_bytes += strlen(page->binaries[page->count++].path);
		page->next = (uint64_t)sqlite3_column_int64(rows, 0);
	}
	page->next = 0;
	return r;
}

int store_list(struct store *store, const struct vault_listing *listing, struct vault_page *page)
{
	int r = store_ready(store);

	if (r < 0)
		return r;
	r = list(store, listing, page);
	return r < 0 ? store_fail(store, r) : 0;
}

int store_open_by_hash(struct store *store, uint32_t uid, const struct content_hash *hash)
{
	int r = store_ready(store);

	if (r < 0)
		return r;
	r = index_run(store->db,
	              "SELECT 1 FROM files WHERE hash = ?1 AND (?2 = 0 OR (uid = ?2 AND readable))",
	              SQL_OBJECT(*hash), SQL_INT(uid));
	if (r < 0)
		return store_fail(store, r);
	return r > 0 ? disk_open_copy(store->directory, hash) : -ENOENT;
}

/* As in vault_choose_by_id(), root's files come first, and equals that differ cancel each other. */
int store_open_by_id(struct store *store, uint32_t uid, const struct build_id *id)
{
	_cleanup_statement_ sqlite3_stmt *row = NULL;
	struct content_hash hash;
	int r = store_ready(store);

	if (r < 0)
		return r;
	r = index_query(store->db, &row,
	                "SELECT min(hash), count(DISTINCT hash) FROM files WHERE build_id = ?1"
	                " AND hash IS NOT NULL AND owner IN (0, ?2) AND (?2 = 0 OR (uid = ?2 AND readable))"
	                " GROUP BY public, owner ORDER BY public DESC, owner LIMIT 1",
	                SQL_BYTES(id->bytes, id->size), SQL_INT(uid));
	if (r < 0)
		return store_fail(store, r);
	if (r == 0 || sqlite3_column_int(row, 1) != 1 || !index_column_bytes(row, 0, &hash, sizeof(hash)))
		return -ENOENT;
	return disk_open_copy(store->directory, &hash);
}
