/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/ledger/recovery.h"

#include "daemon/ledger/result-cache.h"
#include "lib/boot.h"
#include "lib/clock.h"
#include "lib/log.h"

#define SECONDS_PER_DAY 86400

struct recovery {
	struct recovery_hooks hooks;
	uint64_t counting_since_ns;
	struct result_cache cache;
	struct pool *pool;
	struct ledger_thread *thread;
	struct questions questions;
};

DEFINE_CLEANUP(struct recovery *, recovery_free)

static struct ledger_entry entry_for(const struct sighting_key *key)
{
	struct ledger_entry entry = {.key = *key};

	entry.key.cpu = 0;
	return entry;
}

static void conclude(struct recovery *recovery, const struct sighting_note *note,
                     const struct id_result *reply)
{
	struct ledger_entry entry = entry_for(&note->key);

	entry.row.event_id = note->event_id;
	entry.row.records = 1;
	entry.row.first_ns = entry.row.last_ns = entry.row.first_record.time_ns = note->time_ns;
	entry.row.first_record.pid = note->record_pid;
	entry.row.first_record.start = note->start;
	entry.row.result = *reply;
	ledger_thread_put(recovery->thread, &entry);

	recovery->hooks.done(recovery->hooks.userdata, &note->key, reply);
}

static void on_read(void *userdata, const struct sighting_note *note, const struct id_result *reply)
{
	struct recovery *recovery = userdata;

	result_cache_put(&recovery->cache, note, reply, (uint64_t)now_ns(CLOCK_MONOTONIC));
	conclude(recovery, note, reply);
	questions_proceed(&recovery->questions);
}

void recovery_submit(struct recovery *recovery, const struct sighting_note *note)
{
	const struct id_result *known = result_cache_get(&recovery->cache, note);

	if (known)
		conclude(recovery, note, known);
	else
		pool_submit(recovery->pool, note);
}

void recovery_seen(struct recovery *recovery, const struct sighting_key *key,
                   const struct sighting_counts *counts, const struct id_result *result)
{
	struct ledger_entry entry = entry_for(key);

	if (counts->missing == 0)
		return;
	entry.row.event_id = counts->min_event_id;
	entry.row.last_event_id = counts->max_event_id;
	entry.row.times = (struct record_times){
		.first = counts->first_time,
		.last = counts->last_time,
		.untimed = counts->untimed,
		.sole = counts->sole,
	};
	entry.row.result = *result;
	entry.row.records = counts->missing;
	entry.row.first_ns = counts->first_ns;
	entry.row.last_ns = counts->last_ns;
	ledger_thread_put(recovery->thread, &entry);
}

void recovery_blind(struct recovery *recovery, uint64_t from_ns, uint64_t to_ns)
{
	ledger_thread_put_span(recovery->thread, &(struct ledger_span){.from_ns = from_ns, .to_ns = to_ns});
}

void recovery_flush(struct recovery *recovery)
{
	struct ledger_span span = {
		.from_ns = recovery->counting_since_ns,
		.to_ns = (uint64_t)now_ns(CLOCK_MONOTONIC),
		.complete = true,
	};

	if (recovery->hooks.sync(recovery->hooks.userdata) >= 0)
		ledger_thread_put_span(recovery->thread, &span);
}

const char *recovery_ledger_problem(const struct recovery *recovery)
{
	return ledger_thread_problem(recovery->thread);
}

struct question *recovery_ask(struct recovery *recovery, const struct ledger_query *query, bool fresh,
                              question_answered answered, void *userdata)
{
	if (fresh)
		recovery_flush(recovery);
	return question_ask(&recovery->questions, query, fresh, answered, userdata);
}

int recovery_new(sd_event *event, const struct recovery_config *config, const struct recovery_hooks *hooks,
                 struct recovery **ret)
{
	_cleanup_(recovery_freep) struct recovery *recovery = calloc(1, sizeof(*recovery));
	struct ledger_config ledger = {
		.directory = config->state_directory,
		.max_bytes = config->max_bytes,
		.max_age_seconds = config->max_age_days * SECONDS_PER_DAY,
	};
	struct pool_config pool = {
		.worker_path = config->worker_path,
		.queue_size = config->queue_size,
		.timeout_usec = config->read_timeout_seconds * USEC_PER_SECOND,
		.done = on_read,
		.userdata = recovery,
	};

	int r;

	if (!recovery)
		return log_oom();
	recovery->hooks = *hooks;
	recovery->counting_since_ns = config->counting_since_ns;
	TAILQ_INIT(&recovery->questions.waiting);

	ledger.boot = boot_id_current();
	if (id128_is_null(ledger.boot))
		return log_error_errno(ENOENT, "Cannot read the boot ID. Is /proc mounted?");

	r = ledger_thread_new(event, &ledger, &recovery->thread);
	if (r >= 0)
		r = pool_new(event, &pool, &recovery->pool);
	if (r < 0)
		return r;
	recovery->questions.event = event;
	recovery->questions.pool = recovery->pool;
	recovery->questions.thread = recovery->thread;
	*ret = TAKE_PTR(recovery);
	return 0;
}

void recovery_free(struct recovery *recovery)
{
	if (!recovery)
		return;
	questions_cancel(&recovery->questions);
	pool_free(recovery->pool);
	ledger_thread_free(recovery->thread);
	free(recovery);
}
