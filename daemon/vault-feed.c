/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/vault-feed.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "include/vault-notes.h"
#include "lib/log.h"

/* A flood of notes must leave the clients their turns. A drain takes more than the ring can hold. */
#define NOTES_PER_TURN 128
#define NOTES_PER_DRAIN 8192

static void take_event(struct vault_feed *feed, const struct vault_event_note *note)
{
	const struct vault_event event = {
		.id = note->id,
		.recorder = note->recorder,
		.uid = note->uid,
		.recorder_start_ns = note->recorder_start_ns,
		.sees_running = !note->waits_for_exec,
		.late = note->late,
		.target_pid = note->target_pid,
	};

	vault_event_opened(feed->vault, &event);
}

static int on_note(void *userdata, void *data, size_t size)
{
	const __u64 *kind = data;
	struct vault_feed *feed = userdata;

	if (*kind == VAULT_NOTE_EVENT) {
		take_event(feed, data);
	} else {
		const struct vault_binary_note *note = data;
		const struct build_id id = build_id_make(note->id, note->id_size);

		vault_submit(feed->vault, &note->sighting, &id);
	}
	return --feed->allowance > 0 ? 0 : -EAGAIN;
}

static void consume(struct vault_feed *feed, unsigned int allowance)
{
	uint64_t missed;

	if (!feed->notes)
		return;
	feed->allowance = allowance;
	ring_buffer__consume(feed->notes);
	if (bpf_map_lookup_elem(feed->fds[VAULT_FD_MISSED], &(uint32_t){0}, &missed) == 0 &&
	    missed != feed->missed)
		vault_count_missed(feed->vault, missed - TAKE_VALUE(feed->missed, missed));
}

static int on_notes(sd_event_source *source, int fd, uint32_t events, void *feed)
{
	consume(feed, NOTES_PER_TURN);
	return 0;
}

/* The counter knows which recorders have ended, and their last sweeps are to be waited for. */
static void on_sync(void *userdata)
{
	struct vault_feed *feed = userdata;

	consume(feed, NOTES_PER_DRAIN);
	feed->sync(feed->userdata);
}

void vault_feed_recorder_ended(struct vault_feed *feed, uint64_t start_ns, uint32_t pid)
{
	consume(feed, NOTES_PER_DRAIN);
	vault_recorder_ended(feed->vault, vault_recorder_key(start_ns, pid));
}

static int watch_notes(struct vault_feed *feed, sd_event *event)
{
	int fd = feed->fds[VAULT_FD_NOTES], r;

	feed->notes = ring_buffer__new(fd, on_note, feed, NULL);
	if (!feed->notes)
		return log_error_errno(errno, "Cannot map the vault's ring: %m");
	r = sd_event_add_io(event, &feed->on_notes, fd, EPOLLIN, on_notes, feed);
	return r < 0 ? log_error_errno(r, "Cannot watch the vault's ring: %m") : 0;
}

int vault_feed_start(struct vault_feed *feed, sd_event *event, const struct settings *settings)
{
	struct vault_config config = {
		.state_directory = settings->state_directory,
		.max_bytes = settings->vault_max_size << 20,
		.max_age_days = settings->vault_max_age,
		.keep_free_bytes = settings->vault_keep_free << 20,
		.read_timeout_seconds = settings->read_timeout,
		.sync = on_sync,
		.userdata = feed,
	};
	int r;

	if (!config.state_directory || config.max_bytes == 0)
		return 0;
	r = vault_programs_attach(feed->fds);
	if (r < 0) {
		log_warning_errno(r,
		                  "The vault gets no new binaries, since its BPF programs do not load: %m");
		vault_programs_close(feed->fds);
	}
	config.running_program = feed->fds[VAULT_FD_ITERATOR];
	r = vault_new(event, &config, &feed->vault);
	if (r < 0) {
		vault_programs_close(feed->fds);
		return r;
	}
	return feed->fds[VAULT_FD_NOTES] < 0 ? 0 : watch_notes(feed, event);
}

void vault_feed_done(struct vault_feed *feed)
{
	if (!feed->vault)
		return;
	sd_event_source_disable_unref(feed->on_notes);
	ring_buffer__free(TAKE_PTR(feed->notes));
	vault_free(TAKE_PTR(feed->vault));
	vault_programs_close(feed->fds);
}
