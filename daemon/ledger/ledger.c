/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/ledger/ledger.h"

#include "daemon/shared/database.h"
#include "lib/clock.h"
#include "lib/log.h"

#define MEMORY_MAX_BYTES (1U << 20)
#define AGE_CHECK_SECONDS 3600
#define MAX_ROWS_PER_PRUNE 1024

enum statement {
	PUT_SIGHTING,
	PUT_SPAN,
	MERGE_OLD_GAPS,
	DROP_OLD_GAPS,
	DROP_OLD_SPANS,
	DROP_OLD_SIGHTINGS,
	DROP_SURPLUS_SIGHTINGS,
	LIST_SIGHTINGS,
	LIST_SPANS,
	STATEMENT_COUNT,
};

#define WIDEN_SPAN "ON CONFLICT DO UPDATE SET to_ns = max(to_ns, excluded.to_ns), updated = excluded.updated"

#define OLD_GAPS \
	"FROM spans WHERE rowid IN (SELECT rowid FROM spans WHERE boot = ?1 AND NOT complete AND from_ns > 0" \
	" ORDER BY from_ns DESC LIMIT -1 OFFSET 256)"

/* Without a sighting, the ledger is no longer complete up to its time. */
static const char on_removal[] =
	"CREATE TEMP TRIGGER leave_gap AFTER DELETE ON main.sightings BEGIN"
	" INSERT INTO spans VALUES (old.boot, 0, 0, old.last_ns, unixepoch()) " WIDEN_SPAN "; END";

static const char *const statements[STATEMENT_COUNT] = {
	/* The first ID stays. A second, different one shows that the key does not tell versions apart. */
	[PUT_SIGHTING] =
		"INSERT INTO sightings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?,"
		" ?, ?, ?, ?, ?, ?, ?)"
		" ON CONFLICT DO UPDATE SET records = max(records, excluded.records),"
		" first_ns = min(first_ns, excluded.first_ns), last_ns = max(last_ns, excluded.last_ns),"
		" record_ns = iif(record_ns, record_ns, excluded.record_ns),"
		" record_pid = iif(record_ns, record_pid, excluded.record_pid),"
		" record_start = iif(record_ns, record_start, excluded.record_start),"
		" reason = iif(build_id IS NULL AND excluded.reason != 'unknown', excluded.reason, reason),"
		" build_id = ifnull(build_id, excluded.build_id),"
		" checksum = iif(build_id IS NULL, excluded.checksum, checksum),"
		" proven = iif(build_id IS NULL, excluded.proven,"
		"  proven AND build_id = ifnull(excluded.build_id, build_id)),"
		" event = min(event, excluded.event), last_event = max(last_event, excluded.last_event),"
		" first_time = iif(first_time AND excluded.first_time, min(first_time, excluded.first_time),"
		"  max(first_time, excluded.first_time)), last_time = max(last_time, excluded.last_time),"
		" untimed = untimed OR excluded.untimed, sole = sole OR excluded.sole,"
		" updated = excluded.updated",
	[PUT_SPAN] = "INSERT INTO spans VALUES (?, ?, ?, ?, ?) " WIDEN_SPAN,
	[MERGE_OLD_GAPS] = "INSERT INTO spans SELECT boot, 0, 0, to_ns, ?2 " OLD_GAPS " " WIDEN_SPAN,
	[DROP_OLD_GAPS] = "DELETE " OLD_GAPS,
	/* A boot's spans go together, or a gap could leave before the span that it limits. */
	[DROP_OLD_SPANS] = "DELETE FROM spans WHERE boot IN"
			   " (SELECT boot FROM spans GROUP BY boot HAVING max(updated) < ?)",
	[DROP_OLD_SIGHTINGS] = "DELETE FROM sightings WHERE rowid IN"
			       " (SELECT rowid FROM sightings WHERE updated < ? LIMIT ?)",
	/* From the user who has most, so that one user's flood does not push out the others. */
	[DROP_SURPLUS_SIGHTINGS] =
		"DELETE FROM sightings WHERE rowid IN (SELECT rowid FROM sightings WHERE uid ="
		" (SELECT uid FROM sightings GROUP BY uid ORDER BY count(*) DESC LIMIT 1)"
		" ORDER BY updated, last_ns, rowid LIMIT ?)",
	/* In two parts, since a comparison of (last_event, rowid) would scan all rows of the event. */
	[LIST_SIGHTINGS] =
		"WITH visible AS NOT MATERIALIZED (SELECT rowid AS row, boot, event, device, inode,"
		" generation, ctime_ns, records, first_ns, last_ns, record_ns, record_pid,"
		" record_start, reason, build_id, checksum, proven, last_event, first_time, last_time,"
		" clock, path_hash, untimed, sole FROM sightings"
		" INDEXED BY sightings_by_event WHERE ?4 IN (0, uid) AND event <= ?3)"
		" SELECT * FROM visible WHERE last_event = ?2 AND row > ?1 UNION ALL"
		" SELECT * FROM visible WHERE last_event > ?2 ORDER BY last_event, row",
	[LIST_SPANS] =
		"SELECT rowid, boot, complete, from_ns, to_ns FROM spans WHERE rowid > ? ORDER BY rowid",
};

struct ledger {
	struct ledger_config config;
	char *path; /* NULL while it is in memory */
	sqlite3 *db;
	sqlite3_stmt *prepared[STATEMENT_COUNT];
	int64_t age_checked_seconds;
	/* These are empty while all is well. */
	char open_problem[LEDGER_PROBLEM_SIZE];
	char write_problem[LEDGER_PROBLEM_SIZE];
};

/* Covers what SQLite cannot check: that a stored ID is still the one that was read for this file. */
static int64_t checksum(const struct file_id *file, const struct build_id *id)
{
	const uint64_t prime = 1099511628211U; /* FNV's */
	uint64_t sum = (file->inode * prime ^ file->device) * prime ^ file->generation;

	for (size_t i = 0; i < id->size; i++)
		sum = sum * prime ^ id->bytes[i];
	return (uint32_t)(sum ^ sum >> 32);
}

/* Binds one parameter after the other. */
struct binder {
	sqlite3_stmt *statement;
	int bound;
};

static void bind_number(struct binder *binder, uint64_t value)
{
	sqlite3_bind_int64(binder->statement, ++binder->bound, (int64_t)value);
}

static void bind_bytes(struct binder *binder, const void *bytes, size_t size)
{
	sqlite3_bind_blob(binder->statement, ++binder->bound, size > 0 ? bytes : NULL, (int)size,
	                  SQLITE_STATIC);
}

static int run(struct binder *binder)
{
	int code = sqlite3_step(binder->statement);

	sqlite3_reset(binder->statement);
	return code == SQLITE_DONE ? SQLITE_OK : code;
}

static int put_sighting(struct ledger *ledger, const struct ledger_entry *entry, int64_t wall_seconds)
{
	struct binder binder = {ledger->prepared[PUT_SIGHTING]};
	const struct file_version *version = &entry->key.version;

	bind_bytes(&binder, &ledger->config.boot, sizeof(sd_id128_t));
	bind_bytes(&binder, &entry->key, sizeof(entry->key));
	bind_number(&binder, entry->key.uid);
	bind_number(&binder, entry->row.event_id);
	bind_number(&binder, version->id.device);
	bind_number(&binder, version->id.inode);
	bind_number(&binder, version->id.generation);
	bind_number(&binder, version->ctime_ns);
	bind_number(&binder, entry->row.records);
	bind_number(&binder, entry->row.first_ns);
	bind_number(&binder, entry->row.last_ns);
	bind_number(&binder, entry->row.first_record.time_ns);
	bind_number(&binder, entry->row.first_record.pid);
	bind_number(&binder, entry->row.first_record.start);
	sqlite3_bind_text(binder.statement, ++binder.bound,
	                  reason_name(entry->row.result.reason ?: REASON_UNKNOWN), -1, SQLITE_STATIC);
	bind_bytes(&binder, entry->row.result.id.bytes, entry->row.result.id.size);
	bind_number(&binder, checksum(&version->id, &entry->row.result.id));
	bind_number(&binder, entry->row.result.proven);
	bind_number(&binder, wall_seconds);
	bind_number(&binder, MAX(entry->row.event_id, entry->row.last_event_id));
	bind_number(&binder, entry->row.times.first);
	bind_number(&binder, entry->row.times.last);
	bind_number(&binder, entry->key.clock);
	bind_number(&binder, entry->key.path_hash);
	bind_number(&binder, entry->row.times.untimed);
	bind_number(&binder, entry->row.times.sole);
	return run(&binder);
}

static int put_span(struct ledger *ledger, const struct ledger_span *span, int64_t wall_seconds)
{
	struct binder put = {ledger->prepared[PUT_SPAN]}, merge = {ledger->prepared[MERGE_OLD_GAPS]},
		      drop = {ledger->prepared[DROP_OLD_GAPS]};
	int code;

	bind_bytes(&put, &ledger->config.boot, sizeof(sd_id128_t));
	bind_number(&put, span->complete);
	bind_number(&put, span->from_ns);
	bind_number(&put, span->to_ns);
	bind_number(&put, wall_seconds);
	code = run(&put);
	if (code != SQLITE_OK || span->complete)
		return code;

	bind_bytes(&merge, &ledger->config.boot, sizeof(sd_id128_t));
	bind_number(&merge, wall_seconds);
	bind_bytes(&drop, &ledger->config.boot, sizeof(sd_id128_t));
	code = run(&merge);
	return code != SQLITE_OK ? code : run(&drop);
}

static int put_batch(struct ledger *ledger, const struct ledger_batch *batch)
{
	int code = sqlite3_exec(ledger->db, "BEGIN IMMEDIATE", NULL, NULL, NULL);

	for (size_t i = 0; code == SQLITE_OK && i < batch->n_entries; i++)
		code = put_sighting(ledger, &batch->entries[i], batch->wall_seconds);
	for (size_t i = 0; code == SQLITE_OK && i < batch->n_spans; i++)
		code = put_span(ledger, &batch->spans[i], batch->wall_seconds);
	if (code == SQLITE_OK)
		code = sqlite3_exec(ledger->db, "COMMIT", NULL, NULL, NULL);
	if (code != SQLITE_OK)
		sqlite3_exec(ledger->db, "ROLLBACK", NULL, NULL, NULL);
	return code;
}

/* Both kinds of pruning go in small steps, which keeps SQLite's log small. */
static int prune_by_age(struct ledger *ledger, int64_t wall_seconds)
{
	int64_t oldest = wall_seconds - (int64_t)ledger->config.max_age_seconds;
	struct binder sightings = {ledger->prepared[DROP_OLD_SIGHTINGS]},
		      spans = {ledger->prepared[DROP_OLD_SPANS]};
	int code;

	if (llabs(wall_seconds - ledger->age_checked_seconds) < AGE_CHECK_SECONDS)
		return SQLITE_OK;
	ledger->age_checked_seconds = wall_seconds;

	bind_number(&sightings, oldest);
	bind_number(&sightings, MAX_ROWS_PER_PRUNE);
	do
		code = run(&sightings);
	while (code == SQLITE_OK && sqlite3_changes(ledger->db) > 0);
	bind_number(&spans, oldest);
	return code ?: run(&spans);
}

static int prune_by_size(struct ledger *ledger)
{
	uint64_t limit = MIN(ledger->config.max_bytes, ledger->path ? UINT64_MAX : MEMORY_MAX_BYTES);
	struct binder drop = {ledger->prepared[DROP_SURPLUS_SIGHTINGS]};

	/* A row takes some 256 bytes, so this is a sixteenth of a small ledger. */
	bind_number(&drop, MIN(limit / 4096 + 1, MAX_ROWS_PER_PRUNE));
	for (;;) {
		sqlite3_int64 pages = 0, page_size = 0;
		int code = database_ask(ledger->db, "PRAGMA page_count", &pages);

		if (code == SQLITE_OK)
			code = database_ask(ledger->db, "PRAGMA page_size", &page_size);
		if (code != SQLITE_OK || (uint64_t)(pages * page_size) <= limit)
			return code;
		code = run(&drop);
		if (code != SQLITE_OK || sqlite3_changes(ledger->db) == 0)
			return code;
	}
}

static void detach(struct ledger *ledger, bool checkpoint)
{
	for (size_t i = 0; i < STATEMENT_COUNT; i++)
		sqlite3_finalize(TAKE_PTR(ledger->prepared[i]));
	if (ledger->db)
		sqlite3_db_config(ledger->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, !checkpoint, NULL);
	sqlite3_close(TAKE_PTR(ledger->db));
}

static int attach(struct ledger *ledger, int *ret_schema)
{
	int code = database_open(ledger->path, &ledger->db, ret_schema);

	if (code == SQLITE_OK)
		code = sqlite3_exec(ledger->db, on_removal, NULL, NULL, NULL);
	for (size_t i = 0; code == SQLITE_OK && i < STATEMENT_COUNT; i++)
		code = sqlite3_prepare_v2(ledger->db, statements[i], -1, &ledger->prepared[i], NULL);
	if (code == SQLITE_OK && *ret_schema == 0) {
		struct ledger_span before = {.to_ns = (uint64_t)now_ns(CLOCK_MONOTONIC)};

		/* An earlier file may have held sightings that the kernel has since forgotten. */
		code = put_span(ledger, &before, now_ns(CLOCK_REALTIME) / NS_PER_SECOND);
	}
	if (code != SQLITE_OK)
		detach(ledger, false);
	/* Our statements do not fit its tables. */
	return code == SQLITE_ERROR ? SQLITE_CORRUPT : code;
}

/* A library that cannot run our statements fails on a healthy file just as on a damaged one. */
static bool library_works(const struct ledger_config *config)
{
	struct ledger trial = {.config = *config};
	int schema, code = attach(&trial, &schema);

	detach(&trial, false);
	return code == SQLITE_OK;
}

static void fall_back_to_memory(struct ledger *ledger, int code, int schema)
{
	if (code == SQLITE_SCHEMA)
		snprintf(
			ledger->open_problem, sizeof(ledger->open_problem),
			"%s has schema %d, from a later release; this one knows schema %d. It is left untouched, and IDs are kept in memory only.",
			ledger->path, schema, LEDGER_SCHEMA);
	else
		snprintf(ledger->open_problem, sizeof(ledger->open_problem),
		         "Cannot open %s: %s. IDs are kept in memory only.", ledger->path,
		         sqlite3_errstr(code));
	log_warning("%s", ledger->open_problem);
	free(TAKE_PTR(ledger->path));
}

static int attach_anything(struct ledger *ledger)
{
	int schema, code = attach(ledger, &schema);

	if (database_is_corrupt(code) && !library_works(&ledger->config))
		return log_warning_errno(EOPNOTSUPP,
		                         "Cannot use a ledger with this SQLite %s. No file was touched.",
		                         sqlite3_libversion());
	if (ledger->path && database_is_corrupt(code) && database_set_aside(ledger->path) >= 0)
		code = attach(ledger, &schema);
	if (code != SQLITE_OK && ledger->path) {
		fall_back_to_memory(ledger, code, schema);
		code = attach(ledger, &schema);
	}
	return code == SQLITE_OK ? 0
	                         : log_warning_errno(EIO, "Cannot make a ledger: %s", sqlite3_errstr(code));
}

/* Returns true if there is a new ledger to try again with. */
static bool replace_if_corrupt(struct ledger *ledger, int code)
{
	if (!database_is_corrupt(code) || !ledger->path)
		return false;
	detach(ledger, false);
	if (database_set_aside(ledger->path) < 0)
		fall_back_to_memory(ledger, code, 0);
	return attach_anything(ledger) >= 0;
}

int ledger_write(struct ledger *ledger, const struct ledger_batch *batch)
{
	int code, pruned;

	if (!ledger->db)
		return -EIO;
	code = put_batch(ledger, batch);
	pruned = prune_by_age(ledger, batch->wall_seconds);
	if (pruned == SQLITE_OK)
		pruned = prune_by_size(ledger);
	if (replace_if_corrupt(ledger, code ?: pruned))
		code = put_batch(ledger, batch);

	if (code != SQLITE_OK && !ledger->write_problem[0]) {
		snprintf(ledger->write_problem, sizeof(ledger->write_problem),
		         "Cannot write the ledger: %s. The counting goes on.", sqlite3_errstr(code));
		log_warning("%s", ledger->write_problem);
	}
	if (code == SQLITE_OK && ledger->write_problem[0]) {
		ledger->write_problem[0] = '\0';
		log_info("The ledger can be written again.");
	}
	return code == SQLITE_OK ? 0 : code == SQLITE_FULL ? -ENOSPC : -EIO;
}

/* Takes one column after the other. */
struct columns {
	sqlite3_stmt *statement;
	int taken;
};

static uint64_t take_number(struct columns *columns)
{
	return (uint64_t)sqlite3_column_int64(columns->statement, columns->taken++);
}

static size_t take_bytes(struct columns *columns, void *out, size_t room)
{
	const void *bytes = sqlite3_column_blob(columns->statement, columns->taken);
	size_t size = (size_t)sqlite3_column_bytes(columns->statement, columns->taken++);

	if (!bytes || size > room)
		return 0;
	memcpy(out, bytes, size);
	return size;
}

static int take_sighting(struct columns *columns, struct ledger_row *row)
{
	char reason[32] = "";
	int64_t stored;

	*row = (struct ledger_row){};
	take_bytes(columns, &row->boot, sizeof(row->boot));
	row->event_id = take_number(columns);
	row->file.device = take_number(columns);
	row->file.inode = take_number(columns);
	row->file.generation = take_number(columns);
	row->ctime_ns = (int64_t)take_number(columns);
	row->records = take_number(columns);
	row->first_ns = take_number(columns);
	row->last_ns = take_number(columns);
	row->first_record.time_ns = take_number(columns);
	row->first_record.pid = take_number(columns);
	row->first_record.start = take_number(columns);
	take_bytes(columns, reason, sizeof(reason) - 1);
	row->result.reason = reason_from_name(reason);
	row->result.id.size = take_bytes(columns, row->result.id.bytes, BUILD_ID_MAX);
	stored = (int64_t)take_number(columns);
	row->result.proven = take_number(columns) != 0;
	row->last_event_id = take_number(columns);
	row->times.first = take_number(columns);
	row->times.last = take_number(columns);
	row->times.clock = take_number(columns);
	row->times.path_hash = take_number(columns);
	row->times.untimed = take_number(columns) != 0;
	row->times.sole = take_number(columns) != 0;
	return stored == checksum(&row->file, &row->result.id) ? SQLITE_OK : SQLITE_CORRUPT;
}

static void take_span(struct columns *columns, struct ledger_span *span)
{
	take_bytes(columns, &span->boot, sizeof(span->boot));
	span->complete = take_number(columns);
	span->from_ns = take_number(columns);
	span->to_ns = take_number(columns);
}

static int take_row(sqlite3_stmt *statement, enum ledger_list list, struct ledger_page *page)
{
	struct columns columns = {statement};
	size_t i = page->n_rows++;
	int code;

	page->next.row = take_number(&columns);
	if (list == LEDGER_SPANS) {
		take_span(&columns, &page->spans[i]);
		return SQLITE_OK;
	}
	code = take_sighting(&columns, &page->rows[i]);
	page->next.event_id = page->rows[i].last_event_id;
	return code;
}

static int read_page(struct ledger *ledger, const struct ledger_query *query, struct ledger_page *page)
{
	struct binder binder = {ledger->prepared[query->list == LEDGER_SPANS ? LIST_SPANS : LIST_SIGHTINGS]};
	int code = SQLITE_OK;

	bind_number(&binder, query->after.row);
	if (query->list == LEDGER_SIGHTINGS) {
		bind_number(&binder, query->after.event_id);
		bind_number(&binder, query->last_event_id);
		bind_number(&binder, query->uid);
	}
	page->n_rows = 0;
	page->next = query->after;
	while (code == SQLITE_OK && page->n_rows < LEDGER_PAGE_ROWS) {
		code = sqlite3_step(binder.statement);
		if (code == SQLITE_ROW)
			code = take_row(binder.statement, query->list, page);
	}
	sqlite3_reset(binder.statement);
	return code == SQLITE_DONE ? SQLITE_OK : code;
}

int ledger_read(struct ledger *ledger, const struct ledger_query *query, struct ledger_page *ret)
{
	int code = ledger->db ? read_page(ledger, query, ret) : SQLITE_CANTOPEN;

	if (replace_if_corrupt(ledger, code))
		return -EUCLEAN;
	return code == SQLITE_OK ? 0
	                         : log_warning_errno(EIO, "Cannot read the ledger: %s", sqlite3_errstr(code));
}

int ledger_open(const struct ledger_config *config, struct ledger **ret)
{
	struct ledger *ledger = calloc(1, sizeof(*ledger));
	int r;

	if (!ledger ||
	    (config->directory && asprintf(&ledger->path, "%s/" LEDGER_FILE, config->directory) < 0)) {
		free(ledger);
		return log_oom();
	}
	ledger->config = *config;
	r = attach_anything(ledger);
	if (r < 0) {
		ledger_close(ledger);
		return r;
	}
	*ret = ledger;
	return 0;
}

const char *ledger_problem(const struct ledger *ledger)
{
	if (!ledger->db)
		return "The ledger was lost, and no new one could be made. The log says why.";
	if (ledger->open_problem[0])
		return ledger->open_problem;
	return ledger->write_problem[0] ? ledger->write_problem : NULL;
}

void ledger_close(struct ledger *ledger)
{
	if (!ledger)
		return;
	detach(ledger, true);
	free(ledger->path);
	free(ledger);
}
