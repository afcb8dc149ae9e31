/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/watch.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "daemon/counters/view.h"
#include "daemon/shared/bpf-map.h"

#define NOTES_PER_TURN 64

struct watcher {
	TAILQ_ENTRY(watcher) link;
	struct watch *watch;
	struct varlink_call *call;
	struct filter filter;
	bool wants_stacks;
	uint64_t skipped;
};

/* Takes over `record`, which may be NULL. */
static void notify(struct watcher *watcher, json_object *record)
{
	_cleanup_json_ json_object *reply = json_new_object();

	json_set(reply, "record", record);
	json_set_u64(reply, "skipped", watcher->skipped);
	if (varlink_notify(watcher->call, reply) == 0)
		watcher->skipped = 0;
	else if (record)
		watcher->skipped++;
}

void watch_tell_stack(struct watch *watch, const struct stack_file *file)
{
	struct watcher *watcher;

	TAILQ_FOREACH(watcher, &watch->watchers, link) {
		json_object *row = watcher->wants_stacks ? stack_view_file(file, &watcher->filter) : NULL;
		_cleanup_json_ json_object *reply = NULL;

		if (!row)
			continue;
		reply = json_new_object();
		json_set(reply, "record", NULL);
		json_set(reply, "stack", row);
		json_set_u64(reply, "skipped", 0);
		/* A client that lags hears of the file again if its frames go on failing. */
		(void)varlink_notify(watcher->call, reply);
	}
}

static int on_note(void *userdata, void *data, size_t size)
{
	const struct watch_note *note = data;
	struct watch *watch = userdata;
	uint64_t time_ns = now_ns(CLOCK_REALTIME) - (now_ns(CLOCK_MONOTONIC) - note->time_ns);
	const struct sighting *sighting = model_find_sighting(watch->model, &note->key);
	struct watcher *watcher;

	/* What was left in the ring from an earlier watch. */
	if (TAILQ_EMPTY(&watch->watchers))
		return 0;
	if (!sighting || !sighting->path) {
		collector_drain_notes(watch->collector);
		collector_sync_soon(watch->collector);
		sighting = model_find_sighting(watch->model, &note->key);
	}
	TAILQ_FOREACH(watcher, &watch->watchers, link) {
		json_object *record = view_fault(note, sighting, &watcher->filter, time_ns / NS_PER_USEC);

		if (record)
			notify(watcher, record);
	}
	return --watch->allowance > 0 ? 0 : -EAGAIN;
}

static uint64_t newly_skipped(struct watch *watch)
{
	uint64_t before = watch->skipped;

	map_sum_cpus(watch->saved->fds[FD_WATCH_SKIPPED], sizeof(__u64), &watch->skipped, 1);
	return watch->skipped - before;
}

static int on_notes(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	struct watch *watch = userdata;
	struct watcher *watcher;
	uint64_t skipped;

	watch->allowance = NOTES_PER_TURN;
	ring_buffer__consume(watch->notes);

	skipped = newly_skipped(watch);
	TAILQ_FOREACH(watcher, &watch->watchers, link) {
		watcher->skipped += skipped;
		if (watcher->skipped)
			notify(watcher, NULL);
	}
	return 0;
}

static int set_watching(const struct watch *watch, uint32_t watching)
{
	return bpf_map_update_elem(watch->saved->fds[FD_WATCHING], &(uint32_t){0}, &watching, BPF_ANY);
}

static void watch_stop(struct watch *watch)
{
	set_watching(watch, false);
	watch->source = sd_event_source_disable_unref(watch->source);
	ring_buffer__free(TAKE_PTR(watch->notes));
}

static int watch_start(struct watch *watch)
{
	int fd = watch->saved->fds[FD_WATCH_NOTES], r;

	watch->notes = ring_buffer__new(fd, on_note, watch, NULL);
	if (!watch->notes)
		return -errno;
	ring_buffer__consume(watch->notes);
	newly_skipped(watch);

	r = sd_event_add_io(watch->event, &watch->source, fd, EPOLLIN, on_notes, watch);
	if (r >= 0)
		r = set_watching(watch, true);
	if (r < 0)
		watch_stop(watch);
	return r;
}

static void on_gone(void *userdata)
{
	struct watcher *watcher = userdata;
	struct watch *watch = watcher->watch;

	TAILQ_REMOVE(&watch->watchers, watcher, link);
	filter_done(&watcher->filter);
	free(watcher);
	if (TAILQ_EMPTY(&watch->watchers))
		watch_stop(watch);
}

int watch_add(struct watch *watch, struct varlink_call *call, json_object *parameters)
{
	_cleanup_(filter_done) struct filter filter = {};
	_cleanup_free_ struct watcher *watcher = malloc(sizeof(*watcher));
	bool wants_stacks = false;
	int r;

	if (!watcher)
		return -ENOMEM;
	if (json_get_bool(parameters, "stacks", &wants_stacks) == -EINVAL)
		return varlink_invalid_parameter(call, "stacks");
	r = filter_parse(parameters, varlink_caller_uid(call), &filter);
	if (r == -EINVAL)
		return varlink_invalid_parameter(call, "filter");
	if (r == 0 && TAILQ_EMPTY(&watch->watchers))
		r = watch_start(watch);
	if (r < 0)
		return r;

	*watcher = (struct watcher){
		.watch = watch, .call = call, .filter = TAKE_VALUE(filter, (struct filter){})};
	watcher->wants_stacks = wants_stacks;
	TAILQ_INSERT_TAIL(&watch->watchers, watcher, link);
	notify(watcher, NULL);
	varlink_hold(call, on_gone, TAKE_PTR(watcher));
	return 0;
}

void watch_init(struct watch *watch, sd_event *event, const struct saved *saved, struct model *model,
                struct collector *collector)
{
	*watch = (struct watch){.event = event, .saved = saved, .model = model, .collector = collector};
	TAILQ_INIT(&watch->watchers);
	/* The last daemon may have been killed while it had watchers. */
	watch_stop(watch);
}
