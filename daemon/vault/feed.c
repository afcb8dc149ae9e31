/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/vault/feed.h"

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
	struct vault_control control = {.missed = feed->missed};

	if (!feed->notes)
		return;
	if (bpf_map_lookup_elem(feed->control, &(uint32_t){0}, &control) < 0)
		log_debug("Cannot read how many binaries the vault has missed: %m");

	/* A recorder whose binary was missed may itself be still in the ring. */
	feed->allowance = control.missed == feed->missed ? allowance : NOTES_PER_DRAIN;
	ring_buffer__consume(feed->notes);
	if (control.missed != feed->missed)
		vault_count_missed(feed->vault, control.missed - TAKE_VALUE(feed->missed, control.missed));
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
	vault_recorder_ended(feed->vault, recorder_key(start_ns, pid));
}

static int watch_notes(struct vault_feed *feed, sd_event *event, int fd)
{
	int r;

	feed->notes = ring_buffer__new(fd, on_note, feed, NULL);
	if (!feed->notes)
		return log_error_errno(errno, "Cannot map the vault's ring: %m");
	r = sd_event_add_io(event, &feed->on_notes, fd, EPOLLIN, on_notes, feed);
	return r < 0 ? log_error_errno(r, "Cannot watch the vault's ring: %m") : 0;
}

static int set_secret(const struct vault_feed *feed, uint64_t secret)
{
	int r = bpf_map_update_elem(feed->control, &(uint32_t){0}, &(struct vault_control){secret}, BPF_ANY);

	return r < 0 ? log_error_errno(r, "Cannot turn the vault's hook on or off: %m") : 0;
}

int vault_feed_start(struct vault_feed *feed, sd_event *event, const struct settings *settings,
                     const int fds[COUNTER_FD_COUNT])
{
	struct vault_config config = {
		.state_directory = settings->state_directory,
		.max_bytes = settings->vault_max_size << 20,
		.max_age_days = settings->vault_max_age,
		.keep_free = settings->vault_keep_free,
		.read_timeout_seconds = settings->read_timeout,
		.running_program = fds[FD_LIST_RUNNING],
		.sync = on_sync,
		.userdata = feed,
	};
	uint64_t secret;
	int r;

	feed->control = fds[FD_VAULT_CONTROL];
	if (!config.state_directory || config.max_bytes == 0)
		return set_secret(feed, 0);
	r = vault_new(event, &config, &feed->vault);
	if (r < 0)
		return r;
	r = watch_notes(feed, event, fds[FD_VAULT_NOTES]);
	if (r < 0)
		return r;
	arc4random_buf(&secret, sizeof(secret));
	r = set_secret(feed, secret | 1);
	if (r < 0)
		return r;

	/* The ring holds what came while no daemon ran. How much did not fit in is not known. */
	consume(feed, NOTES_PER_DRAIN);
	vault_count_missed(feed->vault, 0);
	return 0;
}

void vault_feed_done(struct vault_feed *feed)
{
	if (!feed->vault)
		return;
	sd_event_source_disable_unref(feed->on_notes);
	ring_buffer__free(TAKE_PTR(feed->notes));
	vault_free(TAKE_PTR(feed->vault));
}
