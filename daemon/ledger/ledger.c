/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/ledger/ledger.h"

#include <inttypes.h>

#include "daemon/ledger/tables.h"
#include "lib/log.h"

#define MEMORY_MAX_BYTES (4U << 20)
#define AGE_CHECK_USEC (3600 * USEC_PER_SECOND)

/* The file, or its stand-in in memory. */
struct ledger_copy {
	struct database *database;
	struct age_clock clock;
	uint64_t begun_ns; /* if it is new */
};

struct ledger {
	struct ledger_config config;
	char *path; /* NULL if no file will ever be used */
	struct ledger_copy file, memory;
	bool just_set_aside; /* if the new file seems corrupt too, the fault is not in the file */
	int64_t next_age_check_usec;
	/* These are empty while all is well. */
	char open_problem[LEDGER_PROBLEM_SIZE];
	char write_problem[LEDGER_PROBLEM_SIZE];
};

static int open_copy(const struct ledger *ledger, const char *path, struct ledger_copy *ret, int *ret_version)
{
	_cleanup_(database_closep) struct database *database = NULL;
	struct ledger_span before = {.to_ns = (uint64_t)now_ns(CLOCK_MONOTONIC)};
	int r = database_open(path, &ledger_schema, &database, ret_version);

	if (r >= 0)
		r = age_clock_load(database, ledger->config.boot, &ret->clock);
	/* An earlier file may have held sightings that the kernel has since forgotten. */
	if (r >= 0)
		r = database_run(database, "SELECT 1 FROM spans UNION ALL SELECT 1 FROM sightings");
	if (r == 0)
		r = ledger_tables_put(database, &ret->clock,
		                      &(struct ledger_batch){.spans = &before, .n_spans = 1});
	if (r < 0)
		return r;
	ret->database = TAKE_PTR(database);
	ret->begun_ns = before.to_ns;
	return 0;
}

static void note_open_problem(struct ledger *ledger, int error, int version)
{
	bool is_news = !ledger->open_problem[0] || error == -EPROTO;

	if (error == -EPROTO) {
		snprintf(
			ledger->open_problem, sizeof(ledger->open_problem),
			"%s has schema %d, from a later release; this one knows schema %d. It is left untouched, and IDs are kept in memory only.",
			ledger->path, version, ledger_schema.n_steps);
		free(TAKE_PTR(ledger->path));
	} else {
		snprintf(ledger->open_problem, sizeof(ledger->open_problem),
		         "Cannot open %s: %s. IDs are kept in memory until it can be.", ledger->path,
		         database_strerror(error));
	}
	if (is_news)
		log_warning("%s", ledger->open_problem);
}

void ledger_open(struct ledger *ledger)
{
	struct ledger_copy *file = &ledger->file, *memory = &ledger->memory;
	int version, r;

	if (file->database || !ledger->path)
		return;
	r = open_copy(ledger, ledger->path, file, &version);
	if (r == -EUCLEAN && !ledger->just_set_aside &&
	    database_set_aside(NULL, ledger->path, "The ledger") >= 0) {
		ledger->just_set_aside = true;
		r = open_copy(ledger, ledger->path, file, &version);
	}
	if (r >= 0 && memory->database)
		r = ledger_tables_merge(file->database, &file->clock, memory->database, memory->begun_ns);
	if (r < 0) {
		database_close(TAKE_PTR(file->database));
		note_open_problem(ledger, r, version);
		return;
	}

	database_close(TAKE_PTR(memory->database));
	if (TAKE_VALUE(ledger->open_problem[0], '\0'))
		log_info("The ledger is open again, and has the IDs that were kept in memory.");
	ledger->just_set_aside = false;
	ledger->next_age_check_usec = INT64_MIN;
}

/* Returns NULL when out of memory. */
static struct ledger_copy *copy_in_use(struct ledger *ledger)
{
	if (ledger->file.database)
		return &ledger->file;
	if (!ledger->memory.database && open_copy(ledger, NULL, &ledger->memory, &(int){0}) < 0)
		return NULL;
	return &ledger->memory;
}

/* Returns true if the file has given way to another ledger. */
static bool replace_if_corrupt(struct ledger *ledger, int error)
{
	if (error != -EUCLEAN || !ledger->file.database)
		return false;
	if (database_set_aside(TAKE_PTR(ledger->file.database), ledger->path, "The ledger") < 0)
		note_open_problem(ledger, error, 0);
	else
		ledger_open(ledger);
	return true;
}

static int prune(struct ledger *ledger, struct ledger_copy *copy)
{
	const uint64_t max_bytes =
		MIN(ledger->config.max_bytes, copy == &ledger->memory ? MEMORY_MAX_BYTES : UINT64_MAX);
	const int64_t max_age_usec = (int64_t)ledger->config.max_age_seconds * USEC_PER_SECOND;
	const int64_t now_usec = age_clock_now(&copy->clock);
	uint64_t old = 0, surplus = 0;
	int r = 0;

	if (now_usec >= ledger->next_age_check_usec) {
		ledger->next_age_check_usec = now_usec + AGE_CHECK_USEC;
		r = ledger_tables_drop_old(copy->database, now_usec - max_age_usec, &old);
	}
	if (r >= 0)
		r = ledger_tables_drop_surplus(copy->database, max_bytes, &surplus);

	if (old > 0)
		log_info("The ledger removed %" PRIu64 " rows that were older than --ledger-max-age.", old);
	if (surplus > 0)
		log_info("The ledger removed %" PRIu64 " rows to stay within %" PRIu64 " MiB.", surplus,
		         max_bytes >> 20);
	return r;
}

static int put_batch(struct ledger *ledger, const struct ledger_batch *batch)
{
	struct ledger_copy *copy = copy_in_use(ledger);
	int r, pruned;

	if (!copy)
		return -ENOMEM;
	r = ledger_tables_put(copy->database, &copy->clock, batch);
	if (r < 0)
		return r;
	/* The batch is stored, unless the file has to go. */
	pruned = prune(ledger, copy);
	return pruned == -EUCLEAN ? pruned : 0;
}

int ledger_write(struct ledger *ledger, const struct ledger_batch *batch)
{
	int r = put_batch(ledger, batch);

	if (replace_if_corrupt(ledger, r))
		r = put_batch(ledger, batch);

	if (r < 0 && !ledger->write_problem[0]) {
		snprintf(ledger->write_problem, sizeof(ledger->write_problem),
		         "Cannot write the ledger: %s. The counting goes on.", database_strerror(r));
		log_warning("%s", ledger->write_problem);
	}
	if (r >= 0 && TAKE_VALUE(ledger->write_problem[0], '\0'))
		log_info("The ledger can be written again.");
	return r;
}

int ledger_read(struct ledger *ledger, const struct ledger_query *query, struct ledger_page *ret)
{
	struct ledger_copy *copy = copy_in_use(ledger);
	int r = copy ? ledger_tables_read(copy->database, query, ret) : -ENOMEM;

	if (r >= 0 || replace_if_corrupt(ledger, r))
		return r;
	return log_warning_errno(EIO, "Cannot read the ledger: %s", database_strerror(r));
}

int ledger_new(const struct ledger_config *config, struct ledger **ret)
{
	_cleanup_free_ struct ledger *ledger = calloc(1, sizeof(*ledger));

	if (!ledger ||
	    (config->directory && asprintf(&ledger->path, "%s/" LEDGER_FILE, config->directory) < 0))
		return log_oom();
	ledger->config = *config;
	*ret = TAKE_PTR(ledger);
	return 0;
}

const char *ledger_problem(const struct ledger *ledger)
{
	if (ledger->open_problem[0])
		return ledger->open_problem;
	return ledger->write_problem[0] ? ledger->write_problem : NULL;
}

bool ledger_wants_retry(const struct ledger *ledger)
{
	return ledger->write_problem[0] || (ledger->path && !ledger->file.database);
}

void ledger_free(struct ledger *ledger)
{
	if (!ledger)
		return;
	database_close(ledger->file.database);
	database_close(ledger->memory.database);
	free(ledger->path);
	free(ledger);
}
