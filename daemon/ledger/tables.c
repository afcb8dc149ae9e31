/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/ledger/tables.h"

#define MAX_ROWS_PER_STEP 1024

/* `updated` is in seconds of the age clock. */
#define NOW "(SELECT last_usec / 1000000 FROM clock)"
#define WIDEN_SPAN "ON CONFLICT DO UPDATE SET to_ns = max(to_ns, excluded.to_ns), updated = excluded.updated"
#define OLD_GAPS \
	"FROM spans WHERE rowid IN (SELECT rowid FROM spans WHERE boot = :boot AND NOT complete" \
	" AND from_ns > 0 ORDER BY from_ns DESC LIMIT -1 OFFSET 256)"

static const char *const steps[] = {
	"CREATE TABLE sightings ("
	" boot BLOB NOT NULL, key BLOB NOT NULL, uid INTEGER NOT NULL, event INTEGER NOT NULL,"
	" device INTEGER NOT NULL, inode INTEGER NOT NULL, generation INTEGER NOT NULL,"
	" ctime_ns INTEGER NOT NULL, records INTEGER NOT NULL,"
	" first_ns INTEGER NOT NULL, last_ns INTEGER NOT NULL,"
	" record_ns INTEGER NOT NULL, record_pid INTEGER NOT NULL, record_start INTEGER NOT NULL,"
	" reason TEXT NOT NULL, build_id BLOB, checksum INTEGER NOT NULL, proven INTEGER NOT NULL,"
	" updated INTEGER NOT NULL, UNIQUE (boot, key));"
	"CREATE INDEX sightings_by_event ON sightings (event);"
	"CREATE INDEX sightings_by_age ON sightings (uid, updated);"
	"CREATE TABLE spans ("
	" boot BLOB NOT NULL, complete INTEGER NOT NULL, from_ns INTEGER NOT NULL, to_ns INTEGER NOT NULL,"
	" updated INTEGER NOT NULL, UNIQUE (boot, complete, from_ns));",

	"ALTER TABLE sightings ADD last_event INTEGER NOT NULL DEFAULT 0;"
	"ALTER TABLE sightings ADD first_time INTEGER NOT NULL DEFAULT 0;"
	"ALTER TABLE sightings ADD last_time INTEGER NOT NULL DEFAULT 0;"
	"ALTER TABLE sightings ADD clock INTEGER NOT NULL DEFAULT 0;"
	"ALTER TABLE sightings ADD path_hash INTEGER NOT NULL DEFAULT 0;"
	"ALTER TABLE sightings ADD untimed INTEGER NOT NULL DEFAULT 0;"
	"ALTER TABLE sightings ADD sole INTEGER NOT NULL DEFAULT 0;"
	"UPDATE sightings SET last_event = event;"
	"DROP INDEX sightings_by_event;"
	"CREATE INDEX sightings_by_event ON sightings (last_event);",

	/* clang-format off */
	AGE_CLOCK_CREATE("(SELECT updated FROM sightings UNION ALL SELECT updated FROM spans)", "updated", "1000000")
	"UPDATE sightings SET updated = " NOW " WHERE updated > " NOW ";"
	"UPDATE spans SET updated = " NOW " WHERE updated > " NOW ";"
	"ALTER TABLE sightings ADD cgroup INTEGER NOT NULL DEFAULT 0;"
	"CREATE INDEX sightings_by_cgroup ON sightings (uid, cgroup);",
	/* clang-format on */
};

const struct database_schema ledger_schema = {
	.settings = "PRAGMA auto_vacuum = FULL",
	.steps = steps,
	.n_steps = ARRAY_SIZE(steps),
	/* Without a sighting, the ledger is no longer complete up to its time. */
	.temporaries = "CREATE TEMP TRIGGER leave_gap AFTER DELETE ON main.sightings BEGIN"
		       " INSERT INTO spans VALUES (old.boot, 0, 0, old.last_ns, " NOW ") " WIDEN_SPAN "; END",
};

/* The first ID stays. A second, different one shows that the key does not tell versions apart. */
static const char put_sighting_sql[] =
	"INSERT INTO sightings VALUES (:boot, :key, :uid, :event, :device, :inode, :generation, :ctime_ns,"
	" :records, :first_ns, :last_ns, :record_ns, :record_pid, :record_start, :reason, :build_id, :checksum,"
	" :proven, " NOW
	", :last_event, :first_time, :last_time, :clock, :path_hash, :untimed, :sole, :cgroup)"
	" ON CONFLICT DO UPDATE SET records = max(records, :records),"
	" first_ns = min(first_ns, :first_ns), last_ns = max(last_ns, :last_ns),"
	" record_ns = iif(record_ns, record_ns, :record_ns),"
	" record_pid = iif(record_ns, record_pid, :record_pid),"
	" record_start = iif(record_ns, record_start, :record_start),"
	" reason = iif(build_id IS NULL AND :reason != 'unknown', :reason, reason),"
	" build_id = ifnull(build_id, :build_id),"
	" checksum = iif(build_id IS NULL, :checksum, checksum),"
	" proven = iif(build_id IS NULL, :proven, proven AND build_id = ifnull(:build_id, build_id)),"
	" event = min(event, :event), last_event = max(last_event, :last_event),"
	" first_time = iif(first_time AND :first_time, min(first_time, :first_time),"
	"  max(first_time, :first_time)), last_time = max(last_time, :last_time),"
	" untimed = untimed OR :untimed, sole = sole OR :sole,"
	" updated = excluded.updated";

static const char put_span_sql[] =
	"INSERT INTO spans VALUES (:boot, :complete, :from_ns, :to_ns, " NOW ") " WIDEN_SPAN;

/* Covers what SQLite cannot check: that a stored ID is still the one that was read for this file. */
static uint64_t checksum(const struct file_id *file, const struct build_id *id)
{
	const uint64_t prime = 1099511628211U; /* FNV's */
	uint64_t sum = (file->inode * prime ^ file->device) * prime ^ file->generation;

	for (size_t i = 0; i < id->size; i++)
		sum = sum * prime ^ id->bytes[i];
	return (uint32_t)(sum ^ sum >> 32);
}

static int put_sighting(struct database *database, struct id128 boot, const struct ledger_entry *entry)
{
	const struct file_version *version = &entry->key.version;
	const struct ledger_row *row = &entry->row;
	const struct build_id *id = &row->result.id;

	return database_run(
		database, put_sighting_sql, SQL_OBJECT(boot, boot), SQL_OBJECT(key, entry->key),
		SQL_INT(uid, entry->key.uid), SQL_INT(event, row->event_id),
		SQL_INT(device, version->id.device), SQL_INT(inode, version->id.inode),
		SQL_INT(generation, version->id.generation), SQL_INT(ctime_ns, version->ctime_ns),
		SQL_INT(records, row->records), SQL_INT(first_ns, row->first_ns),
		SQL_INT(last_ns, row->last_ns), SQL_INT(record_ns, row->first_record.time_ns),
		SQL_INT(record_pid, row->first_record.pid), SQL_INT(record_start, row->first_record.start),
		SQL_TEXT(reason, reason_name(row->result.reason ?: REASON_UNKNOWN)),
		SQL_BYTES(build_id, id->size > 0 ? id->bytes : NULL, id->size),
		SQL_INT(checksum, checksum(&version->id, id)), SQL_INT(proven, row->result.proven),
		SQL_INT(last_event, MAX(row->event_id, row->last_event_id)),
		SQL_INT(first_time, row->times.first), SQL_INT(last_time, row->times.last),
		SQL_INT(clock, entry->key.clock), SQL_INT(path_hash, entry->key.path_hash),
		SQL_INT(untimed, row->times.untimed), SQL_INT(sole, row->times.sole),
		SQL_INT(cgroup, entry->key.cgroup_id));
}

static int put_span(struct database *database, struct id128 boot, const struct ledger_span *span)
{
	int r = database_run(database, put_span_sql, SQL_OBJECT(boot, boot),
	                     SQL_INT(complete, span->complete), SQL_INT(from_ns, span->from_ns),
	                     SQL_INT(to_ns, span->to_ns));

	if (r < 0 || span->complete)
		return r;
	r = database_run(database,
	                 "INSERT INTO spans SELECT boot, 0, 0, to_ns, " NOW " " OLD_GAPS " " WIDEN_SPAN,
	                 SQL_OBJECT(boot, boot));
	return r < 0 ? r : database_run(database, "DELETE " OLD_GAPS, SQL_OBJECT(boot, boot));
}

static int begin(struct database *database, const struct age_clock *clock)
{
	int r = database_run(database, "BEGIN IMMEDIATE");

	return r < 0 ? r : age_clock_save(database, clock);
}

static int finish(struct database *database, int result)
{
	int r = result < 0 ? result : database_run(database, "COMMIT");

	database_roll_back(database);
	return r;
}

int ledger_tables_put(struct database *database, const struct age_clock *clock,
                      const struct ledger_batch *batch)
{
	int r = begin(database, clock);

	for (size_t i = 0; r >= 0 && i < batch->n_entries; i++)
		r = put_sighting(database, clock->boot, &batch->entries[i]);
	for (size_t i = 0; r >= 0 && i < batch->n_spans; i++)
		r = put_span(database, clock->boot, &batch->spans[i]);
	return finish(database, r);
}

static int put_each(struct database *database, const char *sql, sqlite3_stmt *rows, int has_row)
{
	for (; has_row > 0; has_row = row_next(rows)) {
		int r = database_run_with_row(database, sql, rows);

		if (r < 0)
			return r;
	}
	return has_row;
}

int ledger_tables_merge(struct database *database, const struct age_clock *clock, struct database *from,
                        uint64_t begun_ns)
{
	_cleanup_row_ sqlite3_stmt *sightings = NULL, *spans = NULL;
	int r = begin(database, clock);

	if (r >= 0)
		r = database_query(from, &sightings, "SELECT * FROM sightings");
	r = put_each(database, put_sighting_sql, sightings, r);
	if (r >= 0)
		r = database_query(from, &spans, "SELECT * FROM spans WHERE complete OR to_ns != :begun",
		                   SQL_INT(begun, begun_ns));
	return finish(database, put_each(database, put_span_sql, spans, r));
}

int ledger_tables_drop_old(struct database *database, int64_t before_usec, uint64_t *removed)
{
	const int64_t before = before_usec / USEC_PER_SECOND;

	do {
		int r = database_run(database,
		                     "DELETE FROM sightings WHERE rowid IN"
		                     " (SELECT rowid FROM sightings WHERE updated < :before LIMIT :count)",
		                     SQL_INT(before, before), SQL_INT(count, MAX_ROWS_PER_STEP));

		if (r < 0)
			return r;
		*removed += database_changes(database);
	} while (database_changes(database) > 0);

	/* A boot's spans go together, or a gap could leave before the span that it limits. */
	return database_run(database,
	                    "DELETE FROM spans WHERE boot IN"
	                    " (SELECT boot FROM spans GROUP BY boot HAVING max(updated) < :before)",
	                    SQL_INT(before, before));
}

/*
 * The user who has the most rows loses the oldest. Root's recorders see everyone's files, so if an eighth of
 * that user's rows are from one cgroup, only those go. Then one user's flood does not push out the others.
 */
static int drop_from_heaviest(struct database *database, uint64_t count)
{
	return database_run(
		database,
		"WITH groups AS MATERIALIZED (SELECT uid, cgroup, count(*) AS n FROM sightings GROUP BY uid, cgroup),"
		" user AS MATERIALIZED (SELECT uid, sum(n) AS total FROM groups GROUP BY uid ORDER BY total DESC LIMIT 1),"
		" flood AS (SELECT cgroup FROM groups JOIN user USING (uid) WHERE 8 * n > total ORDER BY n DESC)"
		" DELETE FROM sightings WHERE rowid IN (SELECT rowid FROM sightings INDEXED BY sightings_by_age"
		"  WHERE uid = (SELECT uid FROM user) AND cgroup = ifnull((SELECT cgroup FROM flood), cgroup)"
		"  ORDER BY updated, last_ns, rowid LIMIT :count)",
		SQL_INT(count, count));
}

int ledger_tables_drop_surplus(struct database *database, uint64_t max_bytes, uint64_t *removed)
{
	/* A row takes some 256 bytes, so this is a sixteenth of a small ledger. */
	const uint64_t count = MIN(max_bytes / 4096 + 1, MAX_ROWS_PER_STEP);

	do {
		uint64_t size;
		int r = database_size(database, &size);

		if (r < 0 || size <= max_bytes)
			return r;
		r = drop_from_heaviest(database, count);
		if (r < 0)
			return r;
		*removed += database_changes(database);
	} while (database_changes(database) > 0);
	return 0;
}

static int read_sighting(sqlite3_stmt *row, struct ledger_row *ret)
{
	struct build_id *id = &ret->result.id;

	*ret = (struct ledger_row){
		.event_id = row_number(row, "event"),
		.last_event_id = row_number(row, "last_event"),
		.file.device = row_number(row, "device"),
		.file.inode = row_number(row, "inode"),
		.file.generation = row_number(row, "generation"),
		.ctime_ns = (int64_t)row_number(row, "ctime_ns"),
		.records = row_number(row, "records"),
		.first_ns = row_number(row, "first_ns"),
		.last_ns = row_number(row, "last_ns"),
		.first_record.time_ns = row_number(row, "record_ns"),
		.first_record.pid = row_number(row, "record_pid"),
		.first_record.start = row_number(row, "record_start"),
		.result.reason = reason_from_name(row_text(row, "reason") ?: ""),
		.result.proven = row_number(row, "proven") != 0,
		.times.first = row_number(row, "first_time"),
		.times.last = row_number(row, "last_time"),
		.times.clock = row_number(row, "clock"),
		.times.path_hash = row_number(row, "path_hash"),
		.times.untimed = row_number(row, "untimed") != 0,
		.times.sole = row_number(row, "sole") != 0,
	};
	row_bytes(row, "boot", &ret->boot, sizeof(ret->boot));
	id->size = row_bytes(row, "build_id", id->bytes, sizeof(id->bytes));
	return row_number(row, "checksum") == checksum(&ret->file, id) ? 0 : -EUCLEAN;
}

static void read_span(sqlite3_stmt *row, struct ledger_span *ret)
{
	*ret = (struct ledger_span){
		.from_ns = row_number(row, "from_ns"),
		.to_ns = row_number(row, "to_ns"),
		.complete = row_number(row, "complete") != 0,
	};
	row_bytes(row, "boot", &ret->boot, sizeof(ret->boot));
}

static int select_page(struct database *database, const struct ledger_query *query, sqlite3_stmt **ret)
{
	if (query->list == LEDGER_SPANS)
		return database_query(database, ret,
		                      "SELECT rowid AS row, * FROM spans WHERE rowid > :row ORDER BY rowid",
		                      SQL_INT(row, query->after.row));

	/* In two parts, since a comparison of (last_event, rowid) would scan all rows of the event. */
	return database_query(database, ret,
	                      "WITH visible AS NOT MATERIALIZED (SELECT rowid AS row, * FROM sightings"
	                      " INDEXED BY sightings_by_event WHERE :uid IN (0, uid) AND event <= :last)"
	                      " SELECT * FROM visible WHERE last_event = :event AND row > :row UNION ALL"
	                      " SELECT * FROM visible WHERE last_event > :event ORDER BY last_event, row",
	                      SQL_INT(uid, query->uid), SQL_INT(last, query->last_event_id),
	                      SQL_INT(event, query->after.event_id), SQL_INT(row, query->after.row));
}

int ledger_tables_read(struct database *database, const struct ledger_query *query, struct ledger_page *ret)
{
	_cleanup_row_ sqlite3_stmt *rows = NULL;
	int r = select_page(database, query, &rows);

	ret->next = query->after;
	for (ret->n_rows = 0; r > 0 && ret->n_rows < LEDGER_PAGE_ROWS; r = row_next(rows)) {
		size_t i = ret->n_rows++;

		ret->next.row = row_number(rows, "row");
		if (query->list == LEDGER_SPANS) {
			read_span(rows, &ret->spans[i]);
			continue;
		}
		r = read_sighting(rows, &ret->rows[i]);
		if (r < 0)
			return r;
		ret->next.event_id = ret->rows[i].last_event_id;
	}
	return MIN(r, 0);
}
