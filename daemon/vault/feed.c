/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/vault/feed.h"

#include <bpf/libbpf.h>
#include <sys/mman.h>

#include "daemon/vault/backlog.h"
#include "lib/log.h"

/* A flood of notes must leave the clients their turns. A drain takes more than the ring can hold. */
#define NOTES_PER_TURN 128
#define NOTES_PER_DRAIN 8192

static int on_note(void *userdata, void *data, size_t size)
{
	const __u64 *kind = data;
	struct vault_feed *feed = userdata;

	if (*kind == VAULT_NOTE_EVENT)
		vault_event_opened(feed->vault, data);
	else
		vault_submit(feed->vault, data);
	return --feed->allowance > 0 ? 0 : -EAGAIN;
}

static void consume(struct vault_feed *feed, unsigned int allowance)
{
	uint64_t missed = __atomic_exchange_n(&feed->control->missed, 0, __ATOMIC_ACQUIRE);
	uint64_t of_one = __atomic_exchange_n(&feed->control->missed_of_one, 0, __ATOMIC_ACQUIRE);

	/* A recorder whose binary was missed may itself be still in the ring. */
	feed->allowance = missed || of_one ? NOTES_PER_DRAIN : allowance;
	ring_buffer__consume(feed->notes);
	if (missed)
		vault_count_missed(feed->vault, STORE_ANY_PAYER, missed);
	if (of_one)
		vault_count_missed(feed->vault, (int64_t)(of_one >> 32), (uint32_t)of_one);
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

static void draw_secret(void *userdata)
{
	struct vault_feed *feed = userdata;
	uint64_t secret;

	arc4random_buf(&secret, sizeof(secret));
	__atomic_store_n(&feed->control->secret, secret | 1, __ATOMIC_RELEASE);
}

void vault_feed_recorder_ended(struct vault_feed *feed, uint64_t recorder, uint64_t last_event_id)
{
	if (!feed->vault)
		return;
	consume(feed, NOTES_PER_DRAIN);
	vault_recorder_ended(feed->vault, recorder, last_event_id);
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

/* It has a family of its own in the store, so that it outlives an upgrade of the BPF programs. */
static void take_backlog(struct vault_feed *feed, const struct inherited_fds *inherited, bool wanted)
{
	const struct descriptor_set set = {
		.family = "vault", .layout = "backlog", .fds = &feed->backlog, .count = 1};
	int r;

	descriptor_store_take(inherited, &set);
	if (wanted && feed->backlog >= 0)
		return;
	descriptor_store_clear(inherited, &set);
	if (!wanted)
		return;
	feed->backlog = vault_backlog_create();
	r = feed->backlog < 0 ? feed->backlog : descriptor_store_put(&set);
	if (r < 0)
		log_warning_errno(
			r, "Cannot store the vault's backlog, so a crash will lose the files that wait: %m");
}

int vault_feed_start(struct vault_feed *feed, sd_event *event, const struct settings *settings,
                     const int fds[COUNTER_FD_COUNT], const struct inherited_fds *inherited)
{
	struct vault_config config = {
		.state_directory = settings->state_directory,
		.max_bytes = settings->vault_max_size << 20,
		.max_age_days = settings->vault_max_age,
		.keep_free = settings->vault_keep_free,
		.read_timeout_seconds = settings->read_timeout,
		.running_program = fds[FD_LIST_RUNNING],
		.descriptors = feed->descriptors,
		.sync = on_sync,
		.retell = draw_secret,
		.userdata = feed,
	};
	const bool wanted = config.state_directory && config.max_bytes > 0;
	void *control = mmap(NULL, sizeof(*feed->control), PROT_READ | PROT_WRITE, MAP_SHARED,
	                     fds[FD_VAULT_CONTROL], 0);
	bool was_off;
	int r;

	if (control == MAP_FAILED)
		return log_error_errno(errno, "Cannot turn the vault's hook on or off: %m");
	feed->control = control;
	was_off = feed->control->secret == 0;
	take_backlog(feed, inherited, wanted);
	if (!wanted) {
		*feed->control = (struct vault_control){};
		return 0;
	}
	config.backlog = feed->backlog;
	r = vault_new(event, &config, &feed->vault);
	if (r < 0)
		return r;
	r = watch_notes(feed, event, fds[FD_VAULT_NOTES]);
	if (r < 0)
		return r;
	draw_secret(feed);

	/* The ring holds what came while no daemon ran. */
	consume(feed, NOTES_PER_DRAIN);
	vault_caught_up(feed->vault, was_off);
	return 0;
}

static void on_last_wait_over(void *userdata, size_t pending)
{
	struct vault_feed *feed = userdata;

	feed->last_wait = NULL;
	sd_event_exit(sd_event_source_get_event(feed->on_notes), 0);
}

/* Only our descriptors still lead to a deleted file, or to the /tmp of a container that has ended. */
int vault_feed_finish_and_exit(struct vault_feed *feed, sd_event *event)
{
	if (!feed->vault || feed->last_wait)
		return sd_event_exit(event, 0);
	feed->last_wait = vault_wait(feed->vault, 0, on_last_wait_over, feed);
	return feed->last_wait ? 0 : sd_event_exit(event, 0);
}

void vault_feed_done(struct vault_feed *feed)
{
	if (!feed->control)
		return;
	if (feed->last_wait)
		vault_waiter_free(TAKE_PTR(feed->last_wait));
	/* What is left in the ring would go with the programs, should they be detached or replaced now. */
	if (feed->notes)
		consume(feed, NOTES_PER_DRAIN);
	sd_event_source_disable_unref(feed->on_notes);
	ring_buffer__free(TAKE_PTR(feed->notes));
	vault_free(TAKE_PTR(feed->vault));
	closep(&feed->backlog);
	munmap(TAKE_PTR(feed->control), sizeof(*feed->control));
}
