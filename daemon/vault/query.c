/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/vault/query.h"

#include "daemon/vault/copies.h"
#include "daemon/vault/store.h"
#include "lib/array.h"
#include "lib/content-id.h"
#include "lib/log.h"
#include "lib/vault/choose.h"

/* A page ends early once its paths are this long. */
#define PAGE_PATH_BYTES 8192
/* What one question may spend on telling twins apart. Later ones go on from there. */
#define MAX_COMPARISONS 32
#define MAX_COMPARING_NS (5 * NS_PER_SECOND)
#define MAX_DAMAGED 4

#define FILE_COLUMNS "files.*, EXISTS (SELECT 1 FROM contents WHERE hash = files.hash) AS has_copy"
#define MAY_HAVE "(:uid = 0 OR (uid = :uid AND readable))"

void vault_page_done(struct vault_page *page)
{
	for (size_t i = 0; i < page->count; i++)
		free(page->binaries[i].path);
}

/* What is reported as kept must outlive a crash, so a question commits first. */
static int prepare(struct store *store)
{
	(void)store_commit(store);
	return store_ready(store);
}

static int read_binary(sqlite3_stmt *row, uint32_t caller, struct vault_binary *ret)
{
	int r = index_read_binary(row, ret);

	if (!row_number(row, "has_copy"))
		ret->reason =
			row_text(row, "reason") ? reason_from_name(row_text(row, "reason")) : REASON_EVICTED;
	else if (caller != 0 && !row_number(row, "readable"))
		ret->reason = REASON_NOT_PERMITTED;
	else if (!row_object(row, "hash", ret->hash))
		ret->reason = REASON_UNREADABLE;
	return r;
}

/* Fills the table `asked`. */
static int find_recorders(struct store *store, const struct vault_scope *scope)
{
	int r = database_run(store->index, "DELETE FROM asked");

	for (size_t i = 0; r >= 0 && i < scope->n_events; i++)
		r = database_run(
			store->index,
			"INSERT OR IGNORE INTO asked SELECT id FROM events CROSS JOIN recorders ON id = recorder"
			" WHERE first > :event - :run AND first <= :event AND last >= :event"
			" AND :uid IN (0, uid) AND boot = ifnull(:boot, boot)",
			SQL_INT(event, scope->events[i]), SQL_INT(run, STORE_MAX_RUN),
			SQL_INT(uid, scope->uid),
			SQL_BYTES(boot, id128_is_null(scope->boot) ? NULL : &scope->boot,
		                  sizeof(scope->boot)));
	return r;
}

/*
 * Nothing is proven where several recorders match, nor by ties that may lack a version of the file. A gap in
 * one user's files leaves the others' alone, except where no generation tells whose an inode was.
 */
static int select_by_events(struct store *store, const struct vault_listing *listing, sqlite3_stmt **ret)
{
	int64_t is_complete = 0;
	int r = find_recorders(store, &listing->scope);

	if (r >= 0 && !id128_is_null(listing->scope.boot))
		r = database_ask(store->index, &is_complete,
		                 "SELECT count(*) = 1 AND (ended OR :until BETWEEN 1 AND vouched_ns)"
		                 " FROM asked JOIN recorders ON id = recorder",
		                 SQL_INT(until, listing->until_ns));
	if (r < 0)
		return r;
	return database_query(
		store->index, ret,
		"SELECT " FILE_COLUMNS
		", pid, address, first_ns, max(mapped) AS mapped, max(running) AS running,"
		" :complete AND NOT EXISTS (SELECT 1 FROM gaps WHERE recorder = ties.recorder AND until_ns >= :from"
		"  AND (payer IN (:any, files.payer) OR (mapped AND generation = 0))) AS is_complete"
		" FROM files CROSS JOIN asked CROSS JOIN ties ON ties.recorder = asked.recorder AND file = id"
		" WHERE id > :after AND (:all OR kind = 0) GROUP BY id ORDER BY id",
		SQL_INT(complete, is_complete), SQL_INT(from, listing->from_ns),
		SQL_INT(any, STORE_ANY_PAYER), SQL_INT(after, listing->after),
		SQL_INT(all, listing->all_kinds));
}

static void read_tie(sqlite3_stmt *row, bool knows_boot, struct vault_binary *binary)
{
	const enum proof best = row_number(row, "is_complete") ? PROOF_GIVEN : PROOF_LACKING;

	binary->complete = best == PROOF_GIVEN;
	binary->mapped = MIN(row_number(row, "mapped"), best);
	binary->running = MIN(row_number(row, "running"), best);
	binary->proven_first =
		knows_boot && MAX(row_number(row, "mapped"), row_number(row, "running")) == PROOF_GIVEN;
	binary->pid = row_number(row, "pid");
	binary->address = row_number(row, "address");
	binary->first_ns = row_number(row, "first_ns");
}

static int list(struct store *store, const struct vault_listing *listing, struct vault_page *page)
{
	_cleanup_row_ sqlite3_stmt *rows = NULL;
	size_t path_bytes = 0;
	int r;

	if (listing->scope.by_events)
		r = select_by_events(store, listing, &rows);
	else
		r = database_query(
			store->index, &rows,
			"SELECT " FILE_COLUMNS " FROM files"
			" WHERE id > :after AND :uid IN (0, uid) AND (:all OR kind = 0) ORDER BY id",
			SQL_INT(after, listing->after), SQL_INT(uid, listing->scope.uid),
			SQL_INT(all, listing->all_kinds));

	for (; r > 0; r = row_next(rows)) {
		struct vault_binary *binary = &page->binaries[page->count];

		if (page->count == VAULT_PAGE_ROWS || path_bytes >= PAGE_PATH_BYTES)
			return 0;
		r = read_binary(rows, listing->scope.uid, binary);
		if (r < 0)
			return r;
		if (listing->scope.by_events)
			read_tie(rows, !id128_is_null(listing->scope.boot), binary);
		page->count++;
		path_bytes += strlen(binary->path);
		page->next = row_number(rows, "id");
	}
	page->next = 0;
	return r;
}

int store_list(struct store *store, const struct vault_listing *listing, struct vault_page *page)
{
	int r = listing->after == 0 ? prepare(store) : store_ready(store);

	if (r < 0)
		return r;
	r = list(store, listing, page);
	return r < 0 ? store_fail(store, r) : 0;
}

/* No statement may be in use. Returns as store_open_by_hash() does. */
static int open_checked(struct store *store, const struct content_hash *hash, int *ret_fd)
{
	int r = copies_check(store, hash);

	if (r >= 0) {
		*ret_fd = r;
		return REASON_NONE;
	}
	if (r != -EBADMSG)
		return log_warning_errno(r, "Cannot read a copy in the vault: %m");
	if (store_write(store) >= 0) {
		r = copies_drop_damaged(store, hash);
		if (r < 0)
			store_fail(store, r);
	}
	return REASON_COPY_DAMAGED;
}

/* The hash begins with these bytes. */
static int open_by_prefix(struct store *store, uint32_t uid, const uint8_t *prefix, size_t size, int *ret_fd)
{
	_cleanup_row_ sqlite3_stmt *row = NULL;
	struct content_hash hash, last;
	int r;

	memset(&last, 0xff, sizeof(last));
	memcpy(last.bytes, prefix, size);
	r = database_query(store->index, &row,
	                   "SELECT hash FROM contents WHERE hash BETWEEN :first AND :last"
	                   " AND EXISTS (SELECT 1 FROM files WHERE hash = contents.hash AND " MAY_HAVE ")",
	                   SQL_BYTES(first, prefix, size), SQL_OBJECT(last, last), SQL_INT(uid, uid));
	if (r > 0 && !row_object(row, "hash", hash))
		r = -EUCLEAN;
	row_release(TAKE_PTR(row));
	if (r < 0)
		return store_fail(store, r);
	return r > 0 ? open_checked(store, &hash, ret_fd) : REASON_NOT_RECORDED;
}

int store_open_by_hash(struct store *store, uint32_t uid, const struct content_hash *hash, int *ret_fd)
{
	int r = prepare(store);

	return r < 0 ? r : open_by_prefix(store, uid, hash->bytes, sizeof(hash->bytes), ret_fd);
}

/* The files of one kind that have an ID. */
struct candidates {
	struct vault_binary *files;
	const struct vault_binary **pointers;
	size_t count, room;
	size_t n_recorded; /* these come first, and the recorders of the question saw them */
};

static void candidates_done(struct candidates *candidates)
{
	for (size_t i = 0; i < candidates->count; i++)
		free(candidates->files[i].path);
	free(candidates->files);
	free(candidates->pointers);
}

/*
 * Anyone can forge an ID, so another recorder's file counts only if it was root's or the caller's. A copy
 * that was found without its rows has no path, and is root's to have.
 */
static int find_candidates(struct store *store, uint32_t uid, enum vault_kind kind, const struct build_id *id,
                           const struct vault_binary *program, struct candidates *ret)
{
	_cleanup_row_ sqlite3_stmt *rows = NULL;
	int r = database_query(
		store->index, &rows,
		"SELECT * FROM (SELECT " FILE_COLUMNS
		", EXISTS (SELECT 1 FROM asked CROSS JOIN ties USING (recorder)"
		"  WHERE file = id) AS is_recorded FROM files WHERE build_id = :id AND kind = :kind)"
		" WHERE is_recorded OR (has_copy AND " MAY_HAVE " AND (owner IN (0, :uid) OR path = x''))"
		" GROUP BY is_recorded, hash, reason, uid, owner, public, readable ORDER BY is_recorded DESC",
		SQL_BYTES(id, id->bytes, id->size), SQL_INT(kind, kind), SQL_INT(uid, uid));

	for (; r > 0; r = row_next(rows)) {
		struct vault_binary *file;

		if (!ARRAY_RESERVE(ret->files, ret->room, ret->count + 1))
			return -ENOMEM;
		file = &ret->files[ret->count];
		r = read_binary(rows, uid, file);
		if (r < 0)
			return r;
		if (kind == VAULT_KIND_DEBUG && !vault_debug_file_is_trusted(file, program)) {
			free(file->path);
			continue;
		}
		ret->count++;
		ret->n_recorded += row_number(rows, "is_recorded");
	}
	if (r < 0)
		return r;

	ret->pointers = calloc(ret->count + 1, sizeof(void *));
	if (!ret->pointers)
		return -ENOMEM;
	for (size_t i = 0; i < ret->count; i++)
		ret->pointers[i] = &ret->files[i];
	return 0;
}

struct comparisons {
	struct store *store;
	unsigned int count;
	int64_t began_ns;
	int trouble; /* as open_checked() returns it; the verdicts are void then */
};

static enum twin_verdict compare_copies(void *userdata, const struct content_hash *a,
                                        const struct content_hash *b)
{
	struct comparisons *comparisons = userdata;
	struct store *store = comparisons->store;
	_cleanup_close_ int first = -1, second = -1;
	struct inspect_reply reply = {};
	int64_t verdict;

	if (comparisons->trouble != 0)
		return TWINS_NOT;
	if (database_ask(store->index, &verdict, "SELECT verdict FROM twins WHERE a = :a AND b = :b",
	                 SQL_OBJECT(a, *a), SQL_OBJECT(b, *b)) > 0)
		return verdict;
	if (++comparisons->count > MAX_COMPARISONS ||
	    now_ns(CLOCK_MONOTONIC) - comparisons->began_ns > MAX_COMPARING_NS)
		return TWINS_NOT;

	comparisons->trouble = open_checked(store, a, &first) ?: open_checked(store, b, &second);
	if (comparisons->trouble == 0)
		comparisons->trouble = inspector_ask(&store->inspector, first, second, &reply);
	if (comparisons->trouble != 0)
		return TWINS_NOT;
	verdict = !reply.are_twins         ? TWINS_NOT
	          : reply.second_is_richer ? TWINS_SECOND_IS_RICHER
	                                   : TWINS_FIRST_WILL_DO;
	(void)database_run(store->index, "INSERT INTO twins VALUES (:a, :b, :verdict)", SQL_OBJECT(a, *a),
	                   SQL_OBJECT(b, *b), SQL_INT(verdict, verdict));
	return verdict;
}

/* Gives a choice without its path. Returns as open_checked() does. */
static int choose(struct store *store, uint32_t uid, enum vault_kind kind, const struct build_id *id,
                  const struct vault_binary *program, struct vault_binary *ret)
{
	_cleanup_(candidates_done) struct candidates all = {};
	struct comparisons comparisons = {.store = store, .began_ns = now_ns(CLOCK_MONOTONIC)};
	const struct twin_judge judge = {.compare = compare_copies, .userdata = &comparisons};
	const struct vault_binary *chosen = NULL;
	enum reason reason;
	int r = find_candidates(store, uid, kind, id, program, &all);

	if (r < 0)
		return store_fail(store, r);
	reason = vault_choose_by_id(all.pointers, all.n_recorded, &judge, &chosen);
	if (reason != REASON_NONE && reason != REASON_ID_CONTESTED &&
	    vault_choose_by_id(all.pointers + all.n_recorded, all.count - all.n_recorded, &judge, &chosen) ==
	            REASON_NONE)
		reason = REASON_NONE;
	if (reason == REASON_NONE) {
		*ret = *vault_choose_richest(all.pointers, all.count, &judge, chosen);
		ret->path = NULL;
	}
	inspector_stop(&store->inspector);
	return comparisons.trouble ?: (int)reason;
}

static int open_by_id(struct store *store, const struct vault_scope *scope, enum vault_kind kind,
                      const struct build_id *id, int *ret_fd)
{
	struct vault_binary program = {}, debug = {};
	int r = store_ready(store);

	if (r < 0)
		return r;
	r = find_recorders(store, scope);
	if (r < 0)
		return store_fail(store, r);
	r = choose(store, scope->uid, VAULT_KIND_BINARY, id, NULL, &program);
	if (r >= 0 && kind == VAULT_KIND_DEBUG && store->index)
		r = choose(store, scope->uid, kind, id, r == REASON_NONE ? &program : NULL, &debug);
	if (r != REASON_NONE)
		return r;
	return open_checked(store, kind == VAULT_KIND_DEBUG ? &debug.hash : &program.hash, ret_fd);
}

int store_open_by_id(struct store *store, const struct vault_scope *scope, enum vault_kind kind,
                     const struct build_id *id, int *ret_fd)
{
	int r = prepare(store);

	if (r < 0)
		return r;
	if (kind == VAULT_KIND_BINARY && build_id_is_content_id(id))
		return open_by_prefix(store, scope->uid, id->bytes, CONTENT_ID_HASH_SIZE, ret_fd);

	/* With a damaged copy out of the way, a twin may do. */
	for (int damaged = 0; damaged < MAX_DAMAGED; damaged++) {
		const uint64_t before = store->usage.removed[REMOVAL_DAMAGE];

		r = open_by_id(store, scope, kind, id, ret_fd);
		if (r != REASON_COPY_DAMAGED || store->usage.removed[REMOVAL_DAMAGE] == before)
			break;
	}
	return r;
}
