/* SPDX-License-Identifier: GPL-2.0-only */
#include "daemon/counters/view.h"

#include <inttypes.h>

#include "daemon/labels/owner.h"
#include "lib/text.h"
#include "lib/varlink/server.h"

#define WORST_FILES 5
#define ROW_BYTES 256 /* about what a row takes, without its paths */

/* One version, over the sightings that a filter passes. */
struct file_row {
	const struct sighting *first;
	const struct id_result *result;
	uint64_t faults;
	uint64_t missing;
};

struct page {
	json_object *rows;
	size_t bytes;
};

static size_t text_bytes(json_object *row, const char *key)
{
	const char *text = "";

	json_get_string(row, key, &text);
	return strlen(text);
}

/* Returns whether the page is now full. */
static bool page_add(struct page *page, json_object *row)
{
	json_append(page->rows, row);
	page->bytes += ROW_BYTES + text_bytes(row, "path") + 2 * text_bytes(row, "cgroup");
	return page->bytes >= VARLINK_PAGE_BYTES;
}

static int end_page_after_number(json_object *reply, uint64_t number)
{
	char next[24];

	snprintf(next, sizeof(next), "%" PRIu64, number);
	json_set_string(reply, "next", next);
	return 0;
}

static int end_list(json_object *reply)
{
	json_set(reply, "next", NULL);
	return 0;
}

static int first_number(const char *after, uint64_t *ret)
{
	*ret = 0;
	if (after && parse_u64(after, 0, UINT64_MAX - 1, ret) < 0)
		return -EINVAL;
	*ret += after != NULL;
	return 0;
}

static void set_cgroup(json_object *row, const char *key, const struct cgroup *cgroup)
{
	const char *path = cgroup ? cgroup->path : NULL;

	json_set_text(row, key, path);
	owner_set_json(row, path);
}

static json_object *event_json(const struct model *model, const struct event *event)
{
	const struct recorder *recorder = event->recorder;
	json_object *row = json_new_object();
	char name[48];

	snprintf(name, sizeof(name), "%" PRIu32 "-%" PRIu64, recorder->pid, recorder->start_ns);
	json_set_u64(row, "id", event->id);
	json_set_string(row, "recorder", name);
	json_set_u64(row, "pid", recorder->pid);
	json_set_text(row, "comm", recorder->comm);
	json_set_u64(row, "uid", recorder->uid);
	json_set_text(row, "cgroup", recorder->cgroup->path);
	json_set_u64_or_null(row, "cpu", event->cpu >= 0, (uint64_t)event->cpu);
	json_set_bool(row, "open", event->open);
	json_set_bool(row, "wants_build_id", event->flags & EVENT_WANTS_BUILD_ID);
	json_set_bool(row, "partial", event->flags & EVENT_PARTIAL);
	json_set_u64(row, "mmaps", event->counts.mmaps);
	json_set_u64(row, "faults", event->counts.faults);
	json_set_u64(row, "missing", event->counts.missing);
	json_set_u64(row, "lost", event->counts.lost);
	json_set_u64_or_null(row, "kernel_faults", model->kernel_counter, event->kernel_faults);
	return row;
}

int view_events(struct model *model, const struct filter *filter, const char *after, json_object *reply)
{
	struct page page = {.rows = json_set_array(reply, "events")};
	struct event from = {};

	if (first_number(after, &from.id) < 0)
		return -EINVAL;
	for (struct event *event = RB_NFIND(event_tree, &model->events, &from); event;
	     event = RB_NEXT(event_tree, NULL, event)) {
		const struct recorder *recorder = event->recorder;

		if (!filter_passes(filter, recorder->uid, recorder->cgroup, recorder->pid, 0) ||
		    (filter->only_faults && event->counts.faults == 0))
			continue;
		if (page_add(&page, event_json(model, event)))
			return end_page_after_number(reply, event->id);
	}
	return end_list(reply);
}

static bool tells_more(const struct sighting *sighting, const struct sighting *other)
{
	if (!other || !sighting->path != !other->path)
		return !other || sighting->path;
	return sighting->counts.first_ns < other->counts.first_ns;
}

/* Sums up the version at `*cursor`, and moves on to the next. Returns whether there is a row to show. */
static bool take_file(struct sighting **cursor, const struct filter *filter, struct file_row *row)
{
	const struct file_version *version = &(*cursor)->key.version;
	struct sighting *sighting = *cursor;

	*row = (struct file_row){};
	for (; sighting && same_version(&sighting->key.version, version);
	     sighting = RB_NEXT(sighting_tree, NULL, sighting)) {
		if (!filter_passes(filter, sighting->key.uid, sighting->cgroup, sighting->pid,
		                   sighting->recorder_pid))
			continue;
		row->faults += sighting->counts.faults + sighting->heritage.faults;
		row->missing += sighting->counts.missing + sighting->heritage.missing;
		if (tells_more(sighting, row->first))
			row->first = sighting;
		if (sighting->result.reason && (!row->result || sighting->result.id.size > 0))
			row->result = &sighting->result;
	}
	*cursor = sighting;
	return row->first && (filter->only_faults ? row->faults : row->missing) > 0;
}

static json_object *file_json(const struct file_row *file)
{
	const struct sighting *first = file->first;
	const struct file_version *version = &first->key.version;
	const struct id_result *result = file->result;
	bool is_file = !is_shared_memory(version);
	char id[BUILD_ID_HEX_SIZE], device[24];
	json_object *row = json_new_object();

	snprintf(device, sizeof(device), "%u:%u", device_major(version->id.device),
	         device_minor(version->id.device));
	json_set_text(row, "path", first->path);
	json_set_u64(row, "faults", file->faults);
	json_set_u64(row, "missing", file->missing);
	json_set_string(row, "reason",
	                result && result->reason != REASON_UNKNOWN ? reason_name(result->reason) : NULL);
	json_set_string(row, "build_id", result ? build_id_format(&result->id, id) : NULL);
	json_set_string(row, "device", is_file ? device : NULL);
	json_set_u64_or_null(row, "inode", is_file, version->id.inode);
	json_set_u64_or_null(row, "generation", is_file, version->id.generation);
	json_set(row, "ctime_ns", is_file ? json_object_new_int64(version->ctime_ns) : NULL);
	json_set_u64_or_null(row, "pid", first->path, first->pid);
	json_set_text(row, "comm", first->path ? first->comm : NULL);
	set_cgroup(row, "cgroup", first->cgroup);
	return row;
}

int view_files(struct model *model, const struct filter *filter, const char *after, json_object *reply)
{
	struct page page = {.rows = json_set_array(reply, "files")};
	struct file_version from = {};
	struct sighting *cursor;
	struct file_row file;

	if (after && hex_decode(after, &from, sizeof(from)) != sizeof(from))
		return -EINVAL;
	cursor = model_seek_version(model, &from);
	if (after && cursor && same_version(&cursor->key.version, &from))
		take_file(&cursor, filter, &file);

	while (cursor)
		if (take_file(&cursor, filter, &file) && page_add(&page, file_json(&file))) {
			char next[2 * sizeof(from) + 1];

			json_set_string(reply, "next",
			                hex_encode(&file.first->key.version, sizeof(from), next));
			return 0;
		}
	return end_list(reply);
}

int view_cgroups(struct model *model, const struct filter *filter, const char *after, json_object *reply)
{
	struct page page = {.rows = json_set_array(reply, "cgroups")};
	const struct filter any_pid = {.viewer = filter->viewer, .cgroup = filter->cgroup};
	struct cgroup from = {}, *cgroup;

	if (first_number(after, &from.id) < 0)
		return -EINVAL;
	for (cgroup = RB_NFIND(cgroup_tree, &model->cgroups, &from); cgroup;) {
		struct cgroup sum = {.id = cgroup->id};
		json_object *row;

		for (; cgroup && cgroup->id == sum.id; cgroup = RB_NEXT(cgroup_tree, NULL, cgroup))
			if (filter_passes(&any_pid, cgroup->uid, cgroup, 0, 0)) {
				sum.path = cgroup->path ?: sum.path;
				sum.faults += cgroup->faults;
				sum.missing += cgroup->missing;
			}
		if ((filter->only_faults ? sum.faults : sum.missing) == 0)
			continue;

		row = json_new_object();
		json_set_u64(row, "id", sum.id);
		set_cgroup(row, "path", &sum);
		json_set_u64(row, "faults", sum.faults);
		json_set_u64(row, "missing", sum.missing);
		if (page_add(&page, row))
			return end_page_after_number(reply, sum.id);
	}
	return end_list(reply);
}

static bool is_worse(const struct file_row *a, const struct file_row *b)
{
	return (COMPARE(a->faults, b->faults) ?: COMPARE(a->missing, b->missing)) > 0;
}

static void add_worst_files(struct model *model, uid_t viewer, json_object *rows)
{
	struct sighting *cursor = RB_MIN(sighting_tree, &model->sightings);
	const struct filter filter = {.viewer = viewer};
	struct file_row worst[WORST_FILES + 1] = {}, file;

	while (cursor) {
		size_t place = WORST_FILES;

		if (!take_file(&cursor, &filter, &file))
			continue;
		for (; place > 0 && is_worse(&file, &worst[place - 1]); place--)
			worst[place] = worst[place - 1];
		worst[place] = file;
	}
	for (size_t i = 0; i < WORST_FILES && worst[i].first; i++)
		json_append(rows, file_json(&worst[i]));
}

void view_status(struct model *model, uid_t viewer, json_object *reply)
{
	json_object *totals = json_set_object(reply, "totals"), *dropped = json_set_object(reply, "dropped");
	json_object *reasons = json_set_array(reply, "missing_by_reason");
	uint64_t by_reason[REASON_COUNT];

	json_set_u64(totals, "mmaps", model->totals.mmaps);
	json_set_u64(totals, "faults", model->totals.faults);
	json_set_u64(totals, "missing", model->totals.missing);
	json_set_u64(totals, "lost", model->totals.lost);
	json_set_u64(totals, "dropped", model_dropped(model));
	json_set_u64(totals, "recovered", model->tally.recovered);

	json_set_u64(dropped, "events", model->totals.dropped_events);
	json_set_u64(dropped, "files", model->totals.dropped_files);
	json_set_u64(dropped, "notifications", model->totals.dropped_notifications);
	json_set_u64(dropped, "evicted", model->tally.evicted);

	model_missing_by_reason(model, by_reason);
	for (enum reason reason = COUNTED_REASONS_BEGIN; reason < COUNTED_REASONS_END; reason++) {
		json_object *row = json_append_object(reasons);

		json_set_string(row, "reason", reason_name(reason));
		json_set_u64(row, "missing", by_reason[reason]);
	}

	json_set_bool(reply, "kernel_counter", model->kernel_counter);
	json_set_u64(reply, "open_events", model->open_count);
	json_set_u64(reply, "fallbacks", model->totals.fallbacks);
	add_worst_files(model, viewer, json_set_array(reply, "worst_files"));
}

json_object *view_fault(const struct watch_note *note, const struct sighting *sighting,
                        const struct filter *filter, uint64_t time_usec)
{
	const struct cgroup *cgroup = sighting ? sighting->cgroup : NULL;
	char comm[COMM_SIZE + 1] = {};
	json_object *row;

	if (!filter_passes(filter, note->key.uid, cgroup, note->pid, note->recorder_pid) ||
	    (filter->only_faults && !note->fault))
		return NULL;

	memcpy(comm, note->comm, COMM_SIZE);
	row = json_new_object();
	json_set_u64(row, "time_usec", time_usec);
	json_set_u64(row, "event", note->event_id);
	json_set_text(row, "path", sighting ? sighting->path : NULL);
	json_set_bool(row, "fault", note->fault);
	json_set_u64(row, "pid", note->pid);
	json_set_text(row, "comm", comm);
	set_cgroup(row, "cgroup", cgroup);
	return row;
}
