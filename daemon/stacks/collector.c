/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/stacks/collector.h"

#include <bpf/bpf.h>
#include <sys/mman.h>

#include "daemon/stacks/holder.h"
#include "lib/clock.h"
#include "lib/log.h"

/* With STACK_SLOTS, this bounds the samples that are taken, however many frames fail. */
#define DRAIN_USEC (USEC_PER_SECOND / 10)
#define IDLE_CHECKS 4

struct stack_collector {
	struct stack_collector_config config;
	struct stack_holder *holder;
	struct stack_mailbox *mailbox;
	sd_event_source *bell_source, *drain_timer, *idle_timer;

	uint64_t shared_out; /* failed frames that a sample stands for */
	uint64_t frames_at_last_check;
	unsigned int idle_checks;
};

DEFINE_CLEANUP(struct stack_collector *, stack_collector_free)

/* The hook adds `frames` first and we read it last, so that a missing frame is always among them. */
static struct stack_totals read_totals(const struct stack_collector *collector)
{
	struct stack_totals sum = {};

	for (size_t i = 0; i < STACK_STRIPES; i++) {
		const struct stack_totals *stripe = &collector->mailbox->stripes[i];

		sum.missing_in_user += __atomic_load_n(&stripe->missing_in_user, __ATOMIC_ACQUIRE);
		sum.missing_in_kernel += __atomic_load_n(&stripe->missing_in_kernel, __ATOMIC_ACQUIRE);
		sum.frames += __atomic_load_n(&stripe->frames, __ATOMIC_ACQUIRE);
	}
	return sum;
}

int stack_collector_read(const struct stack_collector *collector, struct stack_counts *ret)
{
	struct bpf_prog_info info = {};
	uint32_t size = sizeof(info);
	int r = bpf_obj_get_info_by_fd(collector->config.fds[FD_STACK_PROGRAM], &info, &size);

	if (r < 0)
		return r;
	ret->skipped = info.recursion_misses;
	ret->held = stack_holder_count(collector->holder);
	ret->totals = read_totals(collector);
	return 0;
}

static void start_timer(sd_event_source *timer, uint64_t usec)
{
	if (sd_event_source_get_enabled(timer, NULL) > 0)
		return;
	sd_event_source_set_time_relative(timer, usec);
	sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}

static void start_idle_timer(struct stack_collector *collector)
{
	start_timer(collector->idle_timer, collector->config.idle_seconds * USEC_PER_SECOND / IDLE_CHECKS);
}

static int on_idle_timer(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct stack_collector *collector = userdata;
	struct stack_totals totals = read_totals(collector);
	/* Kernel stacks gain nothing from a header. */
	uint64_t frames = totals.frames - totals.missing_in_kernel;

	collector->idle_checks = frames == collector->frames_at_last_check ? collector->idle_checks + 1 : 0;
	collector->frames_at_last_check = frames;
	if (collector->idle_checks < IDLE_CHECKS) {
		start_idle_timer(collector);
		return 0;
	}
	stack_holder_stop(collector->holder);
	stack_model_set_held(collector->config.model, NULL, false);
	return 0;
}

static size_t take_samples(struct stack_mailbox *mailbox, struct stack_sample ret[STACK_SLOTS])
{
	size_t count = 0;

	for (struct stack_slot *slot = mailbox->slots; slot < mailbox->slots + STACK_SLOTS; slot++) {
		if (__atomic_load_n(&slot->state, __ATOMIC_SEQ_CST) != SLOT_FULL)
			continue;
		ret[count++] = slot->sample;
		__atomic_store_n(&slot->state, SLOT_FREE, __ATOMIC_RELEASE);
	}
	return count;
}

/* The samples stand for all the frames that have failed since the last ones. */
static uint64_t newly_failed(struct stack_collector *collector)
{
	uint64_t before = collector->shared_out;

	collector->shared_out = MAX(before, read_totals(collector).missing_in_user);
	return collector->shared_out - before;
}

/* Returns whether there was any sample. */
static bool drain(struct stack_collector *collector)
{
	struct stack_sample samples[STACK_SLOTS];
	size_t count = take_samples(collector->mailbox, samples);
	uint64_t shares[STACK_SLOTS];

	if (count == 0)
		return false;
	stack_share_out(samples, count, newly_failed(collector), shares);
	for (size_t i = 0; i < count; i++)
		stack_holder_explain(collector->holder, &samples[i], shares[i]);
	start_timer(collector->drain_timer, DRAIN_USEC);
	start_idle_timer(collector);
	return true;
}

/* While frames keep failing, the timer paces us. Once they stop, we sleep until the bell rings. */
static int on_drain_timer(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct stack_collector *collector = userdata;

	if (drain(collector))
		return 0;
	__atomic_store_n(&collector->mailbox->listening, 1, __ATOMIC_SEQ_CST);
	drain(collector);
	return 0;
}

static int on_bell(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	struct stack_collector *collector = userdata;

	drain(collector);
	start_timer(collector->drain_timer, DRAIN_USEC);
	return 0;
}

static void on_explained(void *userdata, const struct stack_sample *sample, uint64_t frames,
                         const struct hold_finding *finding)
{
	const struct stack_collector_config *config = &((struct stack_collector *)userdata)->config;
	const struct stack_file *file;
	enum stack_news news = stack_model_add(config->model, sample, frames, finding, &file);

	if (news != STACK_NEWS_NONE)
		config->tell(config->userdata, file, news);
}

static void on_held(void *userdata, const struct hold_key *file, bool held)
{
	stack_model_set_held(((struct stack_collector *)userdata)->config.model, file, held);
}

/* What the model calls held was held by a process that is gone. */
static void hold_again(void *userdata)
{
	struct stack_collector *collector = userdata;
	struct stack_model *model = collector->config.model;

	for (size_t i = 0; i < model->file_count; i++) {
		if (!TAKE_VALUE(model->files[i].finding.held, false) ||
		    collector->config.settings.max_files == 0)
			continue;
		stack_holder_resume(collector->holder, &model->keys[i].file);
		start_idle_timer(collector);
	}
}

static int add_timer(sd_event *event, struct stack_collector *collector, sd_event_time_handler_t handler,
                     sd_event_source **ret)
{
	int r = sd_event_add_time(event, ret, CLOCK_MONOTONIC, UINT64_MAX, DRAIN_USEC / 10, handler,
	                          collector);

	return r < 0 ? r : sd_event_source_set_enabled(*ret, SD_EVENT_OFF);
}

static int add_sources(sd_event *event, struct stack_collector *collector)
{
	/* The bell is an empty ring, which is always writable. Each time it is rung, that is an edge. */
	int r = sd_event_add_io(event, &collector->bell_source, collector->config.fds[FD_STACK_BELL],
	                        EPOLLOUT | EPOLLET, on_bell, collector);

	if (r < 0)
		return r;
	r = add_timer(event, collector, on_drain_timer, &collector->drain_timer);
	if (r < 0)
		return r;
	return add_timer(event, collector, on_idle_timer, &collector->idle_timer);
}

int stack_collector_new(sd_event *event, const struct stack_collector_config *config,
                        struct stack_collector **ret)
{
	_cleanup_(stack_collector_freep) struct stack_collector *collector = calloc(1, sizeof(*collector));
	const struct stack_holder_hooks hooks = {
		.explained = on_explained,
		.held = on_held,
		.died = hold_again,
		.userdata = collector,
	};
	void *mailbox;
	int r;

	if (!collector)
		return log_oom();
	collector->config = *config;
	collector->shared_out = stack_model_explained(config->model);
	collector->holder = stack_holder_new(event, &config->settings, &hooks);
	if (!collector->holder)
		return log_oom();

	mailbox = mmap(NULL, sizeof(*collector->mailbox), PROT_READ | PROT_WRITE, MAP_SHARED,
	               config->fds[FD_STACK_MAILBOX], 0);
	if (mailbox == MAP_FAILED)
		return log_error_errno(errno, "Cannot map the samples of BPF stacks: %m");
	collector->mailbox = mailbox;
	r = add_sources(event, collector);
	if (r < 0)
		return log_error_errno(r, "Cannot watch the samples of BPF stacks: %m");

	hold_again(collector);
	start_timer(collector->drain_timer, 0);
	*ret = TAKE_PTR(collector);
	return 0;
}

void stack_collector_free(struct stack_collector *collector)
{
	if (!collector)
		return;
	sd_event_source_disable_unref(collector->bell_source);
	sd_event_source_disable_unref(collector->drain_timer);
	sd_event_source_disable_unref(collector->idle_timer);
	if (collector->mailbox)
		munmap(collector->mailbox, sizeof(*collector->mailbox));
	stack_holder_free(collector->holder);
	free(collector);
}
