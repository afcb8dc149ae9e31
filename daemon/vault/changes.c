/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/vault/changes.h"

#include <limits.h>

#include "daemon/vault/copies.h"
#include "daemon/vault/disk.h"
#include "lib/log.h"

/* Some 20,000 changes can wait. The last quarter of that is root's. */
#define MAX_WAITING_BYTES (8 << 20)
#define MAX_TRANSACTION_BYTES (512 << 10)

static const char *index_path(const struct store *store, char path[static PATH_MAX])
{
	snprintf(path, PATH_MAX, "%s/index.db", store->config.directory);
	return path;
}

static void forget_changes(struct store *store)
{
	struct store_change *change;

	while ((change = STAILQ_FIRST(&store->changes))) {
		STAILQ_REMOVE_HEAD(&store->changes, link);
		free(change);
	}
	store->changes_bytes = store->waiting_copy_bytes = 0;
	store->dropped_changes = false;
}

void store_init(struct store *store, const struct store_config *config, const char *worker_path)
{
	*store = (struct store){
		.config = *config,
		.inspector.worker_path = worker_path,
		.directory = -1,
		.changes = STAILQ_HEAD_INITIALIZER(store->changes),
	};
}

void store_done(struct store *store)
{
	copies_tell(store);
	forget_changes(store);
	database_close(TAKE_PTR(store->index));
	closep(&(int){TAKE_FD(store->directory)});
}

static int open_store(struct store *store)
{
	char path[PATH_MAX];
	int version, r;

	closep(&store->directory);
	store->directory = disk_open(store->config.directory);
	if (store->directory < 0)
		return store->directory;
	r = store->last_incoming == 0 ? disk_empty_incoming(store->directory) : 0;
	if (r >= 0)
		r = database_open(index_path(store, path), &index_schema, &store->index, &version);
	if (r < 0)
		return r;

	store->usage.new_indexes += version == 0;
	store->knows_all_copies = false;
	store->next_expiry_usec = INT64_MIN;
	r = age_clock_load(store->index, store->config.boot, &store->clock);
	if (r >= 0)
		r = copies_measure(store);
	if (r < 0)
		database_close(TAKE_PTR(store->index));
	return r;
}

const char *store_strerror(int error)
{
	return error == -EPROTO ? "it is from a later release" : database_strerror(error);
}

int store_fail(struct store *store, int error)
{
	char path[PATH_MAX];

	store->caught_up = false;
	store->recorder_row = 0;
	if (error == -EUCLEAN && !store->just_set_aside) {
		store->usage.known = false;
		store->just_set_aside = database_set_aside(TAKE_PTR(store->index), index_path(store, path),
		                                           "The vault's index") >= 0;
		if (store->just_set_aside)
			return error;
	} else if (error == -ESTALE) {
		database_close(TAKE_PTR(store->index));
		return error;
	} else if (store->index) {
		database_roll_back(store->index);
		(void)copies_measure(store);
	}

	if (TAKE_VALUE(store->usage.error, error) == error)
		return error;
	return log_warning_errno(error, "Cannot write the vault in %s: %s", store->config.directory,
	                         store_strerror(error));
}

static int begin(struct store *store)
{
	if (database_in_transaction(store->index))
		return 0;
	store->recorder_row = 0;
	return database_has_moved(store->index) ? -ESTALE : database_run(store->index, "BEGIN IMMEDIATE");
}

/* Unknown copies are looked for after the changes, since those know whose the new copies are. */
static int catch_up(struct store *store)
{
	const int64_t before_usec = store->index ? age_clock_now(&store->clock) : INT64_MIN;
	struct store_change *change;
	int r = store->index ? 0 : open_store(store);

	if (r >= 0)
		r = begin(store);
	for (change = STAILQ_FIRST(&store->changes); r >= 0 && change; change = STAILQ_NEXT(change, link))
		r = change->apply(store, change);
	if (r >= 0 && store->dropped_changes)
		r = database_run(store->index,
		                 "REPLACE INTO gaps SELECT id, :payer, :now FROM recorders"
		                 " WHERE boot = :boot AND (NOT ended OR used_usec >= :before)",
		                 SQL_INT(payer, STORE_ANY_PAYER), SQL_INT(now, now_ns(CLOCK_MONOTONIC)),
		                 SQL_OBJECT(boot, store->config.boot), SQL_INT(before, before_usec));
	if (r >= 0 && !store->knows_all_copies)
		r = copies_adopt(store);
	return r;
}

static int commit(struct store *store)
{
	int r = store->caught_up ? 0 : catch_up(store);

	if (r < 0 || !database_in_transaction(store->index))
		return r;
	r = age_clock_save(store->index, &store->clock);
	if (r >= 0)
		r = database_run(store->index, "COMMIT");
	if (r < 0)
		return r;

	forget_changes(store);
	store->just_set_aside = false;
	store->caught_up = store->knows_all_copies = true;
	if (TAKE_VALUE(store->usage.error, 0) < 0)
		log_info("The vault can be written again.");
	return 0;
}

int store_commit(struct store *store)
{
	int r = commit(store);

	/* A new index may do where the old one did not. */
	if (r == -EUCLEAN || r == -ESTALE) {
		store_fail(store, r);
		r = commit(store);
	}
	if (r < 0) {
		store_fail(store, r);
		store->usage.error = r; /* also for those that store_fail() leaves to a second try */
	}
	return r;
}

int store_ready(struct store *store)
{
	if (!store->caught_up && store->usage.error == 0)
		(void)store_commit(store);
	return store->index ? 0 : store->usage.error;
}

int store_write(struct store *store)
{
	int r;

	(void)store_ready(store);
	if (!store->caught_up)
		return store->usage.error;
	r = begin(store);
	return r < 0 ? store_fail(store, r) : 0;
}

bool store_can_wait(const struct store *store, uint32_t payer)
{
	return store->usage.error != -EPROTO &&
	       store->changes_bytes < (payer == 0 ? MAX_WAITING_BYTES : MAX_WAITING_BYTES / 4 * 3);
}

static void remember(struct store *store, const struct store_change *change)
{
	const char *path = change->entry.binary.path ?: "";
	size_t size = sizeof(*change) + strlen(path) + 1;
	struct store_change *copy = store_can_wait(store, change->entry.payer) ? malloc(size) : NULL;

	if (!copy) {
		store->dropped_changes = true;
		return;
	}
	*copy = *change;
	copy->row = 0;
	copy->entry.binary.path = memcpy(copy + 1, path, size - sizeof(*change));
	STAILQ_INSERT_TAIL(&store->changes, copy, link);
	store->changes_bytes += size;
}

void store_change(struct store *store, struct store_change *change)
{
	if (store_write(store) >= 0) {
		int r = change->apply(store, change);

		if (r < 0)
			store_fail(store, r);
	}
	remember(store, change);
	if (store->caught_up && store->changes_bytes >= MAX_TRANSACTION_BYTES)
		(void)store_commit(store);
}

bool store_is_dirty(const struct store *store)
{
	return store->caught_up ? database_in_transaction(store->index) : store->usage.error == 0;
}
