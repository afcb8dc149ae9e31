/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/vault/store.h"

#include <assert.h>

#include "daemon/vault/copies.h"
#include "daemon/vault/disk.h"
#include "daemon/vault/shares.h"
#include "lib/log.h"

/* Below this size, looking for a copy to compare with costs as much as copying. */
#define WORTH_COMPARING (64 << 10)

static enum reason reason_for(int error)
{
	return error == -ENOSPC || error == -EDQUOT ? REASON_DISK_FULL : REASON_WRITE_FAILED;
}

static int apply_entry(struct store *store, struct store_change *change)
{
	const struct vault_binary *binary = &change->entry.binary;
	int r = 0;

	if (change->stamp != 0)
		r = database_run(store->index, "UPDATE contents SET stamp = :stamp WHERE hash = :hash",
		                 SQL_INT(stamp, change->stamp), SQL_OBJECT(hash, binary->hash));
	if (r >= 0 && change->row != 0 && change->row_is_fresh)
		r = index_put_tie(store, &change->entry, change->row);
	else if (r >= 0)
		r = index_put_entry(store, &change->entry, change->row);
	return r >= 0 && vault_kind_is_jit(binary->kind) ? copies_remove_doomed(store, REMOVAL_SIZE) : r;
}

void store_note_loss(struct store *store, const struct store_entry *entry)
{
	assert(entry->binary.reason != REASON_NONE);

	store_change(store, &(struct store_change){.apply = apply_entry, .entry = *entry});
}

/*
 * With an overlay on FUSE, a user can pass off a file as any version, but not as another user's. So the copy
 * must have the owner of the file that was found. If none was found, it must be root's or the user's.
 */
#define SELECT_VERSION \
	"SELECT hash, build_id, owner, public, readable, payer, generation, used_usec, stamp, id FROM files" \
	" CROSS JOIN contents USING (hash) WHERE version = :version AND kind = :kind" \
	" AND (build_id = :id OR length(:id) = 0) AND iif(:was_found, owner = :owner, owner IN (0, :uid))"

/* Returns 1 and fills in the change if there is a copy of the version, or else 0. */
static int find_version(struct store *store, struct store_change *change, int64_t *ret_stamp)
{
	struct store_entry *entry = &change->entry;
	struct vault_binary *binary = &entry->binary;
	const struct stored_version version = {.boot = store->config.boot, .key = entry->key};
	const bool was_found = binary->reason == REASON_NONE || binary->owner != VAULT_OWNER_UNKNOWN;
	_cleanup_row_ sqlite3_stmt *own = NULL, *other = NULL;
	sqlite3_stmt *row;
	int r;

#define VERSION_VALUES \
	SQL_OBJECT(version, version), SQL_INT(kind, binary->kind), \
		SQL_BYTES(id, binary->id.bytes, binary->id.size), SQL_INT(was_found, was_found), \
		SQL_INT(owner, binary->owner), SQL_INT(uid, binary->uid)

	/* Most files have been seen by the same user at the same place before. */
	r = database_query(
		store->index, &own,
		SELECT_VERSION " AND uid = :uid AND device = :device AND inode = :inode AND path = :path",
		VERSION_VALUES, SQL_INT(device, binary->file.device), SQL_INT(inode, binary->file.inode),
		SQL_BYTES(path, binary->path, strlen(binary->path)));
	if (r == 0)
		r = database_query(store->index, &other,
		                   SELECT_VERSION " ORDER BY public DESC, owner LIMIT 1", VERSION_VALUES);
#undef VERSION_VALUES
	if (r <= 0)
		return r;

	row = other ?: own;
	if (!row_object(row, "hash", binary->hash))
		return -EUCLEAN;
	binary->id.size = row_bytes(row, "build_id", binary->id.bytes, sizeof(binary->id.bytes));
	binary->owner = row_number(row, "owner");
	binary->public |= row_number(row, "public") != 0;
	binary->reason = REASON_NONE;
	entry->readable |= binary->public;
	entry->doubt = 0;
	if (!was_found && binary->uid == 0)
		entry->payer = binary->owner;
	if (!other && binary->public == row_number(row, "public") &&
	    entry->readable <= row_number(row, "readable") && entry->payer == row_number(row, "payer") &&
	    binary->file.generation <= row_number(row, "generation"))
		change->row = (int64_t)row_number(row, "id");
	/* In a vault that may soon be full, even seconds decide what goes. */
	change->row_is_fresh =
		store->usage.bytes < store->config.max_bytes / 2 &&
		(int64_t)row_number(row, "used_usec") > age_clock_now(&store->clock) - INDEX_FRESH_USEC;
	*ret_stamp = (int64_t)row_number(row, "stamp");
	return 1;
}

/* Gives the copy's new stamp, or 0 if it stays where it is. */
static int64_t publish_if_due(struct store *store, const struct vault_binary *binary, struct disk_copy copy)
{
	int r;

	if (!binary->public || copy.public)
		return 0;
	r = disk_publish_copy(store->directory, &binary->hash);
	if (r >= 0)
		r = disk_stat_copy(store->directory, &binary->hash, &copy);
	if (r < 0)
		log_warning_errno(r, "Cannot move the copy of %s into the vault's public folder: %m",
		                  binary->path);
	return r < 0 ? 0 : copy.stamp;
}

bool store_reuse(struct store *store, struct store_entry *entry)
{
	struct store_change change = {.apply = apply_entry, .entry = *entry};
	struct disk_copy copy;
	int64_t stamp = 0;
	int r;

	if (store_ready(store) < 0)
		return false;
	r = find_version(store, &change, &stamp);
	if (r < 0)
		store_fail(store, r);
	if (r <= 0 || disk_stat_copy(store->directory, &change.entry.binary.hash, &copy) < 0)
		return false;

	/* A copy that was touched is made anew if the file is at hand. If not, its hash will decide. */
	if (copy.stamp == stamp)
		change.stamp = publish_if_due(store, &change.entry.binary, copy);
	else if (entry->binary.reason == REASON_NONE)
		return false;
	store_change(store, &change);
	*entry = change.entry;
	return true;
}

/* Ends "SAVEPOINT room". Returns `result`, unless that fails. */
static int end_savepoint(struct store *store, int result, bool undo)
{
	int r = result;

	if (r >= 0 && undo) {
		store->recorder_row = 0;
		r = database_run(store->index, "ROLLBACK TO room");
	}
	if (r >= 0)
		r = database_run(store->index, "RELEASE room");
	return r < 0 ? r : result;
}

/* Returns 1 if there would be room for the file, or else 0. */
static int try_room(struct store *store, const struct store_entry *entry)
{
	struct room_request request = {.size = roundup(entry->binary.size, VAULT_BLOCK),
	                               .payer = entry->payer};
	int r = index_put_recorder(store, store_entry_recorder(entry), &request.recorder_row);

	if (r >= 0)
		r = database_run(store->index, "SAVEPOINT room");
	return r < 0 ? r : end_savepoint(store, shares_make_room(store, &request), true);
}

static enum reason check_room(struct store *store, const struct store_entry *entry)
{
	const uint64_t size = roundup(entry->binary.size, VAULT_BLOCK);
	uint64_t spare;
	int r;

	r = store->directory < 0 ? store->directory
	                         : disk_spare_bytes(store->directory, store->config.keep_free, &spare);
	if (r < 0)
		return reason_for(r);
	if (spare < size)
		return REASON_DISK_FULL;
	if (store->caught_up && store->usage.bytes + size <= store->config.max_bytes)
		return REASON_NONE;

	if (store_write(store) >= 0) {
		r = try_room(store, entry);
		if (r >= 0)
			return r > 0 ? REASON_NONE : REASON_VAULT_FULL;
		store_fail(store, r);
	}
	/* The copy can wait for the index, and room is made then. */
	return store_can_wait(store, entry->payer) &&
	                       store->waiting_copy_bytes + size <= store->config.max_bytes
	               ? REASON_NONE
	               : REASON_WRITE_FAILED;
}

/* Someone may have emptied the directory under us. Returns true if it has been made anew. */
static bool mend_directory(struct store *store, int error)
{
	if (error != -ENOENT)
		return false;
	(void)store_commit(store);
	store_fail(store, -ESTALE);
	return store_commit(store) >= 0;
}

enum reason store_begin(struct store *store, const struct store_entry *entry, struct incoming *ret)
{
	enum reason reason;
	int fd;

	if (entry->binary.size > store->config.max_bytes)
		return REASON_TOO_LARGE;
	(void)store_ready(store);
	reason = check_room(store, entry);
	if (reason != REASON_NONE)
		return reason;

	fd = disk_create_incoming(store->directory, ++store->last_incoming);
	if (mend_directory(store, fd))
		fd = disk_create_incoming(store->directory, store->last_incoming);
	if (fd < 0)
		return reason_for(log_debug_errno(fd, "Cannot begin a copy in the vault: %m"));
	*ret = (struct incoming){.fd = fd, .number = store->last_incoming};
	return REASON_NONE;
}

/* Returns 1 if the copy fits. If not, it changes nothing and returns 0. */
static int put_copy(struct store *store, const struct store_change *change)
{
	const struct store_entry *entry = &change->entry;
	int r = database_run(store->index, "SAVEPOINT room");

	if (r >= 0)
		r = index_put_content(store, &entry->binary.hash, entry->binary.size, change->stamp);
	if (r >= 0)
		r = index_put_entry(store, entry, 0);
	if (r >= 0)
		r = shares_make_room(store, &(struct room_request){.payer = entry->payer,
		                                                   .recorder_row = store->recorder_row});
	return end_savepoint(store, r, r == 0);
}

/* Room is made only now, so nothing is removed for a copy that fails, or whose content is there already. */
static int apply_copy(struct store *store, struct store_change *change)
{
	struct vault_binary *binary = &change->entry.binary;
	int r = database_run(store->index, "SELECT 1 FROM contents WHERE hash = :hash",
	                     SQL_OBJECT(hash, binary->hash));

	if (r > 0) {
		r = change->stamp == 0 ? 0
		                       : index_put_content(store, &binary->hash, binary->size, change->stamp);
		return r < 0 ? r : apply_entry(store, change);
	}
	if (r == 0)
		r = put_copy(store, change);
	if (r != 0)
		return r < 0 ? r : copies_remove_doomed(store, REMOVAL_SIZE);

	r = disk_remove_copy(store->directory, &binary->hash);
	if (r < 0 && r != -ENOENT)
		return r;
	binary->reason = REASON_VAULT_FULL;
	change->stamp = 0;
	change->apply = apply_entry;
	return apply_entry(store, change);
}

/* Whether the index has the copy, and nothing has touched that since. */
static bool is_untouched(struct store *store, const struct content_hash *hash, struct disk_copy *ret)
{
	return disk_stat_copy(store->directory, hash, ret) >= 0 && store->index &&
	       database_run(store->index, "SELECT 1 FROM contents WHERE hash = :hash AND stamp = :stamp",
	                    SQL_OBJECT(hash, *hash), SQL_INT(stamp, ret->stamp)) > 0;
}

/* Gives the copy its name, unless an untouched one has it. Sets the change's stamp if a file has moved. */
static int place_copy(struct store *store, struct store_change *change, const struct incoming *incoming)
{
	const struct vault_binary *binary = &change->entry.binary;
	struct disk_copy copy = {.public = binary->public};

	if (!is_untouched(store, &binary->hash, &copy)) {
		int r = disk_accept_incoming(store->directory, incoming->number, &binary->hash, copy.public);

		if (r >= 0)
			r = disk_stat_copy(store->directory, &binary->hash, &copy);
		if (r < 0)
			return r;
		change->stamp = copy.stamp;
	}
	change->stamp = publish_if_due(store, binary, copy) ?: change->stamp;
	return 0;
}

/* The name comes before the row. After a crash between the two, the next start finds the copy. */
enum reason store_accept(struct store *store, const struct store_entry *entry, const struct incoming *copy)
{
	struct store_change change = {.apply = apply_copy, .entry = *entry};
	int r;

	assert(entry->binary.reason == REASON_NONE);

	(void)store_ready(store);
	if (!store_can_wait(store, entry->payer))
		return REASON_WRITE_FAILED;
	r = place_copy(store, &change, copy);
	if (mend_directory(store, r))
		r = place_copy(store, &change, copy);
	if (r < 0)
		return reason_for(log_debug_errno(r, "Cannot take a copy into the vault: %m"));

	store_change(store, &change);
	if (!store->caught_up)
		store->waiting_copy_bytes += roundup(entry->binary.size, VAULT_BLOCK);
	return change.entry.binary.reason;
}

/*
 * A link or a chmod makes a new version of a file, and perf links each binary into its cache. Images and
 * releases repeat their libraries. Only the newest rows are asked, since any number can have one ID, or none.
 */
bool store_begin_comparing(struct store *store, const struct store_entry *entry, struct incoming *ret)
{
	const struct vault_binary *binary = &entry->binary;
	_cleanup_row_ sqlite3_stmt *row = NULL;
	struct content_hash hash;
	struct disk_copy copy;

	if (binary->size < WORTH_COMPARING || vault_kind_is_jit(binary->kind) || store_ready(store) < 0 ||
	    !store->caught_up)
		return false;
	if (database_query(
		    store->index, &row,
		    "SELECT hash FROM (SELECT hash FROM files WHERE build_id = :id ORDER BY id DESC LIMIT 32)"
		    " CROSS JOIN contents USING (hash) WHERE size = :size",
		    SQL_BYTES(id, binary->id.bytes, binary->id.size), SQL_INT(size, binary->size)) <= 0 ||
	    !row_object(row, "hash", hash) || !is_untouched(store, &hash, &copy))
		return false;
	*ret = (struct incoming){.fd = disk_open_copy(store->directory, &hash), .hash = hash};
	return ret->fd >= 0;
}

bool store_accept_equal(struct store *store, struct store_entry *entry, const struct incoming *copy)
{
	struct store_change change = {.apply = apply_entry};
	struct disk_copy found;

	if (store_ready(store) < 0 || !store->caught_up || !is_untouched(store, &copy->hash, &found))
		return false;
	entry->binary.hash = copy->hash;
	change.entry = *entry;
	change.stamp = publish_if_due(store, &entry->binary, found);
	store_change(store, &change);
	return true;
}

void store_end(struct store *store, const struct incoming *copy)
{
	close(copy->fd);
	if (copy->number != 0)
		disk_remove_incoming(store->directory, copy->number);
}
