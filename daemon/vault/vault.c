/* SPDX-License-Identifier: GPL-2.0-only */
/* Hands each note to the part that deals with it, and tells those who wait when all parts have. */
#include "daemon/vault/vault.h"

#include <limits.h>

#include "daemon/vault/binaries.h"
#include "daemon/vault/jits.h"
#include "daemon/vault/sweep.h"
#include "lib/clock.h"
#include "lib/fileid/jit-files.h"
#include "lib/log.h"

#define SECONDS_PER_DAY 86400
#define PATIENCE_USEC (10 * USEC_PER_SECOND)
/* A file's age counts from its last sighting, and a recorder may run for weeks. */
#define RETELL_USEC (SECONDS_PER_DAY / 2 * USEC_PER_SECOND)
/* After a loss, late enough for a burst to be over. */
#define RETELL_SOON_USEC (5 * USEC_PER_SECOND)
#define RESWEEP_USEC (60 * USEC_PER_SECOND)

struct vault_waiter {
	LIST_ENTRY(vault_waiter) link;
	struct vault *vault;
	uint32_t uid;
	uint64_t vouches_ns; /* every note up to then had come in when it began to wait */
	uint64_t since_ns;
	sd_event_source *timer;
	void (*over)(void *userdata, size_t pending);
	void *userdata;
};

struct vault {
	struct vault_config config;
	struct vault_intake intake;
	struct vault_binaries *binaries;
	struct vault_jits jits;
	struct sweeper *sweeper;
	sd_event_source *retell_timer;
	bool has_resumed; /* an earlier daemon has dealt with some of what the open recorders saw */
	LIST_HEAD(, vault_waiter) waiters;
};

DEFINE_CLEANUP(struct vault *, vault_free)

static size_t count_pending(const struct vault *vault, uint32_t uid, uint64_t by_ns, size_t enough)
{
	size_t count = vault_binaries_pending(vault->binaries, uid, by_ns, enough);

	if (count < enough)
		count += sweeper_pending(vault->sweeper, uid, by_ns) +
		         vault_jits_pending(&vault->jits, uid, by_ns);
	return count;
}

static void on_progress(void *userdata)
{
	struct vault *vault = userdata;
	struct vault_waiter *waiter;

	sweeper_pause(vault->sweeper, !vault_binaries_want_sweep(vault->binaries));
	LIST_FOREACH(waiter, &vault->waiters, link)
		if (count_pending(vault, waiter->uid, waiter->since_ns, 1) == 0)
			sd_event_source_set_time(waiter->timer, 0);
}

static int on_retell(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct vault *vault = userdata;

	if (vault->config.retell)
		vault->config.retell(vault->config.userdata);
	sweeper_begin_anew(vault->sweeper);
	vault_recorders_close_gaps(&vault->intake.recorders);
	sd_event_source_set_time_relative(source, RETELL_USEC);
	return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

static void note_gap(struct vault *vault, const uint64_t *recorder, int64_t payer, uint64_t delay_usec)
{
	uint64_t planned_usec = UINT64_MAX,
		 soon_usec = (uint64_t)(now_ns(CLOCK_MONOTONIC) / NS_PER_USEC) + delay_usec;

	vault_recorders_open_gap(&vault->intake.recorders, recorder, payer);
	sd_event_source_get_time(vault->retell_timer, &planned_usec);
	sd_event_source_set_time(vault->retell_timer, MIN(planned_usec, soon_usec));
}

static void on_sweep_failed(void *vault, uint64_t recorder)
{
	note_gap(vault, &recorder, STORE_ANY_PAYER, RESWEEP_USEC);
}

static void take_note(void *userdata, const struct vault_binary_note *note, uint64_t due_ns)
{
	const uint64_t recorder = note->sighting.key.recorder;
	struct vault *vault = userdata;

	if (note->kind == VAULT_NOTE_JIT || jit_path_is_dump(note->sighting.path)) {
		vault_jits_follow(&vault->jits, note);
	} else if (!vault_binaries_add(vault->binaries, note, due_ns)) {
		vault->intake.not_kept[REASON_QUEUE_FULL]++;
		note_gap(vault, &recorder, vault_note_payer(note), RETELL_SOON_USEC);
	}
	sweeper_pause(vault->sweeper, !vault_binaries_want_sweep(vault->binaries));
}

void vault_submit(struct vault *vault, const struct vault_binary_note *note)
{
	take_note(vault, note, note->sighting.time_ns);
}

void vault_event_opened(struct vault *vault, const struct vault_event_note *event)
{
	vault_recorders_add_event(&vault->intake.recorders, event);
	if (!event->waits_for_exec)
		sweeper_watch(vault->sweeper, event);
}

void vault_recorder_ended(struct vault *vault, uint64_t recorder, uint64_t last_event_id)
{
	struct recorder_debt last_sweep;

	recorder_debt_incur(&last_sweep, &vault->intake.recorders, recorder, 0);
	if (vault_recorders_end(&vault->intake.recorders, recorder, last_event_id)) {
		sweeper_forget(vault->sweeper, recorder);
		vault_jits_end(&vault->jits, recorder);
	}
	recorder_debt_pay(&last_sweep);
}

void vault_count_missed(struct vault *vault, int64_t payer, uint64_t count)
{
	vault->intake.not_kept[REASON_QUEUE_FULL] += count;
	note_gap(vault, NULL, payer, RETELL_SOON_USEC);
}

void vault_caught_up(struct vault *vault, bool unwatched)
{
	uint64_t recorder;

	if (unwatched)
		note_gap(vault, NULL, STORE_ANY_PAYER, 0);
	while (vault_recorders_find_gone(&vault->intake.recorders, &recorder))
		vault_recorder_ended(vault, recorder, UINT64_MAX);
}

void vault_get_status(struct vault *vault, struct vault_status *ret)
{
	const struct vault_intake *intake = &vault->intake;

	*ret = (struct vault_status){
		.usage = vault_thread_usage(intake->thread),
		.max_bytes = vault->config.max_bytes,
		.pending = count_pending(vault, 0, UINT64_MAX, SIZE_MAX),
		.copied_files = intake->copied_files,
		.copied_bytes = intake->copied_bytes,
	};
	memcpy(ret->not_kept, intake->not_kept, sizeof(ret->not_kept));
}

void vault_ask(struct vault *vault, struct vault_task *task)
{
	vault_recorders_flush(&vault->intake.recorders, false);
	vault_thread_add(vault->intake.thread, task);
}

void vault_waiter_free(struct vault_waiter *waiter)
{
	LIST_REMOVE(waiter, link);
	sd_event_source_disable_unref(waiter->timer);
	free(waiter);
}

static int on_wait_over(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct vault_waiter waiter = *(struct vault_waiter *)userdata;

	vault_waiter_free(userdata);
	vault_recorders_vouch(&waiter.vault->intake.recorders, waiter.uid, waiter.vouches_ns);
	waiter.over(waiter.userdata, count_pending(waiter.vault, waiter.uid, waiter.since_ns, SIZE_MAX));
	return 0;
}

struct vault_waiter *vault_wait(struct vault *vault, uint32_t uid,
                                void (*over)(void *userdata, size_t pending), void *userdata)
{
	_cleanup_free_ struct vault_waiter *waiter = malloc(sizeof(*waiter));

	if (!waiter)
		return NULL;
	*waiter = (struct vault_waiter){
		.vault = vault,
		.uid = uid,
		.vouches_ns = (uint64_t)now_ns(CLOCK_MONOTONIC),
		.over = over,
		.userdata = userdata,
	};
	vault->config.sync(vault->config.userdata);
	waiter->since_ns = (uint64_t)now_ns(CLOCK_MONOTONIC);
	if (sd_event_add_time_relative(vault->intake.event, &waiter->timer, CLOCK_MONOTONIC, PATIENCE_USEC, 1,
	                               on_wait_over, waiter) < 0)
		return NULL;
	LIST_INSERT_HEAD(&vault->waiters, waiter, link);
	vault_jits_copy(&vault->jits, uid, waiter->since_ns);
	on_progress(vault);
	return TAKE_PTR(waiter);
}

static void on_copy_wanted(void *userdata, const struct store_entry *entry)
{
	struct vault *vault = userdata;

	if (vault_kind_is_jit(entry->binary.kind))
		vault_jits_forget_copies(&vault->jits);
	else if (vault->intake.pool)
		vault_binaries_add_again(vault->binaries, entry);
}

static void on_new_index(void *userdata, bool is_first)
{
	struct vault *vault = userdata;

	if (is_first && !vault->has_resumed)
		return;
	vault_recorders_flush(&vault->intake.recorders, true);
	vault_jits_forget_copies(&vault->jits);
	note_gap(vault, NULL, STORE_ANY_PAYER, 0);
}

static int start_thread(struct vault *vault)
{
	const struct vault_config *config = &vault->config;
	char directory[PATH_MAX];
	const struct vault_thread_config thread = {
		.store = {.directory = directory,
	                  .boot = boot_id_current(),
	                  .max_bytes = config->max_bytes,
	                  .max_age_seconds = config->max_age_days * SECONDS_PER_DAY,
	                  .keep_free = config->keep_free},
		.worker_path = config->worker_path,
		.copy_again = on_copy_wanted,
		.index_is_new = on_new_index,
		.userdata = vault,
	};

	snprintf(directory, sizeof(directory), "%s/vault", config->state_directory);
	return vault_thread_new(vault->intake.event, &thread, &vault->intake.thread);
}

static int set_up_parts(struct vault *vault)
{
	const struct vault_config *config = &vault->config;
	const struct sweeper_config sweeper = {
		.worker_path = config->worker_path,
		.program = config->running_program,
		.found = take_note,
		.failed = on_sweep_failed,
	};
	const struct pool_config pool = {
		.worker_path = config->worker_path,
		.queue_size = UINT32_MAX,
		.timeout_usec = config->read_timeout_seconds * USEC_PER_SECOND,
	};
	struct vault_intake *intake = &vault->intake;
	int r;

	intake->recorders = (struct vault_recorders){.thread = intake->thread, .backlog = &intake->backlog};
	intake->copier =
		vault_copier_new(intake->event, intake->thread, config->worker_path, pool.timeout_usec);
	vault->binaries = vault_binaries_new(intake);
	vault->jits = (struct vault_jits){.intake = intake};
	vault->sweeper = sweeper_new(intake, &sweeper);
	if (!intake->copier || !vault->binaries || !vault->sweeper)
		return log_oom();
	r = sd_event_add_time_relative(intake->event, &vault->retell_timer, CLOCK_MONOTONIC, RETELL_USEC, 0,
	                               on_retell, vault);
	return r < 0 ? log_error_errno(r, "Cannot set the vault's timer: %m")
	             : pool_new(intake->event, &pool, &intake->pool);
}

static void resume_note(void *userdata, const void *note)
{
	struct vault *vault = userdata;

	vault->has_resumed = true;
	if (*(const __u64 *)note == VAULT_NOTE_EVENT)
		vault_event_opened(vault, note);
	else
		vault_submit(vault, note);
}

int vault_new(sd_event *event, const struct vault_config *config, struct vault **ret)
{
	_cleanup_(vault_freep) struct vault *vault = calloc(1, sizeof(*vault));
	int r;

	if (!vault)
		return log_oom();
	vault->config = *config;
	vault->intake = (struct vault_intake){.event = event,
	                                      .descriptors = config->descriptors,
	                                      .progressed = on_progress,
	                                      .userdata = vault};
	vault_backlog_open(&vault->intake.backlog, config->backlog, config->state_directory);

	r = start_thread(vault);
	if (r < 0)
		return r;
	r = set_up_parts(vault);
	if (r < 0)
		return r;
	vault_backlog_replay(&vault->intake.backlog, resume_note, vault);
	*ret = TAKE_PTR(vault);
	return 0;
}

void vault_free(struct vault *vault)
{
	struct vault_intake *intake;

	if (!vault)
		return;
	intake = &vault->intake;
	/* Without the pool, the tasks that are left in the thread start nothing new. */
	pool_free(TAKE_PTR(intake->pool));
	vault_copier_stop(intake->copier);
	vault_recorders_flush(&intake->recorders, false);
	vault_thread_free(intake->thread);
	vault_recorders_done(&intake->recorders);

	/* What is unfinished by now stays in the backlog. */
	vault_backlog_close(&intake->backlog, vault->config.state_directory);
	sweeper_free(vault->sweeper);
	vault_jits_done(&vault->jits);
	vault_binaries_free(vault->binaries);
	vault_copier_free(intake->copier);
	sd_event_source_disable_unref(vault->retell_timer);
	free(vault);
}
